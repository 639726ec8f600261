"""The tables and the picture of radscore inspect."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from radscore.case.case import Case
from radscore.case.contours import Contours
from radscore.case.images import load_image
from radscore.case.select import select_case, select_stacks
from radscore.case.stacks import taken_for, wanted
from radscore.dicom.pairing import pair
from radscore.dicom.rules import SequenceRules
from radscore.dicom.segment import Segment
from radscore.dicom.stack import Stack
from radscore.dicom.study import Study, files_under, nothing_usable, survey
from radscore.errors import Refusal
from radscore.model.imaging import RegionSpec
from radscore.report.overlay import COLOURS, draw_sheet
from radscore.text import listed
from radscore.volume import Volume

if TYPE_CHECKING:
    from radscore.model.bundle import Model

MAX_SET_ASIDE = 10
MAX_PICTURE_ROWS = 12
PIPED_WIDTH = 200
Row = tuple[str, Volume, dict[str, Volume]]


def run(folder: Path, model_path: Path | None, rules: Path | None, picture: Path | None) -> None:
    if picture and picture.suffix.lower() != ".png":
        raise Refusal(f"The picture is written as PNG, so {picture} must end in .png.")
    model = None
    if model_path:
        from radscore.model.bundle import open_bundle

        model = open_bundle(model_path)
    site = SequenceRules.from_yaml(rules) if rules else None
    studies, strays = survey(files_under(folder), site, received=False)
    if not studies:
        raise nothing_usable(folder, strays)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    rows: list[Row] = []
    for study in studies:
        case = _show_study(console, study, model)
        if picture and len(rows) < MAX_PICTURE_ROWS:
            rows += _case_rows(case) if case else _study_rows(study, MAX_PICTURE_ROWS - len(rows))
    set_aside = list(dict.fromkeys(it for study in studies for it in study.set_aside))
    if set_aside:
        console.print(f"Set aside ({len(set_aside)})", style="bold")
        for each in set_aside[:MAX_SET_ASIDE]:
            console.print(_plain(f"  {each.reason}"))
        if len(set_aside) > MAX_SET_ASIDE:
            console.print(f"  and {len(set_aside) - MAX_SET_ASIDE} more")
    if picture:
        if not rows:
            raise Refusal("There is nothing to draw: no series can be loaded.")
        picture.parent.mkdir(parents=True, exist_ok=True)
        draw_sheet(rows[:MAX_PICTURE_ROWS]).save(picture)
        console.print(f"Wrote {picture}")


def _show_study(console: Console, study: Study, model: "Model | None") -> Case | None:
    patient = study.patient_id or "without an ID"
    console.print(_plain(f"Patient {patient}, study {study.uid}", "bold"))
    if study.conflict:
        console.print(_plain(study.conflict, "red"))
    if study.stacks:
        table = _table("Images", "Taken for", "Why", "Voxels")
        for stack in study.stacks:
            table.add_row(
                _plain(stack.name), _plain(taken_for(stack)), _plain(stack.why), _voxels(stack)
            )
        console.print(table)
    if study.segments:
        table = _table("Segment", "In", "Drawn on", "Size")
        for segment in study.segments:
            code = f" ({segment.code})" if segment.code else ""
            label = _plain(f"{segment.number} {segment.label}{code}")
            table.add_row(label, _plain(segment.file.name), *_placed(segment, study))
        console.print(table)
    else:
        console.print("No contours.\n")
    return _show_model(console, study, model) if model else None


def _voxels(stack: Stack) -> Text:
    try:
        image = load_image(stack)
    except Refusal as refusal:
        return _plain(str(refusal), "red")
    grid, tilt = image.volume.grid, stack.placement.tilt_degrees
    size = " x ".join(map(str, grid.size))
    spacing = " x ".join(f"{step:.3g}" for step in grid.spacing)
    notes = [f"{size} at {spacing} mm", image.scaling]
    notes += [f"tilt of {tilt:.1f} degrees removed"] * bool(tilt)
    notes += ["padding set to air"] * (image.unscanned is not None and stack.modality == "CT")
    return _plain("; ".join(notes))


def _placed(segment: Segment, study: Study) -> tuple[Text, Text]:
    try:
        pairing = pair(segment, study.stacks, study.mask_files)
    except Refusal as refusal:
        return _plain(str(refusal), "red"), Text()
    stacks = listed([it.name for it in pairing.stacks], 1)
    lacking = f", and {pairing.awaited} that are not here" if pairing.awaited else ""
    drawn_on = _plain(f"{stacks}: {pairing.why}{lacking}")
    try:
        mask = segment.mask_on(pairing.stacks[0])
    except Refusal as refusal:
        return drawn_on, _plain(str(refusal), "red")
    count = np.count_nonzero(mask.array)
    notes = [f"{count * mask.grid.voxel_ml:.4g} ml, {count:,} voxels", segment.shape.note]
    if len(study.mask_files) > 1 and _is_replaced(segment, pairing.stacks[0], study):
        notes.append("superseded by another file")
    return drawn_on, _plain("; ".join(filter(None, notes)))


def _is_replaced(segment: Segment, stack: Stack, study: Study) -> bool:
    try:
        return segment not in Contours(study).current(RegionSpec(segments=(segment.label,)), stack)
    except Refusal:
        return False


def _show_model(console: Console, study: Study, model: "Model") -> Case | None:
    from radscore.model.bundle import imaging_of

    manifest, imaging = model.manifest, imaging_of(model)
    console.print(_plain(f"Model {manifest.name} {manifest.version}", "bold"))
    table = _table("Needs", "Would use")
    stacks = {} if study.conflict else select_stacks(study, manifest.scope, imaging)
    for name, spec in imaging.images.items():
        used = _plain(stacks[name].name) if name in stacks else _plain("nothing", "red")
        table.add_row(_plain(wanted(spec)), used)
    try:
        case = select_case(study, manifest.scope, imaging)
    except Refusal as refusal:
        console.print(table, _plain(f"It would not score this study. {refusal}\n", "red"))
        return None
    for lesion in case.lesions:
        for (region, image), segment in lesion.segments.items():
            table.add_row(
                _plain(f"{region} on {wanted(imaging.images[image])}"), _plain(segment.name)
            )
    for value in manifest.clinical:
        table.add_row(_plain(value.name), "from the mask" if value.from_mask else "to be given")
    console.print(table)
    for lesion in case.lesions:
        if lesion.refusal:
            console.print(_plain(f'It would not score "{lesion.label}". {lesion.refusal}', "red"))
        else:
            console.print(
                _plain(f'It would take "{lesion.label}" ({lesion.volume_ml:.4g} ml).', "green")
            )
    console.print()
    return case


def _case_rows(case: Case) -> Iterator[Row]:
    for name, stack in case.stacks.items():
        masks = {
            lesion.segments[drawn].label: mask
            for lesion in case.lesions
            for drawn, mask in lesion.masks.items()
            if drawn[1] == name
        }
        yield _title(case.study, stack), case.images[name], masks


def _study_rows(study: Study, limit: int) -> list[Row]:
    """A row for each mask file on each image; without contours, the images alone."""
    drawn: dict[tuple[Stack, str], dict[str, Volume]] = {}
    for segment in study.segments:
        try:
            stack = pair(segment, study.stacks, study.mask_files).stacks[0]
            key = stack, segment.file.uid
            if len(drawn.get(key, ())) < len(COLOURS) and (key in drawn or len(drawn) < limit):
                mask = segment.mask_on(stack)
                drawn.setdefault(key, {})[f"{segment.number} {segment.label}"] = mask
        except Refusal:
            continue
    shown: Sequence[tuple[Stack, dict[str, Volume]]] = [
        (stack, masks) for (stack, _), masks in drawn.items()
    ] or [(stack, {}) for stack in study.stacks[:limit]]
    rows = []
    for stack, masks in shown:
        try:
            rows.append((_title(study, stack), stack.load_without_padding()[0], masks))
        except Refusal:
            continue
    return rows


def _title(study: Study, stack: Stack) -> str:
    return f"{study.patient_id}: {stack.name}, {taken_for(stack)}"


def _table(*columns: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    return table


def _plain(text: str, style: str = "") -> Text:
    """Headers may hold escape sequences, which a terminal would obey."""
    return Text("".join(it if it.isprintable() or it == "\n" else " " for it in text), style)
