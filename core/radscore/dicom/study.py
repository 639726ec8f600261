"""Sorts files into studies: their stacks, their segments, and what was set aside."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import config, uid
from pydicom.dataset import Dataset

from radscore.dicom.acquisition import image_type
from radscore.dicom.fields import Damaged
from radscore.dicom.files import Instance, SetAside, read_instance
from radscore.dicom.frames import Frame, frames_of
from radscore.dicom.mask_file import MaskFile
from radscore.dicom.rules import SequenceRules
from radscore.dicom.segment import Segment
from radscore.dicom.segments import MASK_CLASSES, segments_of
from radscore.dicom.sequences import identify
from radscore.dicom.splitting import SAME_POSITION_MM, Part, by_layout, by_position, split
from radscore.dicom.stack import Stack
from radscore.errors import Refusal
from radscore.grouping import group_by

MAX_FILES = 200_000
IMAGE_CLASSES = (
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
)


@dataclass(frozen=True, eq=False)
class Study:
    uid: str
    patient_id: str
    stacks: tuple[Stack, ...]
    segments: tuple[Segment, ...]
    # Every mask file, with or without segments, damaged ones included.
    mask_files: tuple[MaskFile, ...]
    set_aside: tuple[SetAside, ...]
    # Says how its files disagree about who the patient is. Such a study is never scored.
    conflict: str | None
    source: Instance

    @property
    def header(self) -> Dataset:
        """To take patient and study attributes from."""
        return self.source.header


def read_studies(
    paths: Iterable[Path], rules: SequenceRules | None = None, *, received: bool = True
) -> list[Study]:
    """Reads headers only. No file is fatal: one of no use is set aside with the reason.

    `received` says that each file's modification time is when it arrived. That orders versions of
    a mask that share both their SOP Instance UID and their creation time.
    """
    return survey(paths, rules, received=received)[0]


def read_folder(folder: Path | str, rules: SequenceRules | None = None) -> Study:
    studies, strays = survey(files_under(Path(folder)), rules, received=False)
    if not studies:
        raise nothing_usable(Path(folder), strays)
    if len(studies) > 1:
        patients = len({study.patient_id for study in studies})
        whose = f" of {patients} patients" if patients > 1 else ""
        raise Refusal(f"{folder} holds {len(studies)} studies{whose}. Give a folder with one.")
    if studies[0].conflict:
        raise Refusal(studies[0].conflict)
    return studies[0]


def nothing_usable(folder: Path, strays: Sequence[SetAside]) -> Refusal:
    causes = "".join(f" {stray.reason}" for stray in strays[:3])
    return Refusal(f"{folder} holds no CT or MR images and no contours that can be read.{causes}")


def files_under(path: Path) -> list[Path]:
    if not path.exists():
        raise Refusal(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    seen = set()
    for folder, subfolders, names in os.walk(path, onerror=_refuse_folder, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        found += [Path(folder, name) for name in sorted(names)]
        if len(found) > MAX_FILES:
            raise Refusal(f"{path} holds over {MAX_FILES:,} files. Give the folder of one study.")
    return found


def survey(
    paths: Iterable[Path], rules: SequenceRules | None = None, *, received: bool
) -> tuple[list[Study], list[SetAside]]:
    """The studies, and the files that belong to none, which each study also lists."""
    instances, strays = [], []
    for path in dict.fromkeys(paths):
        try:
            instance = read_instance(path, timed=received)
        except Refusal as refusal:
            strays.append(SetAside(path, str(refusal)))
            continue
        if instance.sop_class not in (*IMAGE_CLASSES, *MASK_CLASSES):
            strays.append(SetAside(path, _of_no_use(instance)))
        elif instance.fields.text("StudyInstanceUID"):
            instances.append(instance)
        else:
            cause = instance.damage or instance.unreadable("it has no Study Instance UID")
            strays.append(SetAside(path, cause))
    instances.sort(key=lambda it: (it.uid, it.arrived))
    groups = group_by(instances, lambda it: it.fields.text("StudyInstanceUID"))
    sorted_out = {study_uid: _Sorter(own) for study_uid, own in sorted(groups.items())}
    kept = {key: it for key, it in sorted_out.items() if it.usable}
    # A damaged contour that came alone is still owed an answer.
    if received and not kept:
        kept = {key: it for key, it in sorted_out.items() if it.mask_files}
    for key, sorter in sorted_out.items():
        strays += [] if key in kept else sorter.set_aside
    return [it.study(key, rules, strays) for key, it in kept.items()], strays


class _Sorter:
    """Sorts the files of one study."""

    def __init__(self, instances: Sequence[Instance]) -> None:
        self.set_aside: list[SetAside] = []
        self.frames: list[Frame] = []
        self.lost: list[Frame] = []
        self.segments: list[Segment] = []
        self.mask_files: list[MaskFile] = []
        self.usable: list[Instance] = []
        for instance in instances:
            if instance.sop_class in MASK_CLASSES:
                self._add_mask(instance)
            else:
                self._add_image(instance)
            if instance.damage:
                self.set_aside.append(SetAside(instance.path, instance.damage))
        whole = {instance.uid for instance in self.usable}
        # By series, why an image that ends within its header and has no whole copy was lost.
        self.cut_off = {
            it.fields.text("SeriesInstanceUID"): it.damage
            for it in instances
            if it.sop_class in IMAGE_CLASSES and it.damage and not it.pixels and it.uid not in whole
        }

    def study(self, study_uid: str, rules: SequenceRules | None, strays: list[SetAside]) -> Study:
        stacks = [
            stack
            for series in group_by(self.frames, _series_key).values()
            for stack in self._stacks(series)
        ]
        stacks.sort(key=lambda it: (it.first.number("SeriesNumber") or 0, it.series_uid))
        others = self.usable or [file.instance for file in self.mask_files]
        source = stacks[0].first.instance if stacks else others[0]
        return Study(
            uid=study_uid,
            patient_id=source.fields.text("PatientID"),
            stacks=tuple(identify(stacks, rules)) if stacks else (),
            segments=tuple(self.segments),
            mask_files=tuple(self.mask_files),
            set_aside=(*self.set_aside, *strays),
            conflict=_conflict(self.usable),
            source=source,
        )

    def _add_mask(self, instance: Instance) -> None:
        self.mask_files.append(file := MaskFile(instance))
        try:
            self.segments += segments_of(file)
            self.usable.append(instance)
        except Refusal as refusal:
            instance.damage = str(refusal)

    def _add_image(self, instance: Instance) -> None:
        try:
            frames = frames_of(instance)
            if unfit := _unfit(frames[0]):
                if not instance.damage:
                    self.set_aside.append(SetAside(instance.path, unfit))
                return
            placed = [frame for frame in frames if frame.position and frame.layout]
        except Damaged as damage:
            instance.damage = instance.damage or instance.unreadable(damage)
            return
        try:
            if instance.pixels is None:
                raise Damaged("it has no pixels")
            for frame in placed:
                frame.check()
        except Damaged as damage:
            instance.damage = instance.damage or instance.unreadable(damage)
        if instance.damage:
            self.lost += placed
        else:
            self.frames += placed
            self.usable.append(instance)

    def _stacks(self, series: list[Frame]) -> list[Stack]:
        layouts = by_layout(series)
        if volumes := [frames for frames in layouts if len(by_position(frames)) > 1]:
            for frames in layouts:
                if frames not in volumes:
                    self._set_aside_strays(frames)
            layouts = volumes
        return [Stack(part, damage=self._damage(part)) for it in layouts for part in split(it)]

    def _set_aside_strays(self, frames: list[Frame]) -> None:
        for path in dict.fromkeys(frame.instance.path for frame in frames):
            reason = f"{path.name} has a single image in another plane or matrix than its series."
            self.set_aside.append(SetAside(path, reason))

    def _damage(self, part: Part) -> str | None:
        """A damaged end slice leaves no gap, so it has to be remembered."""
        first = part.frames[0]
        for lost in self.lost:
            if _series_key(lost) == _series_key(first) and lost.layout.matches(first.layout):
                offsets = np.array([frame.position for frame in part.frames]) - lost.position
                if np.abs(offsets @ first.layout.axes[:, 2]).min() > SAME_POSITION_MM:
                    return lost.instance.damage
        return self.cut_off.get(first.text("SeriesInstanceUID"))


def _series_key(frame: Frame) -> Hashable:
    fields = frame.instance.fields
    series = fields.raw("SeriesInstanceUID").strip(b" \0")
    # Siemens XA may give every piece of one acquisition its own Series Instance UID.
    if b"MR XA" in fields.raw("SoftwareVersions") and fields.raw("SeriesNumber"):
        series = fields.raw("SeriesNumber") + fields.raw("SeriesDescription")
    return series, fields.text("PatientID"), fields.text("FrameOfReferenceUID")


def _unfit(frame: Frame) -> str | None:
    name = frame.instance.path.name
    if "LOCALIZER" in image_type(frame):
        return f"{name} is a localiser."
    if "MOSAIC" in frame.words("ImageType"):
        return f"{name} is a mosaic of slices. Export the series without mosaics."
    colours = frame.text("PhotometricInterpretation")
    if colours != "MONOCHROME2" or frame.instance.fields.integer("SamplesPerPixel", 1) != 1:
        return f"{name} is not a plain greyscale image: it is {colours or 'unspecified'}."
    if "ModalityLUTSequence" in frame.instance.fields:
        return f"{name} gives its values through a Modality LUT, which CT and MR do not allow."
    return None


def _of_no_use(instance: Instance) -> str:
    if instance.damage and not instance.sop_class:
        return instance.damage
    name = uid.UID(instance.sop_class[:64], config.IGNORE).name
    kind = name.removesuffix(" Storage") or "no SOP class"
    return f"{instance.path.name} is neither a CT or MR image nor a contour ({kind})."


def _conflict(instances: Sequence[Instance]) -> str | None:
    identity = {
        "PatientID": "patient IDs",
        "IssuerOfPatientID": "issuers of the patient ID",
        "PatientBirthDate": "birth dates",
    }
    for keyword, what in identity.items():
        values = {instance.fields.text(keyword) for instance in instances}
        # Contouring tools often leave the other two empty.
        if len(values if keyword == "PatientID" else values - {""}) > 1:
            return (
                f"The files of this study have different {what}, so they may be of different "
                "patients. Correct the identity and send the study again."
            )
    return None


def _refuse_folder(error: OSError) -> None:
    raise Refusal(f"Cannot read {error.filename}: {error.strerror}.")
