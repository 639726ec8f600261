import subprocess

import numpy as np
import pytest

from radscore.dicom.study import read_folder
from radscore.phantom.study import phantom_study, write_study
from radscore.phantom.volumes import phantom_volumes
from support.dicom_cases import case_of

SEQUENCES = ["T1", "T1C", "T1CFS", "T2", "T2FS", "FLAIR", "DWI-0", "DWI-1000", "ADC"]
SEQUENCES += ["CT-PLAIN", "CT-ARTERIAL", "CT-VENOUS", "CT-DELAYED"]
LABELS = ("Lesion", "Oedema")


@pytest.mark.parametrize("mask", ["seg", "rtstruct"])
def test_the_study_reads_back_as_its_volumes(tmp_path, mask):
    write_study(phantom_study(3, sequences=SEQUENCES, segments=LABELS, mask=mask), tmp_path)
    study, phantom = read_folder(tmp_path), phantom_volumes(3, sequences=SEQUENCES)
    names = [
        it.sequence + ("" if it.b_value is None else f"-{it.b_value:g}") for it in study.stacks
    ]
    assert names == SEQUENCES
    for stack, volume in zip(study.stacks, phantom.images.values(), strict=True):
        assert stack.load().grid == volume.grid
        np.testing.assert_array_equal(stack.load().array, volume.array)
    (lesion,) = case_of(study, regions={it.lower(): {"segments": [it]} for it in LABELS}).lesions
    assert [it.digest for it in lesion.masks.values()] == [
        phantom.lesion.digest,
        phantom.oedema.digest,
    ]


@pytest.mark.parametrize("mask", ["seg", "rtstruct"])
def test_it_is_valid_dicom(tmp_path, program, mask):
    datasets = phantom_study(3, sequences=SEQUENCES, segments=LABELS, mask=mask)
    for path in write_study({it.SeriesInstanceUID: it for it in datasets}.values(), tmp_path):
        report = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True)
        assert report.stderr
        assert "Error" not in report.stderr


def test_a_seed_gives_the_same_bytes(tmp_path):
    first, second = (write_study(phantom_study(5), tmp_path / name) for name in "ab")
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]


def test_positive_lesions_are_more_mixed():
    def spread(seed, positive):
        phantom = phantom_volumes(seed, positive=positive)
        inside = phantom.images["T1"].array[phantom.lesion.array]
        return inside.std() / inside.mean()

    negative, positive = ([spread(seed, label) for seed in range(10)] for label in (False, True))
    assert np.median(positive) > max(negative)


def test_a_repeat_reading_moves_only_the_outline():
    first, second = phantom_volumes(1), phantom_volumes(1, reading=1)
    one, other = first.lesion.array, second.lesion.array
    assert first.images["T1"].digest == second.images["T1"].digest
    assert 0.85 < 2 * (one & other).sum() / (one.sum() + other.sum()) < 1
