"""'make test-bench' runs this, on a quiet machine that has what docs/benchmarks.md asks for."""

import subprocess

import pytest

from support.manual import ROOT, commands


@pytest.mark.parametrize("line", commands("docs/benchmarks.md", "make bench"))
def test_the_benchmarks_run(line):
    subprocess.run(["bash", "-c", line], cwd=ROOT, check=True)
