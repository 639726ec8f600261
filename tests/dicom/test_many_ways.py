"""One phantom, written in many legal ways, is one volume, one mask and one score."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import radscore
from radscore.model.recipe import BUILT_IN
from radscore.phantom.volumes import GRID, phantom_volumes
from radscore.pipeline.score import assess
from radscore.volume import Volume
from support import dicom_writing as write
from support.dicom_cases import only_mask
from support.dicom_writing import assert_same, change, read, rtstruct, seg, series, turned

LABEL = "Phantom lesion"
PHANTOMS = {
    "axial": phantom_volumes(7),
    "oblique": phantom_volumes(7, grid=replace(GRID, direction=write.OBLIQUE.direction)),
}
AXES = st.tuples(st.sets(st.integers(0, 2)), st.booleans())
RESCALES = ["none", "unsigned", "intercept", "halves", "each slice"]


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    model = radscore.load_model(BUILT_IN / "phantom-demo" / "1")

    def score(datasets):
        assessment = assess(model, read(datasets, tmp_path_factory.mktemp("study")))
        (finding,) = assessment.findings
        assert finding.score, finding.reason
        return assessment.case, finding

    return score


@pytest.fixture(scope="module")
def plainly(scored):
    @cache
    def finding(plane):
        images = series(PHANTOMS[plane].images["T1"])
        return scored([*images, seg({LABEL: PHANTOMS[plane].lesion}, images)])[1]

    return finding


def stored_as(volume, rescale):
    count = len(volume.array)
    slopes, intercepts = {
        "intercept": ([1] * count, [1000] * count),
        "halves": ([0.5] * count, [-3] * count),
        "each slice": (0.5 ** (np.arange(count) % 3), np.arange(count) * 7),
    }.get(rescale, (None, None))
    if slopes is None:
        return series(volume, PixelRepresentation=int(rescale == "none"))
    stored = (volume.array - np.reshape(intercepts, (-1, 1, 1))) / np.reshape(slopes, (-1, 1, 1))
    return [
        change(image, RescaleSlope=float(slope), RescaleIntercept=float(intercept))
        for image, slope, intercept in zip(
            series(Volume(stored, volume.grid)), slopes, intercepts, strict=True
        )
    ]


@settings(max_examples=60)
@given(
    plane=st.sampled_from(list(PHANTOMS)),
    image_axes=AXES,
    mask_axes=AXES,
    order=st.permutations(range(GRID.size[2])),
    syntax=st.sampled_from(write.SYNTAXES),
    enhanced=st.booleans(),
    rescale=st.sampled_from(RESCALES),
    kind=st.sampled_from(["BINARY", "FRACTIONAL", "LABELMAP", "RTSTRUCT"]),
    sparse=st.booleans(),
    mask_syntax=st.sampled_from(write.NATIVE),
)
def test_same_volume_mask_and_score(
    scored,
    plainly,
    plane,
    image_axes,
    mask_axes,
    order,
    syntax,
    enhanced,
    rescale,
    kind,
    sparse,
    mask_syntax,
):
    volume, lesion = PHANTOMS[plane].images["T1"], PHANTOMS[plane].lesion
    slices = stored_as(turned(volume, *image_axes), rescale)
    images = [change(slices[z], InstanceNumber=number) for number, z in enumerate(order)]
    if enhanced:
        images = [write.multiframe(images)]
    if kind == "RTSTRUCT":
        cited = images * len(slices) if enhanced else slices
        mask = rtstruct({LABEL: turned(lesion, *image_axes)}, cited[: len(slices)])
    else:
        mask = seg({LABEL: turned(lesion, *mask_axes)}, images, kind, sparse=sparse)
    datasets = [write.transcoded(image, syntax) for image in images]
    case, finding = scored([write.transcoded(mask, mask_syntax), *datasets])

    assert_same(case.images["image"], volume)
    assert_same(only_mask(case), lesion)
    assert finding.features == pytest.approx(plainly(plane).features, rel=1e-9)
    assert finding.score.probability == pytest.approx(plainly(plane).score.probability, abs=1e-9)
