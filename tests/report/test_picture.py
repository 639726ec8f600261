"""What the picture and the PDF show."""

import itertools
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageColor
from scipy.spatial.transform import Rotation

from radscore.phantom.volumes import GRID
from radscore.pipeline.score import assess
from radscore.report import codes, typeface
from radscore.report.assessment import decimals
from radscore.report.chain import Link
from radscore.report.overlay import COLOURS, as_viewed
from radscore.report.page import MARGIN, lay_out
from radscore.report.panels import draw_panel, panels_of
from radscore.report.pdf import PAPER, build_pdf
from radscore.report.picture import SCREEN, build_picture, draw_page
from radscore.report.sheet import Inset, Words
from radscore.report.sr import build_report
from radscore.volume import Grid, Volume
from support.dicom_writing import box, change, read, seg, series, turned
from support.report_cases import GIVEN, blocks, body, worked_model
from support.running_service import items

AXES = {
    "axial": np.eye(3),
    "coronal": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "sagittal": np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]]),
}
TOWARDS = {"L": (0, 1), "R": (0, -1), "P": (1, 1), "A": (1, -1), "H": (2, 1), "F": (2, -1)}


def words(sheet):
    return [mark for mark in sheet.marks if isinstance(mark, Words)]


def said(assessment, link):
    return " ".join(mark.text for mark in words(lay_out(assessment, link)))


def contour(image):
    """The columns and rows of the lesion's line."""
    rows, columns = np.nonzero((np.asarray(image) == ImageColor.getrgb(COLOURS[0])).all(axis=-1))
    return np.column_stack([columns, rows])


def assert_tidy(sheet):
    """Nothing leaves the page or lies on something else."""
    boxes = [
        (it.x, it.baseline - 0.72 * it.size, it.x + width, it.baseline, it.text)
        for it in words(sheet)
        for width in [typeface.font(it.face, it.size).getlength(it.text) - 2]
    ]
    insets = [it for it in sheet.marks if isinstance(it, Inset)]
    boxes += [(it.x, it.y, it.x + it.image.width, it.y + it.image.height, "") for it in insets]
    for left, top, right, bottom, text in boxes:
        assert MARGIN <= left <= right + 2 <= sheet.width - MARGIN + 4, text
        assert 0 <= top < bottom <= sheet.height, text
    for a, b in itertools.combinations(boxes, 2):
        assert min(a[2], b[2]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[1], b[1]), (a, b)


@pytest.mark.parametrize(
    ("plane", "tilt", "sides"),
    [
        ("axial", 0, ("R", "L", "A", "P")),
        ("axial", 25, ("RA", "LP", "AL", "PR")),
        ("coronal", 0, ("R", "L", "H", "F")),
        ("sagittal", 0, ("A", "P", "H", "F")),
    ],
)
def test_the_view_is_the_radiologists_however_the_study_is_stored(tmp_path, plane, tilt, sides):
    axes = Rotation.from_euler("z", tilt, degrees=True).as_matrix() @ AXES[plane]
    grid = Grid((30, 24, 6), (2.0, 2.5, 4.0), (-30.0, -30.0, -10.0), tuple(axes.flat))
    # Top left in that view. In an axial slice, it is the patient's right and front.
    mask = box((1, 5), (3, 8), (4, 11), grid)
    noise = np.random.default_rng(0).integers(0, 60, grid.shape)
    image = Volume((100 + noise + 600 * mask.array).astype(np.int16), grid)
    pictures = []
    for flips, swap in (((), False), ((0,), False), ((1, 2), False), ((2,), True), ((0, 1), True)):
        images = series(turned(image, flips, swap))
        study = read([*images, seg(mask, images)], tmp_path / f"{flips}{swap}")
        assessment = assess(worked_model(), study, GIVEN)
        case = assessment.case
        (panel,) = panels_of(assessment, case, case.lesions[0], 240)
        assert as_viewed(case.images["image0"], 0)[2] == sides
        assert panel.title == f"T1, {plane}"
        pictures.append(np.asarray(panel.image).astype(int))
        # Four pixels to the millimetre, and a line two pixels wide around the lesion.
        line = contour(panel.image)
        assert (*line.min(axis=0), *line.max(axis=0)) == pytest.approx((30, 28, 89, 81), abs=1)
        assert pictures[-1][40:70, 40:80].min() > 200
    assert max(np.abs(it - pictures[0]).max() for it in pictures) <= 1


@given(st.integers(0, 10**6))
def test_each_letter_is_true_of_its_side_in_any_plane(seed):
    axes = Rotation.random(rng=seed).as_matrix() * [1, 1, (-1) ** seed]
    grid = Grid((3, 4, 1), (1.0, 2.0, 3.0), direction=tuple(axes.flat))
    places = grid.to_patient(np.moveaxis(np.indices(grid.shape)[::-1], 0, -1))
    views = [as_viewed(Volume(places[..., axis], grid), 0) for axis in range(3)]
    seen = np.stack([view[0] for view in views], axis=-1)
    across, down = seen[0, 1] - seen[0, 0], seen[1, 0] - seen[0, 0]
    for letters, direction in zip(views[0][2], (-across, across, -down, down), strict=True):
        assert TOWARDS[letters[0]][0] == np.abs(direction).argmax()
        assert all(direction[TOWARDS[it][0]] * TOWARDS[it][1] > 0 for it in letters)


@pytest.mark.parametrize("flips", [(), (2,)])
def test_the_slice_shown_and_cited_is_the_largest(tmp_path, flips):
    widest = box((5, 6), (20, 40), (20, 40), GRID).array
    mask = Volume(box((4, 10), (25, 35), (25, 35), GRID).array | widest, GRID)
    images = series(turned(body().images["T1"], flips))
    (wanted,) = (it for it in images if it.ImagePositionPatient[2] == GRID.to_patient((0, 0, 5))[2])
    assessment = assess(worked_model(), read([*images, seg(mask, images)], tmp_path), GIVEN)
    assert f"Series 1, image {wanted.InstanceNumber} " in said(assessment, Link())
    (cited,) = items(build_report(assessment, Link()), codes.SOURCE)
    assert cited.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == wanted.SOPInstanceUID


def test_the_letters_are_drawn_on_their_own_sides():
    blank = Volume(np.zeros(GRID.shape), GRID)
    panel = np.asarray(draw_panel(blank, [body().lesion], 12, 560).convert("L")) > 128
    left, right = (np.nonzero(panel[260:300, at : at + 30]) for at in (2, 528))

    def upper_width(rows, columns):
        return np.ptp(columns[rows < rows.mean() - 3])

    # An R is wide at the top, where an L is one stroke.
    assert upper_width(*left) > 2 * upper_width(*right)


def test_a_carried_contour_is_drawn_where_registration_put_it(tmp_path):
    t1, t2 = body().images["T1"], body().images["T2"]
    # The patient moved by six millimetres between the two.
    shifted = Volume(t2.array, replace(GRID, origin=(GRID.origin[0] + 6, *GRID.origin[1:])))
    images = series(t1)
    study = read([*images, *series(shifted, "T2", 2), seg(body().lesion, images)], tmp_path)
    model = worked_model(
        "T1",
        "T2",
        regions={"lesion": {"drawn_on": "image0"}},
        steps=[{"step": "register", "to": "image0"}],
    )
    assessment = assess(model, study, GIVEN)
    drawn, carried = panels_of(assessment, assessment.case, assessment.case.lesions[0], 384)
    assert "carried contour" in carried.caption
    # Four pixels are a millimetre.
    assert contour(carried.image).mean(axis=0) == pytest.approx(
        contour(drawn.image).mean(axis=0), abs=4
    )
    unknown = replace(assessment, motion=None)
    assert len(list(panels_of(unknown, unknown.case, unknown.case.lesions[0], 384))) == 1


@pytest.mark.parametrize(
    ("kind", "banners"),
    [
        ("scored", []),
        ("imaging only", ["IMAGING ONLY"]),
        ("damaged contour", ["NOT SCORED"]),
        ("one of two not scored", ["1 OF 2 LESIONS NOT SCORED"]),
        ("replacing", ["REPLACES REPORT 1"]),
        ("withdrawn", ["WITHDRAWN", "NOT SCORED", "REPLACES REPORT 1"]),
        ("lesion dropped", ["PARTLY WITHDRAWN", "REPLACES REPORT 1"]),
    ],
)
def test_what_must_not_be_missed_is_a_bright_banner_even_in_grey(kinds, kind, banners):
    assessment, link = kinds[kind]
    titles = [it for it in words(lay_out(assessment, link)) if (it.ink, it.size) == ("ground", 32)]
    assert [it.text for it in titles] == banners
    picture = build_picture(assessment, link)
    grey = np.asarray(Image.fromarray(picture.pixel_array).convert("L"))
    assert all(np.median(grey[int(it.baseline)]) > 160 for it in titles)
    assert picture.SeriesDescription == " ".join(
        ["radscore", str(link.number), *banners[:1], "worked"]
    )


def test_a_later_picture_is_not_hidden_behind_an_earlier_one(kinds):
    assessment, link = kinds["replacing"]
    first = build_picture(assessment, Link(link.series_uid))
    second, pdf = build_picture(assessment, link), build_pdf(assessment, link)
    assert len({link.series_uid, *(it.SeriesInstanceUID for it in (first, second, pdf))}) == 4
    assert second.SeriesNumber > first.SeriesNumber
    np.testing.assert_array_equal(second.pixel_array, draw_page(assessment, link))


@pytest.mark.parametrize("palette", [SCREEN, PAPER])
def test_every_ink_has_the_contrast_that_wcag_asks_for(palette):
    def luminance(ink):
        linear = (np.array(ImageColor.getrgb(palette[ink])) / 255) ** 2.2
        return linear @ (0.2126, 0.7152, 0.0722) + 0.05

    for ink in set(palette) - {"ground", "panel", "rule"}:
        darker, lighter = sorted([luminance(ink), luminance("ground")])
        assert lighter / darker > 4.5, ink


def test_every_page_is_tidy_and_has_each_result(kinds):
    for assessment, link in kinds.values():
        sheet = lay_out(assessment, link)
        assert_tidy(sheet)
        text = " ".join(mark.text for mark in words(sheet))
        scores = [it.score for it in assessment.findings if it.score]
        large = [it.text for it in words(sheet) if it.size > 40 and it.face == "notosbo"]
        assert large == [decimals(it)[0] for it in scores]
        assert all(it in text for it in (*assessment.notices, assessment.model.digest, "AUC"))
        assert assessment.scored or assessment.reason[:60] in text


def test_many_lesions_on_many_sequences_still_make_one_page(tmp_path):
    sequences = ("T1", "T2", "T1C", "FLAIR", "T2FS")
    images = [series(body().images["T1"], name, n) for n, name in enumerate(sequences, 1)]
    study = read([*itertools.chain(*images), seg(blocks(14), images[0])], tmp_path)
    model = worked_model(*sequences, regions={"lesion": {"drawn_on": "image0", "segments": ["*"]}})
    assessment = assess(model, study)
    for count in (1, 14):
        sheet = lay_out(replace(assessment, findings=assessment.findings[:count]), Link())
        assert_tidy(sheet)
        assert sum(isinstance(mark, Inset) for mark in sheet.marks) == 5 * min(count, 12)
    assert any(it.text.startswith("Node 14: IMAGING ONLY. Probability") for it in words(sheet))


@settings(max_examples=25)
@given(st.text(max_size=40), st.integers(1, 12), st.floats(0, 1), st.sampled_from([1, 3]))
def test_any_text_and_probability_keep_the_page_tidy(kinds, text, repeats, probability, count):
    assessment, link = kinds["replacing"]
    (finding,), text = assessment.findings, f"{text}W " * repeats
    outcome = assessment.model.manifest.outcome.model_copy(update={"name": text, "positive": text})
    manifest = assessment.model.manifest.model_copy(update={"outcome": outcome})
    lesion = replace(finding.lesion, label=text)
    finding = replace(finding, lesion=lesion, score=replace(finding.score, probability=probability))
    model = replace(assessment.model, manifest=manifest)
    assert_tidy(lay_out(replace(assessment, model=model, findings=(finding,) * count), link))


@pytest.mark.parametrize(
    ("text", "drawn"),
    [
        *(
            (it, it)
            for it in ("Łódź Nguyễn", "Όγκος", "Опухоль", "山田 やまだ", "王小东", "홍길동")
        ),
        ("Mu\N{COMBINING DIAERESIS}ller", "Müller"),
        ("GTV ورم خبيث 2", "GTV [text not shown] 2"),
        ("כהן", "[text not shown]"),
        ("शर्मा", "[text not shown]"),
        ("a\N{REPLACEMENT CHARACTER}\U0001f600b", "a[text not shown]b"),
        ("a\x1b\n\N{RIGHT-TO-LEFT OVERRIDE}b", "a b"),
    ],
)
def test_text_is_drawn_right_or_said_to_be_missing(text, drawn):
    assert typeface.drawable(text) == drawn
    for bold in (False, True):
        for face, run in typeface.runs(drawn, bold):
            font = typeface.font(face, 20)
            box_shape = bytes(font.getmask("\U0010ffff"))
            assert all(bytes(font.getmask(it)) != box_shape for it in run)


@pytest.mark.parametrize(
    ("name", "shown"),
    [("Cohen^Dan=כהן^דן", "Cohen, Dan ID"), ("כהן^דן", "Name not shown"), ("", "No name")],
)
def test_a_name_is_shown_whole_or_not_at_all(tmp_path, name, shown):
    study = read([change(it, PatientName=name) for it in series()], tmp_path)
    assert said(assess(worked_model(), study), Link()).startswith(shown)


def test_the_pdf_is_one_page_of_real_text_in_embedded_fonts(kinds, program, tmp_path):
    def poppler(name, *arguments):
        done = subprocess.run([program(name), path, *arguments], capture_output=True, check=True)
        assert not done.stderr
        return done.stdout.decode()

    path = tmp_path / "report.pdf"
    for kind, expected in {
        "other scripts": ("Yamada, Tarou", "Όγκος", "Segment 2: Опухоль [text not shown]", "0.72"),
        "withdrawn": ("WITHDRAWN", "The lesion was deleted", "For research use only"),
    }.items():
        pdf = build_pdf(*kinds[kind])
        path.write_bytes(pdf.EncapsulatedDocument[: pdf.EncapsulatedDocumentLength])
        text = poppler("pdftotext", "-")
        assert text.count("\f") == 1
        assert [it for it in expected if it not in text] == []
        assert all(line.split()[-5] == "yes" for line in poppler("pdffonts").splitlines()[2:])
