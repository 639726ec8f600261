"""What the headers say about a stack, in the terms that sequence rules test."""

import re

from radscore.dicom import acquisition
from radscore.dicom.frames import CONTRAST_PROFILE, Frame
from radscore.dicom.rules import Fact
from radscore.dicom.stack import Stack

DAY = 86_400

# What enhanced MR states in attributes of their own, as classic Scanning Sequence values.
_ENHANCED_TECHNIQUES = {
    ("EchoPulseSequence", "SPIN"): "SE",
    ("EchoPulseSequence", "GRADIENT"): "GR",
    ("EchoPlanarPulseSequence", "YES"): "EP",
    ("InversionRecovery", "YES"): "IR",
}


def facts_of(stack: Stack) -> dict[str, Fact]:
    frame, part = stack.first, stack.part
    techniques = [
        code
        for (keyword, value), code in _ENHANCED_TECHNIQUES.items()
        if frame.text(keyword) == value
    ]
    fat_saturated = "FAT" in frame.text("SpectrallySelectedSuppression")
    water_excited = frame.text("SpectrallySelectedExcitation") == "WATER"
    options = (*frame.words("ScanOptions"), *["FS"] * (fat_saturated or water_excited))
    return {
        "modality": stack.modality,
        "manufacturer": frame.text("Manufacturer"),
        "station": frame.text("StationName"),
        "description": _description(stack),
        "protocol": frame.text("ProtocolName"),
        "plane": stack.plane,
        "image_type": " ".join(acquisition.image_type(frame)),
        "kind": " ".join(kind.replace("_", "") for kind in acquisition.image_kinds(frame)),
        "technique": " ".join((*frame.words("ScanningSequence"), *techniques)),
        "scan_options": " ".join(options),
        "sequence_name": acquisition.sequence_name(frame),
        "contrast_agent": _contrast_agent(frame),
        "contrast_route": frame.text("ContrastBolusRoute"),
        "te": acquisition.echo_time(frame),
        "tr": frame.number("RepetitionTime") or None,
        "ti": acquisition.inversion_time(frame),
        "flip_angle": frame.number("FlipAngle") or None,
        "slice_thickness": frame.number("SliceThickness"),
        "b_value": part.b_value,
        "seconds_after_bolus": _seconds_after_bolus(stack),
        "phase": part.phase,
        "diffusion": part.diffusion or frame.text("AcquisitionContrast") == "DIFFUSION",
        "directional": part.directional,
    }


def started(stack: Stack) -> float | None:
    """When its first slice was acquired, in seconds since midnight."""
    times = [acquisition.acquisition_time(frame) for frame in stack.slices]
    return min((time for time in times if time is not None), default=None)


def seconds_between(earlier: float, later: float) -> float:
    """For two times of day in one examination, which may span midnight."""
    return (later - earlier + DAY / 2) % DAY - DAY / 2


def _description(stack: Stack) -> str:
    # On CT and on GE's MR, the protocol names the whole examination.
    general = stack.modality != "MR" or re.match(r"GE\b", stack.first.text("Manufacturer").upper())
    return stack.description or ("" if general else stack.first.text("ProtocolName"))


def _contrast_agent(frame: Frame) -> str:
    if frame.text("ContrastBolusAgentAdministered") == "NO":
        return "NONE"
    coded = frame.instance.fields.item("ContrastBolusAgentSequence").text("CodeMeaning")
    return frame.text("ContrastBolusAgent") or coded


def _seconds_after_bolus(stack: Stack) -> float | None:
    profile = stack.first.instance.fields.item(*CONTRAST_PROFILE)
    stated = stack.first.text("ContrastBolusStartTime") or profile.text("ContrastBolusStartTime")
    # Exactly midnight is a placeholder.
    bolus = acquisition.seconds_of_day(stated)
    start = started(stack) if bolus else None
    return seconds_between(bolus, start) if bolus and start is not None else None
