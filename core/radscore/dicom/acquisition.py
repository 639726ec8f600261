"""How a frame was acquired, in the same terms for every vendor and both header families."""

import re
from dataclasses import dataclass

from radscore.dicom.frames import SIEMENS_XA, Frame

SIEMENS = (0x0019, b"SIEMENS MR HEADER")
GE_PARAMETERS = (0x0043, b"GEMS_PARM_01")
GE_ACQUISITION = (0x0019, b"GEMS_ACQU_01")
PHILIPS = (0x2001, b"Philips Imaging DD 001")
PHILIPS_MR = (0x2005, b"Philips MR Imaging DD 005")
# Scanners report the b-value that was reached, such as 5 for 0 or 995 for 1000.
B_TOLERANCE, B_RELATIVE_TOLERANCE = 5.0, 0.02

_GE_TENSOR_IMAGE = 16
_GE_COMPONENTS = {1: "PHASE", 2: "REAL", 3: "IMAGINARY"}
# Image Type values that mean another kind of picture. The rest (filters, say) may vary in a stack.
_KINDS = {
    "PHASE": "P PHASE PHASE_MAP",
    "REAL": "R REAL",
    "IMAGINARY": "I IMAGINARY",
    "WATER": "W WATER",
    "FAT": "F FAT",
    "IN_PHASE": "IP IN_PHASE INPHASE",
    "OPPOSED_PHASE": "OP OUT_PHASE OPP_PHASE OUT_OF_PHASE OUTPHASE",
    "FAT_FRACTION": "FF FAT_FRAC FAT_FRACTION",
    "ADC": "ADC ADC_MAP",
    "EADC": "EADC EXP ATTNTD",
    "FA": "FA DIFFUSION_ANISO",
    "SYNTHETIC": "CALC_BVALUE SYNTHETIC",
    "MAP": "T1_MAP T2_MAP T2_STAR_MAP R2_STAR_MAP FIELD_MAP B0 B1",
    "SUBTRACTION": "SUB SUBTRACTION",
    "PROJECTION": "MIP MNIP MIN_IP PJN PROJECTION_IMAGE",
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}


@dataclass(frozen=True)
class Diffusion:
    b_value: float | None = None
    # Anonymisers zero private values, so a private zero alone proves nothing.
    private: bool = False
    # Of a single gradient direction; empty for a trace image, b = 0, or when not stated.
    direction: tuple[float, ...] = ()


def same_b_value(first: float, second: float) -> bool:
    return abs(first - second) <= max(B_TOLERANCE, B_RELATIVE_TOLERANCE * max(first, second))


def image_type(frame: Frame) -> tuple[str, ...]:
    words = frame.words("FrameType") or frame.words("ImageType")
    words += frame.words("ComplexImageComponent")
    if frame.vendor_fields is not frame.instance.fields:
        words += frame.vendor_fields.words("ImageType")
    if text := frame.vendor_fields.private_text(*SIEMENS_XA, 0x75):
        words += tuple(text.upper().split("\\"))
    for code in frame.vendor_fields.private_numbers(*GE_PARAMETERS, 0x2F, "SS")[:1]:
        words += (_GE_COMPONENTS.get(int(code), "MAGNITUDE"),)
    return tuple(word.replace(" ", "_") for word in words)


def image_kinds(frame: Frame) -> tuple[str, ...]:
    return tuple(sorted({_KIND_OF[word] for word in image_type(frame) if word in _KIND_OF}))


def echo_time(frame: Frame) -> float | None:
    return frame.number("EffectiveEchoTime", "EchoTime") or None


def inversion_time(frame: Frame) -> float | None:
    private = frame.vendor_fields.private_numbers(*SIEMENS_XA, 0x89, "FD")
    return frame.number("InversionTimes", "InversionTime") or next(iter(private), 0) or None


def sequence_name(frame: Frame) -> str:
    return (
        frame.text("SequenceName")
        or frame.vendor_fields.private_text(*SIEMENS_XA, 0x77)
        or frame.text("PulseSequenceName")
        or frame.vendor_fields.private_text(*GE_ACQUISITION, 0x9C)
    )


def acquisition_time(frame: Frame) -> float | None:
    """Seconds since midnight."""
    stamp = frame.text("FrameAcquisitionDateTime") or frame.text("AcquisitionDateTime")
    return seconds_of_day(stamp[8:] or frame.text("AcquisitionTime"))


def seconds_of_day(time: str) -> float | None:
    found = re.match(r"(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)?", time)
    return int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3] or 0) if found else None


def diffusion(frame: Frame) -> Diffusion:
    b_value, private = frame.number("DiffusionBValue"), False
    if b_value is None:
        b_value, private = _private_b_value(frame), True
    if not b_value and (written := _written_b_value(frame)) is not None:
        b_value, private = written, False
    if b_value is None or not 0 <= b_value < 100_000:
        return Diffusion()
    return Diffusion(b_value, private, () if same_b_value(b_value, 0) else _direction(frame))


def ge_gradient(frame: Frame) -> tuple[float, ...]:
    read = frame.vendor_fields.private_numbers
    return tuple(it for offset in (0xBB, 0xBC, 0xBD) for it in read(*GE_ACQUISITION, offset, "DS"))


def _private_b_value(frame: Frame) -> float | None:
    fields = frame.vendor_fields
    if values := fields.private_numbers(*GE_PARAMETERS, 0x39, "IS"):
        # GE's other sequences keep other things there.
        return values[0] % 1e9 if "EP" in frame.words("ScanningSequence") else None
    values = fields.private_numbers(*SIEMENS, 0x0C, "IS")
    return next(iter(values or fields.private_numbers(*PHILIPS, 0x03, "FL")), None)


def _written_b_value(frame: Frame) -> float | None:
    """Siemens writes it into the sequence name, and Canon into the comments."""
    found = re.search(r"ep_b(\d{1,5})(?![\d_])", sequence_name(frame))
    found = found or re.match(r"b=(\d{1,5})\b", frame.text("ImageComments"))
    return float(found[1]) if found else None


def _direction(frame: Frame) -> tuple[float, ...]:
    fields = frame.vendor_fields
    stated = frame.text("DiffusionDirectionality") or fields.private_text(*SIEMENS, 0x0D)
    trace = {"TRACEW", "ISOTROPIC", "ISODWI"} & {stated, *image_type(frame)}
    if trace or fields.private_text(*PHILIPS, 0x04) == "I":
        return ()
    nested = frame.items("MRDiffusionSequence", "DiffusionGradientDirectionSequence")
    vector = (nested[0] if nested else fields).numbers("DiffusionGradientOrientation")
    vector = vector or fields.private_numbers(*SIEMENS, 0x0E, "FD")
    if not vector and fields.private_numbers(*GE_PARAMETERS, 0x30, "SS") == (_GE_TENSOR_IMAGE,):
        vector = ge_gradient(frame)
    return tuple(round(part, 2) + 0.0 for part in vector) if any(vector) else ()
