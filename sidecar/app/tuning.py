"""Settings that save CPU and memory.

They affect the whole process, so the commands set them and the library does not.
"""

import ctypes
import gc
import os
import platform
import sys

_M_ARENA_MAX = -8


def tune_process() -> None:
    # At Python's default, the collector walks each batch of exchanges several times before it ends.
    gc.set_threshold(10_000, 3, 3)
    # While a thread computes, the event loop waits this long after each of its system calls. The default is 5 ms.
    sys.setswitchinterval(0.001)
    # glibc gives each thread a heap that keeps its peak size, which adds up to some 30 MB.
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
