"""One row of a cohort, given as a study or as files."""

import numpy as np
import pytest

from radscore.errors import Refusal
from radscore.model.recipe import Recipe
from radscore.phantom.volumes import phantom_volumes
from radscore.pipeline.cohort.case import CaseJob, extract_case
from radscore.pipeline.cohort.narrow import narrowed, usual_images
from radscore.pipeline.cohort.sources import read_sources
from radscore.runtime.cache import StepCache
from radscore.tables.read import read_table
from radscore.tables.write import write_csv
from radscore.volume import Grid, Volume
from support.dicom_writing import rtstruct, save, seg, series, turned
from support.imaging_cases import FEW_FEATURES, SMALL, ball, write_image

PHANTOM = phantom_volumes(1, sequences=("T1", "ADC"), grid=SMALL)
(T1, ADC), LESION, OEDEMA = PHANTOM.images.values(), PHANTOM.lesion, PHANTOM.oedema
NODE = ball(SMALL, (-18, 10, 0), 6)
EVERY_OTHER_SLICE = ball(SMALL, (0, 0, 0), 12).array & (np.arange(13) % 2 == 0)[:, None, None]
TWO_REGIONS = {
    "tumour": {"segments": "tumour"},
    "oedema": {"segments": "oedema", "optional": True},
}


def labels(*masks):
    return Volume(sum(n * it.array for n, it in enumerate(masks, 1)).astype(np.uint8), SMALL)


@pytest.fixture
def case(tmp_path):
    """Extracts a row. A cell may be data sets, a volume, or a volume and its labels' names."""

    def written(column, cell):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}-{column}"
        if isinstance(cell, list):
            return save(cell, path)[0].parent.name
        if isinstance(cell, Volume | tuple):
            volume, *names = cell if isinstance(cell, tuple) else (cell,)
            return write_image(volume, path.with_suffix(".nrrd"), *names).name
        return cell

    def extract(scope=None, imaging=None, **row):
        imaging = {"features": FEW_FEATURES} | (imaging or {})
        recipe = Recipe(name="test", scope=scope or {}, imaging=imaging)
        cells = {"id": "A"} | {column: written(column, cell) for column, cell in row.items()}
        write_csv(tmp_path / "cohort.csv", list(cells), [cells.values()])
        (source,) = read_sources(
            read_table(tmp_path / "cohort.csv"), tmp_path, recipe.imaging, "id"
        )
        return extract_case(CaseJob(source, recipe, None, StepCache()))

    return extract


def test_files_give_what_their_study_gives(case):
    imaging = {"steps": [{"step": "n4", "iterations": [5]}, {"step": "resample", "spacing_mm": 2}]}
    images = series(T1)
    expected = case(imaging=imaging, path=[*images, seg(LESION, images)])
    for image, mask in (
        (T1, LESION),
        (turned(T1, (0, 2), swap=True), turned(LESION, (1,))),
        (T1, [rtstruct(LESION, images)]),
        (images, LESION),
        (images, [seg(LESION, images)]),
    ):
        found = case(imaging=imaging, image=image, mask=mask)
        np.testing.assert_allclose(found.values, expected.values, rtol=1e-9)
        assert found.diameter_mm == pytest.approx(expected.diameter_mm)
    assert found.facts == expected.facts


def test_an_adc_file_comes_in_the_unit_that_the_service_will_see(case):
    in_mm2_per_s = Volume(ADC.array * 1e-6, SMALL)
    found = case(image=in_mm2_per_s, mask=LESION, sequence="adc")
    assert found.values[1] == pytest.approx(ADC.array[LESION.array].mean())


def test_a_ct_file_loses_its_padding_as_its_study_does(case):
    array = T1.array.astype(np.int16)
    array[:, :3, :4] = -3024
    ct, touching = Volume(array, SMALL), LESION.array.copy()
    touching[6, 2, 3] = True
    images = series(ct, "CT-PLAIN")
    # This filter scales by the image's extreme value, wherever that lies.
    imaging = {"features": FEW_FEATURES | {"imageType": {"Square": {}}}}
    expected = case(imaging=imaging, path=[*images, seg(LESION, images)])
    for image in (ct, turned(ct, (0, 2), swap=True)):
        found = case(imaging=imaging, image=image, mask=LESION, modality="CT")
        np.testing.assert_allclose(found.values, expected.values, rtol=1e-9)
    for image in (ct, images):
        with pytest.raises(Refusal, match="reaches the padding"):
            case(image=image, mask=Volume(touching, SMALL), modality="CT")


def test_a_series_with_another_b_value_than_the_recipes_is_refused(case):
    imaging = {"images": {"dwi": {"sequence": "DWI", "b_value": 1000}}}
    case(imaging=imaging, image=series(T1, "DWI", DiffusionBValue=995), mask=LESION)
    with pytest.raises(Refusal, match="needs b=1000, and its image has b=50"):
        case(imaging=imaging, image=series(T1, "DWI", DiffusionBValue=50), mask=LESION)


def test_columns_and_label_names_say_what_headers_would_have(case):
    row = {"modality": "MRI", "sequence": "dwi", "B-value": 800, "Body part": "Neck"}
    facts = [
        case(image=T1, mask=(LESION, "GTV"), slice_thickness=2, scanner="X 1", **row).facts,
        case(image=T1, mask=(LESION, "GTV"), **row).facts,
        case(image=T1, mask=(LESION, "Mrs Doe"), **row).facts,
    ]
    recipe = narrowed(Recipe(name="test"), facts, usual_images(facts))
    image, scope = recipe.imaging.images["image"], recipe.scope
    assert (image.sequence, image.b_value, facts[0].scanner) == ("DWI", 800, "X 1")
    assert (scope.modality, scope.body_parts, scope.slice_thickness_mm.min) == (
        "MR",
        ("NECK",),
        1.3,
    )
    assert recipe.imaging.regions["lesion"].segments == ("GTV",)


def test_a_model_is_for_the_plane_that_its_whole_cohort_has(case):
    def plane_of(*facts):
        return (
            narrowed(Recipe(name="test"), facts, usual_images(facts)).imaging.images["image"].plane
        )

    images = series(T1)
    from_dicom = case(path=[*images, seg({"GTV": LESION}, images)]).facts
    axial, coronal, unstated = (
        case(image=T1, mask=LESION, plane=it).facts for it in ("Axial", "coronal", "")
    )
    assert plane_of(from_dicom, axial) == "axial"
    assert plane_of(axial, coronal) is plane_of(axial, unstated) is None
    with pytest.raises(Refusal, match="needs axial slices, and its image is coronal"):
        case(
            None, {"images": {"image": {"plane": "axial"}}}, image=T1, mask=LESION, plane="coronal"
        )


def test_brackets_in_a_label_are_no_wildcard(case):
    mask = labels(NODE, LESION), "GTV 1", "GTV [1]"
    chosen = case(image=T1, mask=mask, roi="gtv [1]")
    assert chosen.values.tolist() == case(image=T1, mask=LESION).values.tolist()


def test_of_several_lesions_one_is_named_or_the_largest_is_taken(case):
    images, both = series(T1), (labels(NODE, LESION), "Node", "Mass")
    study = [*images, seg({"GTV 1": NODE, "GTV 2": LESION}, images)]
    large, small = (case(image=T1, mask=it).values.tolist() for it in (LESION, NODE))
    for row, roi in (({"image": T1, "mask": both}, "*"), ({"path": study}, "gtv*")):
        assert case(imaging={"lesions": "largest"}, roi=roi, **row).values.tolist() == large
        with pytest.raises(Refusal, match="several lesions"):
            case(roi=roi, **row)
    for roi in ("node", "1"):
        assert case(image=T1, mask=both, roi=roi).values.tolist() == small


def test_the_largest_is_never_another_lesions_margin(case):
    images, margin = series(T1), Volume(LESION.array | OEDEMA.array, SMALL)
    contours = seg({"GTV": LESION, "GTV margin": margin}, images)
    for row in ({"image": images, "mask": [contours]}, {"path": [*images, contours]}):
        with pytest.raises(Refusal, match="not two lesions"):
            case(imaging={"lesions": "largest"}, roi="gtv*", **row)


def test_a_label_named_as_one_region_is_never_taken_for_another(case):
    def regions(mask, oedema=None):
        row = {"image": T1, "mask_tumour": mask, "mask_oedema": oedema or mask}
        return case(imaging={"regions": TWO_REGIONS}, **row).values.reshape(2, -1)

    both = regions((labels(OEDEMA, LESION), "Oedema", "Tumour"))
    np.testing.assert_array_equal(both, regions(LESION, OEDEMA))
    np.testing.assert_array_equal(regions((LESION, "Tumour")), both * [[1], [0]])


def test_an_optional_region_needs_its_column_but_not_a_file(case):
    row = {"imaging": {"regions": TWO_REGIONS}, "image": T1, "mask_tumour": LESION}
    assert not case(mask_oedema="", **row).values[11:].any()
    with pytest.raises(Refusal, match="the columns image, mask_tumour, mask_oedema"):
        case(mask_edema=OEDEMA, **row)


def test_a_repeat_reading_redraws_only_what_it_names(case):
    row = {"mask_tumour": LESION, "mask_oedema": OEDEMA, "mask_tumour_same_reader": NODE}
    found = case(imaging={"regions": TWO_REGIONS}, image=T1, **row)
    changed = (found.repeats["same_reader"] != found.values).reshape(2, -1)
    assert changed[0].all()
    assert not changed[1].any()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"mask": Volume(np.zeros(SMALL.shape, np.uint8), SMALL)}, "mask is missing or empty"),
        ({"mask": Volume(LESION.array * 0.7, SMALL)}, "whole numbers"),
        ({"image": LESION, "mask": T1}, "whole numbers"),
        ({"mask": Volume(LESION.array, Grid(SMALL.size, SMALL.spacing))}, "outside"),
        ({"image": Volume(T1.array * (np.arange(13) != 6)[:, None, None], SMALL)}, "blank"),
        ({"mask": Volume(EVERY_OTHER_SLICE, SMALL)}, "separate slices"),
        ({"roi": "2"}, "missing or empty"),
        ({"path": "folder"}, "both a path and image"),
        ({"modality": "CT", "scope": {"modality": "MR"}}, "is for MR, and this is CT"),
        ({"scope": {"lesion_volume_ml": {"min": 50, "max": 90}}}, "lesions of 50 to 90 ml"),
        ({"scope": {"slice_thickness_mm": {"min": 1, "max": 2}}}, "this case has 3.2 mm"),
    ],
)
def test_files_that_cannot_be_believed_are_refused(case, row, cause):
    with pytest.raises(Refusal, match=cause):
        case(**{"image": T1, "mask": LESION} | row)
