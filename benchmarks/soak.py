"""Runs the long soak against Orthanc and dcmtk, and prints what happened as a Markdown table.

Usage: python benchmarks/soak.py [--seed N] [--rounds N] [--keep FOLDER]

The service's data is on a small file system that really fills up. It is mounted in a namespace of
the soak's own, which needs Linux's `unshare` and no privileges. The exit status is 1 on any fault.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import program

from soak.run import soak

IN_NAMESPACE = "RADSCORE_SOAK_NAMESPACE"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=15, help="14 studies and 4 or 5 kills each")
    parser.add_argument(
        "--keep", type=Path, help="a new folder for the PACS, the inputs and the log"
    )
    options = parser.parse_args()
    if not os.getenv(IN_NAMESPACE):
        command = [program("unshare"), "--map-root-user", "--mount", sys.executable, *sys.argv]
        os.execve(command[0], command, os.environ | {IN_NAMESPACE: "1"})

    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        (disk := folder / "disk").mkdir(parents=True)
        size = f"size={100 + 40 * options.rounds}m"
        subprocess.run([program("mount"), "-t", "tmpfs", "-o", size, "soak", disk], check=True)
        try:
            plan = {"seed": options.seed, "rounds": options.rounds, "more_turns": 2, "seconds": 5}
            verdict = soak(program, folder, small_disk=disk, **plan)
        finally:
            subprocess.run([program("umount"), "--lazy", disk], check=True)
        (folder / "service.log").write_text(verdict.log)

    print(f"Seed {options.seed}, {(time.perf_counter() - start) / 60:.0f} minutes.\n")
    print("| Soak | Count |\n|---|--:|")
    counts = {**verdict.counts, "steps": verdict.steps.total(), "faults": len(verdict.faults)}
    print(*(f"| {name} | {count} |" for name, count in counts.items()), sep="\n")
    print(*verdict.faults, sep="\n", file=sys.stderr)
    return 1 if verdict.faults else 0


if __name__ == "__main__":
    sys.exit(main())
