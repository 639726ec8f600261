"""Compiling and keeping kernels, seen from new processes."""

import json
import os
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
import SimpleITK as sitk

from radscore import extract
from radscore.runtime import jit
from support.feature_cases import ONE_MM, TYPES_1688
from support.feature_samples import random_case

COMPILING = "Compiling radscore's kernels"
HELPER = """
from radscore.runtime.jit import kernel
import numpy as np

WEIGHTS = np.array([2.0, 3.0])

@kernel
def weigh(value):
    return WEIGHTS[0] * value
"""
PROGRAM = """
import sys
import numpy as np
from helper import weigh
from radscore.runtime import jit, machine_code

exec(sys.argv[1])

@jit.kernel
def total(values):
    copy = np.zeros(len(values))
    result = 0.0
    for k in range(len(values)):
        copy[k] = weigh(values[k])
        result += copy[k]
    return result

print(total(np.arange(5.0)), "numba" in sys.modules)
"""
UNTESTED_NUMBA = "jit.version = lambda name: '9.9.0'"


class Installation:
    def __init__(self, folder):
        self.code, self.kernels = folder / "code", folder / "kernels"
        self.code.mkdir()
        (self.code / "helper.py").write_text(HELPER)
        (self.code / "program.py").write_text(PROGRAM)

    def start(self, setup=""):
        env = os.environ | {"RADSCORE_KERNELS": str(self.kernels)}
        command = [sys.executable, "-B", self.code / "program.py", setup]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, env=env, stdout=pipe, stderr=pipe, text=True)

    def run(self, setup=""):
        """The result, whether numba was imported, and whether it compiled."""
        output, self.messages = self.start(setup).communicate()
        assert output, self.messages
        result, imported = output.split()
        return float(result), imported == "True", COMPILING in self.messages


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path)


loader = pytest.mark.skipif(
    sys.platform != "linux" or os.uname().machine != "x86_64", reason="needs Linux on x86-64"
)


@loader
def test_the_pinned_numba_is_one_that_the_loader_is_tested_with():
    assert jit.loads_without_numba(), f"Test with numba {version('numba')}, then list it in jit.py."


@loader
def test_first_starts_at_once_leave_code_that_needs_no_numba(installed):
    starts = [installed.start() for _ in range(3)]
    outputs = [process.communicate() for process in starts]
    assert [output.split()[0] for output, _ in outputs] == ["20.0"] * 3
    assert any(COMPILING in messages for _, messages in outputs)
    assert installed.run() == (20, False, False)
    # Nothing is written to the installation, which may therefore be read-only.
    assert sorted(path.name for path in installed.code.iterdir()) == ["helper.py", "program.py"]


@loader
def test_code_is_remade_for_another_processor_version_or_constant(installed):
    installed.run()
    assert installed.run("machine_code.host = lambda: 'another'") == (20, True, True)
    assert installed.run("jit.version = lambda name: '0.68.99'") == (20, True, True)
    (installed.code / "helper.py").write_text(HELPER.replace("2.0", "7.0"))
    assert installed.run() == (70, True, True)
    assert len(list(installed.kernels.iterdir())) == 4


@loader
def test_damaged_and_swapped_files_are_remade(tmp_path, monkeypatch):
    def double(value):
        return 2 * value

    def triple(value):
        return 3 * value

    monkeypatch.setenv("RADSCORE_KERNELS", str(tmp_path))
    assert (jit.kernel(double)(4), jit.kernel(triple)(4)) == (8, 12)
    path, other = sorted(tmp_path.iterdir())
    sound = path.read_bytes()
    flipped = sound[:-200] + bytes([sound[-200] ^ 1]) + sound[-199:]
    for damaged in (b"", sound[: len(sound) // 2], bytes(len(sound)), flipped, other.read_bytes()):
        path.write_bytes(damaged)
        assert jit.kernel(double)(4) == 8
        assert path.read_bytes() != damaged


@loader
def test_a_cache_that_cannot_be_written_costs_only_time(installed):
    installed.kernels.write_text("a file in the folder's place")
    assert installed.run() == (20, True, True)
    assert "set RADSCORE_KERNELS" in installed.messages


def test_an_untested_numba_keeps_code_in_its_own_cache(installed):
    assert installed.run(UNTESTED_NUMBA) == (20, True, True)
    assert installed.run(UNTESTED_NUMBA) == (20, True, False)
    for path in installed.kernels.rglob("*.nb?"):
        path.write_bytes(path.read_bytes()[:100])
    assert installed.run(UNTESTED_NUMBA) == (20, True, True)
    (installed.code / "helper.py").write_text(HELPER.replace("2.0", "7.0"))
    assert installed.run(UNTESTED_NUMBA) == (70, True, True)
    assert sorted(path.name for path in installed.code.iterdir()) == ["helper.py", "program.py"]


def test_a_kernel_that_needs_numbas_runtime_still_runs():
    @jit.kernel
    def distinct(count):
        seen = {0: 0}
        for k in range(count):
            seen[k % 3] = k
        return len(seen)

    assert distinct(10) == 3


def test_arguments_of_every_kind_arrive_whole():
    @jit.kernel
    def corner(array, flag, whole, real, small):
        return float(array[1, 2]), 1.0 * flag, float(whole), real, float(small)

    array = np.arange(24, dtype=np.int16).reshape(4, 6)
    for view in (array, array[::-1, ::2]):
        result = corner(view, True, -(2**40), 0.25, np.uint32(2**32 - 1))
        assert result == (view[1, 2], 1, -(2**40), 0.25, 2**32 - 1)


def test_an_array_too_large_for_memory_is_an_error():
    @jit.kernel
    def last(count):
        return np.zeros(count)[-1]

    assert last(3) == 0
    with pytest.raises(MemoryError):
        last(2**58)


@loader
def test_once_compiled_no_feature_needs_the_compiler(tmp_path):
    image, mask = random_case(np.random.default_rng(4), "ball", "smooth", "int16")
    files = [str(tmp_path / name) for name in ("image.nrrd", "mask.nrrd")]
    sitk.WriteImage(image.to_sitk(), files[0])
    sitk.WriteImage(mask.to_sitk(), files[1])
    params = {"setting": ONE_MM, "imageType": TYPES_1688 | {"Gabor": {}, "CoLlAGe": {}}}
    here = extract(*files, params)
    script = (
        f"import json, sys, radscore; print(json.dumps(radscore.extract(*{files}, {params})));"
        "assert 'numba' not in sys.modules"
    )
    np.testing.assert_equal(
        json.loads(subprocess.check_output([sys.executable, "-c", script])), here
    )
