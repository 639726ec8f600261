"""The layout of the one-page summary: who, what must not be missed, each lesion, the model."""

import math
from collections.abc import Sequence

from radscore.dicom.fields import Fields
from radscore.model.bundle import Score
from radscore.report import typeface, wording
from radscore.report.assessment import Assessment, Finding, decimals, side_of
from radscore.report.chain import Link
from radscore.report.explanation import (
    Parts,
    probability_parts,
    rad_score_parts,
    signed,
    typical_rad_score,
)
from radscore.report.identity import MAKER, VERSION
from radscore.report.panels import panels_of
from radscore.report.sheet import Ink, Inset, Shape, Sheet
from radscore.text import dashed, spellings_of

WIDTH, MARGIN, GAP = 1500, 40, 12
ROOM = WIDTH - 2 * MARGIN
SMALL, BODY, LARGE, HUGE = 19, 23, 32, 84
# Past the first number the lesions stand in two columns, and past the second they get a line each.
MAX_WIDE, MAX_DRAWN, MAX_LISTED = 2, 12, 40
MAX_BARS = 6

_FLAG_INKS: dict[str, Ink] = {wording.IMAGING_ONLY: "caution", wording.REPLACES: "down"}


def lay_out(assessment: Assessment, link: Link) -> Sheet:
    sheet = Sheet(WIDTH)
    y = _heading(sheet, assessment, link)
    for flag in wording.flags(assessment, link):
        y = _banner(sheet, y, flag) + GAP
    findings = assessment.findings
    if len(findings) <= MAX_WIDE:
        for finding in findings:
            y = _wide_card(sheet, y + GAP, assessment, finding) + GAP
    else:
        half, drawn = (ROOM - 3 * GAP) // 2, findings[:MAX_DRAWN]
        for pair in (drawn[at : at + 2] for at in range(0, len(drawn), 2)):
            y = GAP + max(
                _narrow_card(sheet, x, y + GAP, half, assessment, finding)
                for x, finding in zip((MARGIN, WIDTH - MARGIN - half), pair, strict=False)
            )
        for finding in findings[MAX_DRAWN:MAX_LISTED]:
            y = sheet.write(MARGIN, y, ROOM, assessment.describe(finding), SMALL, lines=2)
        if (more := len(findings) - MAX_LISTED) > 0:
            y = sheet.write(MARGIN, y, ROOM, f"The Structured Report has {more} more.", SMALL)
        # The clinical values are the patient's, and so the same for each lesion.
        shared = [list(wording.clinical_values(assessment, it)) for it in findings if it.score]
        if common := [it for it in (shared or [[]])[0] if all(it in own for own in shared)]:
            words = f"Clinical values: {'; '.join(common)}"
            y = sheet.write(MARGIN, y + GAP, ROOM, words, SMALL, "faint", lines=4) + GAP
    sheet.height = math.ceil(_footer(sheet, y + GAP, assessment) + MARGIN - GAP)
    return sheet


def _heading(sheet: Sheet, assessment: Assessment, link: Link) -> float:
    fields, top, room = assessment.study.source.fields, MARGIN - GAP, ROOM * 0.62
    facts = {
        "ID": fields.text("PatientID"),
        "Study of": dashed(fields.text("StudyDate")),
        "Accession": fields.text("AccessionNumber"),
    }
    line = " · ".join(f"{name} {value}" for name, value in facts.items() if value)
    below = sheet.write(MARGIN, top, room, _patient_name(fields), LARGE, bold=True, lines=2)
    below = sheet.write(MARGIN, below, room, line, BODY, "faint", lines=3)
    x, room = MARGIN + room, ROOM - room
    y = sheet.write(x, top, room, f"{MAKER} report {link.number}", LARGE, bold=True, align=1)
    sheet.write(x, y, room, "Research use only · Unverified", BODY, "caution", align=1)
    return below + GAP


def _patient_name(fields: Fields) -> str:
    """Each of its spellings that can be drawn whole."""
    spellings = spellings_of(fields.text("PatientName"))
    whole = [it for it in spellings if typeface.NOT_SHOWN not in typeface.drawable(it)]
    return " / ".join(whole) or ("Name not shown: see the ID" if spellings else "No name")


def _banner(sheet: Sheet, top: float, flag: wording.Flag) -> float:
    """Dark on light where all else is light on dark, so it stands out in grey too."""
    under, x = len(sheet.marks), MARGIN + 16
    indent = typeface.width(flag.title, LARGE, bold=True) + 24
    y = sheet.write(x, top + 8, ROOM, flag.title, LARGE, "ground", bold=True)
    end = sheet.write(
        x + indent, top + 16, ROOM - indent - 32, flag.detail, BODY, "ground", lines=4
    )
    bottom = max(y, end + 4) + 8
    sheet.box(MARGIN, top, ROOM, bottom - top, _FLAG_INKS.get(flag.kind, "alarm"), under)
    return bottom


def _wide_card(sheet: Sheet, top: float, assessment: Assessment, finding: Finding) -> float:
    count = len(assessment.case.stacks) if assessment.case else 1
    span = 560 if count == 1 else 800
    top = _title(sheet, MARGIN, top, ROOM, finding, LARGE)
    bottom = _panels(sheet, MARGIN, top, span, math.ceil(math.sqrt(count)), assessment, finding)
    x = MARGIN + (span + 3 * GAP if bottom > top else 0)
    room = WIDTH - MARGIN - x
    if (score := finding.score) is None:
        return max(bottom, _refusal(sheet, x, top, room, finding, 26))

    y = _verdict(sheet, x, top - 6, room, assessment, finding, score, HUGE)
    y = _gauge(sheet, x, y + 4, room, assessment, score) + GAP
    if score.clinical:
        title = f"What moved the probability from a typical {score.baseline:.2f}"
        y = _bars(sheet, x, y, room, title, probability_parts(assessment.model, score)) + GAP
    parts = rad_score_parts(assessment, finding)
    start, end = signed(typical_rad_score(score, parts)), signed(score.rad_score)
    y = _bars(
        sheet, x, y, room, f"What moved the Rad-score to {end}, from a typical {start}", parts
    )
    notes = list(wording.clinical_values(assessment, finding))
    if notes or finding.reason:
        words = finding.reason or f"Clinical values: {'; '.join(notes)}"
        ink: Ink = "caution" if finding.reason else "faint"
        # In the shorter column.
        place = (MARGIN, bottom + GAP, span) if top < bottom < y else (x, y + 2 * GAP, room)
        y = max(y, sheet.write(*place, words, SMALL, ink, lines=8))
    return max(bottom, y)


def _narrow_card(
    sheet: Sheet, left: float, top: float, room: float, assessment: Assessment, finding: Finding
) -> float:
    count = len(assessment.case.stacks) if assessment.case else 1
    span = 220 if count == 1 else 340
    top = _title(sheet, left, top, room, finding, 26)
    columns = min(count, 2 if count <= 4 else 3)
    bottom = _panels(sheet, left, top, span, columns, assessment, finding)
    indent = span + 2 * GAP if bottom > top else 0
    x, room = left + indent, room - indent
    if (score := finding.score) is None:
        return max(bottom, _refusal(sheet, x, top, room, finding, SMALL))
    y = _verdict(sheet, x, top - 6, room, assessment, finding, score, 44)
    y = _gauge(sheet, x, y, room, assessment, score)
    if score.clinical:
        moved, parts = "Probability", probability_parts(assessment.model, score)
    else:
        moved, parts = "Rad-score", rad_score_parts(assessment, finding)
    words = "; ".join(f"{name} {signed(part)}" for name, part in parts[:3])
    y = sheet.write(x, y + 4, room, f"{moved} moved most by: {words}", 17, "faint", lines=4)
    return max(bottom, y)


def _title(sheet: Sheet, x: float, y: float, room: float, finding: Finding, size: int) -> float:
    if (lesion := finding.lesion) is None:
        return y
    sizes = [f"{float(f'{lesion.volume_ml:.3g}'):g} ml"] if lesion.volume_ml else []
    sizes += [f"{finding.diameter_mm:.0f} mm across"] if finding.diameter_mm else []
    sheet.box(x, y, room, 1, "rule")
    sheet.write(x, y + size - 15, room, " · ".join(sizes), BODY, "faint", align=1)
    label = wording.label_of(lesion)
    if typeface.NOT_SHOWN in typeface.drawable(label):
        label = f"Segment {next(iter(lesion.segments.values())).number}: {label}"
    return sheet.write(x, y + 8, room - 280, label, size, bold=True, lines=2) + 8


def _panels(
    sheet: Sheet,
    left: float,
    top: float,
    span: int,
    columns: int,
    assessment: Assessment,
    finding: Finding,
) -> float:
    if not (assessment.case and finding.lesion):
        return top
    size = (span - (columns - 1) * GAP) // columns
    text_size, bottom = SMALL if size > 300 else 15, top
    for at, panel in enumerate(panels_of(assessment, assessment.case, finding.lesion, size)):
        if at and at % columns == 0:
            top = bottom + GAP
        x = left + at % columns * (size + GAP)
        sheet.marks.append(Inset(round(x), round(top), panel.image))
        y = sheet.write(x, top + size + 4, size, panel.title, text_size, bold=True)
        bottom = max(bottom, sheet.write(x, y, size, panel.caption, text_size, "faint", lines=4))
    return bottom


def _refusal(sheet: Sheet, x: float, y: float, room: float, finding: Finding, size: int) -> float:
    if finding.lesion:
        y = sheet.write(x, y - 6, room, wording.NOT_SCORED, LARGE, "alarm", bold=True)
    return sheet.write(x, y, room, finding.reason or "", size, lines=16)


def _verdict(
    sheet: Sheet,
    x: float,
    y: float,
    room: float,
    assessment: Assessment,
    finding: Finding,
    score: Score,
    size: int,
) -> float:
    large = size == HUGE
    outcome = f"Probability of {assessment.model.manifest.outcome.name}"
    if finding.reason:
        y = sheet.write(x, y, room, wording.IMAGING_ONLY, BODY, "caution", bold=True)
    y = sheet.write(x, y, room, outcome, 26 if large else SMALL, lines=3) - size / 8
    probability = decimals(score)[0]
    indent = typeface.width(probability, size, bold=True) + size / 3
    below = sheet.write(x, y, room, probability, size, bold=True)
    ink: Ink = "up" if score.positive else "down"
    # Many digits leave no room beside them.
    x, y, room = (x + indent, y, room - indent) if indent < room / 2 else (x, below, room)
    name, name_size = assessment.class_of(score), 40 if large else 26
    y = sheet.write(x, y + size / 6, room, name, name_size, ink, bold=True, lines=3)
    if large:
        y = sheet.write(x, y - 6, room, f"{side_of(score)} the threshold", BODY, "faint")
    return max(y, below - size / 8)


def _gauge(
    sheet: Sheet, x: float, y: float, room: float, assessment: Assessment, score: Score
) -> float:
    """From 0 to 1, with a pointer at the probability and a stroke at the threshold."""
    at, threshold = x + room * score.probability, x + room * score.threshold
    sheet.box(x, y + 18, room, 16, "panel")
    sheet.box(x, y + 18, at - x, 16, "up" if score.positive else "down")
    sheet.marks.append(Shape([(at - 10, y), (at + 10, y), (at, y + 16)], "text"))
    sheet.box(threshold - 3, y + 17, 6, 18, "ground")
    sheet.box(threshold - 1, y + 17, 2, 25, "text")
    label = f"threshold {decimals(score)[1]}"
    wide = typeface.width(label, SMALL) + 1
    left = min(max(threshold - wide / 2, x + 22), x + room - 22 - wide)
    sheet.write(x, y + 42, room, "0", SMALL, "faint")
    sheet.write(x, y + 42, room, "1", SMALL, "faint", align=1)
    return sheet.write(left, y + 42, wide, label, SMALL)


def _bars(sheet: Sheet, x: float, y: float, room: float, title: str, parts: Parts) -> float:
    """Leftwards for down and rightwards for up, so that colour is not needed."""
    y = sheet.write(x, y + GAP, room, title, 21, bold=True, lines=2) + 4
    parts = _at_most(parts, MAX_BARS)
    reach = (room / 2 - 80) / 2
    axis, scale = x + room / 2 + reach, reach / max(0.05, *(abs(part) for _, part in parts))
    for name, part in parts:
        below = sheet.write(x, y, room / 2 - GAP, name, 21, lines=2) + 3
        length = abs(part) * scale
        sheet.box(axis - length * (part < 0), y + 6, length, 17, "up" if part > 0 else "down")
        sheet.box(axis, y, 1, below - y, "faint")
        sheet.write(x, y, room, signed(part), 21, align=1)
        y = below
    return y


def _at_most(parts: Sequence[tuple[str, float]], count: int) -> Parts:
    if len(parts) <= count:
        return list(parts)
    rest = parts[count - 1 :]
    return [*parts[: count - 1], (f"{len(rest)} others", sum(part for _, part in rest))]


def _footer(sheet: Sheet, y: float, assessment: Assessment) -> float:
    sheet.box(MARGIN, y, ROOM, 1, "rule")
    y += GAP
    for code, words in wording.about_model(assessment):
        name = code.meaning.removeprefix("Model ").capitalize()
        sheet.write(MARGIN, y, 130, name, SMALL, "faint")
        ink: Ink = "alarm" if words.endswith(wording.CHANCE) else "text"
        y = max(y, sheet.write(MARGIN + 130, y, ROOM - 130, words, SMALL, ink, lines=3)) + 2
    y += GAP
    for notice in assessment.notices:
        last, y = y, sheet.write(MARGIN, y, ROOM, notice, BODY, "caution", bold=True)
    sheet.write(MARGIN, last + 4, ROOM, f"{MAKER} {VERSION}", SMALL, "faint", align=1)
    return y
