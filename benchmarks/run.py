"""Runs the benchmarks one after another, and prints their tables as one Markdown page.

Usage: python benchmarks/run.py [NAME[:PART] ...]
"""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import psutil

TIMED = (
    "features",
    "preprocessing",
    "reading",
    "receiving",
    "service",
    "console",
    "training",
    "python_calls",
    "commands",
    "administration",
)
# These measure whether results are right, and run only when they are named.
CHECKS = ("training_auto", "training_leak", "soak")


def main(*names: str) -> None:
    if unknown := {it.split(":")[0] for it in names} - {*TIMED, *CHECKS}:
        sys.exit(f"'{min(unknown)}' is not one of: {', '.join(TIMED + CHECKS)}.")
    memory = psutil.virtual_memory().total / 1e9
    machine = f"{os.cpu_count()} cores, {platform.machine()}, {memory:.0f} GB"
    print(f"{machine}, Python {platform.python_version()}")
    failed = []
    # Python keeps its bytecode, as it does after an ordinary installation.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in names or TIMED:
        print(f"\n## {name}\n", flush=True)
        script, *part = name.split(":", 1)
        start = time.perf_counter()
        if subprocess.call([sys.executable, Path(__file__).with_name(f"{script}.py"), *part]):
            failed.append(name)
        print(f"\nThis took {time.perf_counter() - start:.0f} s.")
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
