import pytest

from radscore.case.select import select_case
from radscore.model.imaging import Imaging
from radscore.model.scope import Scope
from radscore.phantom.study import phantom_study
from radscore.pipeline.ahead import prepare_ahead
from radscore.pipeline.features import Extractor
from radscore.runtime.cache import StepCache
from support.dicom_writing import change, read
from support.imaging_cases import FEW_FEATURES

IMAGING = Imaging(
    images={"t1": {"sequence": "T1"}, "t2": {"sequence": "T2"}},
    regions={"lesion": {"drawn_on": "t1"}},
    steps=[{"step": "register", "to": "t1"}, {"step": "n4", "iterations": [5]}, {"step": "clip"}],
    features=FEW_FEATURES,
)


@pytest.fixture
def files():
    """The T1's images, the T2's, and the contour."""
    datasets = phantom_study(1, sequences=("T1", "T2"))
    return datasets[:24], datasets[24:48], datasets[48:]


def ahead(datasets, folder, should_stop=lambda: False):
    """How many results are in the cache afterwards."""
    study = read(datasets, folder / "study")
    prepare_ahead(study, Scope(), IMAGING, StepCache(folder / "cache"), should_stop)
    return len(list(folder.glob("cache/*")))


def test_scoring_finds_the_slow_steps_done(tmp_path, files, monkeypatch):
    t1, t2, contour = files
    case = select_case(read(t1 + t2 + contour, tmp_path / "whole"), Scope(), IMAGING)
    masks = case.lesions[0].masks
    cold = Extractor.from_case(IMAGING, case, StepCache()).features(masks)
    assert ahead(t2, tmp_path) == 1
    assert ahead(t1 + t2, tmp_path) == 3
    monkeypatch.setattr("radscore.preprocess.bias.fit_log_field", None)
    monkeypatch.setattr("radscore.preprocess.register.find_motion", None)
    assert Extractor.from_case(IMAGING, case, StepCache(tmp_path / "cache")).features(masks) == cold


@pytest.mark.parametrize("steps", range(3))
def test_it_stops_after_any_step(tmp_path, files, steps):
    def should_stop():
        return len(list(tmp_path.glob("cache/*"))) >= steps

    assert ahead(files[0] + files[1], tmp_path, should_stop) == steps


def test_an_unfit_image_is_passed_over(tmp_path, files):
    t1, t2, _ = files
    assert ahead(t1[:5] + t1[6:] + t2, tmp_path / "gap") == 1
    for image in t1:
        change(image, PixelData=bytes(len(image.PixelData)))
    assert ahead(t1 + t2, tmp_path / "blank") == 0
    change(t2[0], PatientID="someone else")
    assert ahead(t1 + t2, tmp_path / "two patients") == 0
