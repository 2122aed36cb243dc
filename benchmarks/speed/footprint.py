"""Start-up times, and the memory of a replica with the local judge."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.speed import traffic
from benchmarks.speed.rig import Figure, check, peak_megabytes

TCVA = Path(sys.executable).with_name("tcva")


def _seconds(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def start_up(rig):
    for name, command in {
        "tcva --help": [TCVA, "--help"],
        "import tcva": [sys.executable, "-c", "import tcva"],
    }.items():
        seconds = median(_seconds(command) for _ in range(9))
        yield Figure(f"`{name}`", f"**{seconds:.2f} s**", "under 0.3 s", seconds < 0.3)


def local_judge(rig):
    exchanges = [traffic.exchange(number, size=10 if number % 10 == 9 else 1) for number in range(rig.sized(100))]
    # The judge reads a copied sentence without its model, so none is left as it was.
    reworded = [
        each | {"answer": each["answer"].replace(" the ", " your ").replace(".", ", too.")} for each in exchanges
    ]
    # Preparing the models takes more memory than using them, and is done once.
    subprocess.run([TCVA, "download"], check=True, stdout=sys.stderr)
    with rig.deployment(judge="local") as deployment:
        deployment.work_off([traffic.plain(exchange, number) for number, exchange in enumerate(reworded)])
        check(deployment.metric("tcva_exchanges_total", outcome="judged") == len(exchanges), "not all judged")
        memory = peak_megabytes(deployment.replicas[0])
    yield Figure("Memory of a replica, local judge", f"**{memory:.0f} MB** at its peak", "under 1 GB", memory < 1000)
