"""Measures the figures of docs/benchmarks.md: python -m benchmarks.speed [ROW]... [--scale FACTOR]"""

import argparse
import os
import platform
import re
import tempfile
from pathlib import Path

import psutil

from benchmarks.speed import footprint, judging, memory, one_redis, pace, sampling, sweep
from benchmarks.speed.rig import Rig

USUAL = {
    "judge": judging.llm_judge,
    "steady": pace.steady,
    "sampled": sampling.sampled,
    "rescore": judging.rescoring,
    "start": footprint.start_up,
    "local": footprint.local_judge,
    "replicas": pace.replicas,
    "redis": one_redis.capacity,
    "library": sweep.library,
    "commands": sweep.commands,
    "service": sweep.service,
}
LONG = {"million": memory.million, "backlog": memory.backlog, "tenants": memory.tenants}


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, Python {platform.python_version()}"
    )


def main():
    rows = USUAL | LONG
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed", description="Measures the sidecar and its peers."
    )
    parser.add_argument("rows", nargs="*", help=f"{', '.join(USUAL)} (the default); {', '.join(LONG)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the counts of exchanges")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"there is no row {unknown.pop()}: choose from {', '.join(rows)}")
    print(f"{hardware()}; load average {os.getloadavg()[0]:.1f} at the start; scale {options.scale:g}.\n")
    print("| Path | Measured | Target | Met |\n|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="tcva-bench-") as folder, Rig(folder, options.scale) as rig:
        for name in options.rows or USUAL:
            for *cells, met in rows[name](rig):
                print("|", " | ".join([*cells, {True: "yes", False: "**no**", None: ""}[met]]), "|", flush=True)


main()
