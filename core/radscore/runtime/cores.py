"""How much to do at once on this machine."""

import os

# More gain little, and each holds a filtered image or, as a process, a whole study.
MOST_AT_ONCE = 8


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_AT_ONCE)
