"""Runs the service as a process: its event loop, its log and its signals."""

import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from sidecar.app.service import Service
from sidecar.app.tuning import tune_process
from sidecar.core.loops import log

R = TypeVar("R")


def run(main: Coroutine[Any, Any, R], level: int = logging.INFO) -> R:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    log.setLevel(level)
    # aiohttp quotes the bytes of a request that it cannot parse, and those may hold text or a token.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
    tune_process()
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


def exit_if_threads_remain() -> None:
    """Ends the process at once, with success, if a background thread is still at work.

    A normal exit would stop that thread by force, which aborts the process if it is inside C++ code, as it is while the
    local judge loads.
    """
    if any(thread.daemon for thread in threading.enumerate()):
        logging.shutdown()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


async def serve(service: Service) -> None:
    """Until SIGTERM or Ctrl-C. SIGHUP reloads the config."""
    if sys.platform != "win32":
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, service.live.reload, True)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, service.stop.set)
    freezing = asyncio.create_task(_freeze_when(service.warm))
    await service.run()
    freezing.cancel()


async def _freeze_when(warm: asyncio.Event) -> None:
    """Excludes long-lived objects from garbage collection. Scanning LiteLLM's alone stalls the loop for 0.3 s."""
    await warm.wait()
    gc.freeze()
