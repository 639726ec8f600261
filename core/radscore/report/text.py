"""A Structured Report as plain text."""

import re
import textwrap
from collections.abc import Iterator

from pydicom.dataset import Dataset

WIDTH = 100


def printable(text: str) -> str:
    """Without control characters, which DICOM forbids and a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).strip()


def as_text(report: Dataset) -> str:
    heading = (
        f"{report.ConceptNameCodeSequence[0].CodeMeaning} {report.InstanceNumber} "
        f"for {report.PatientName} ({report.PatientID})"
    )
    sections = [item for item in report.ContentSequence if item.ValueType == "CONTAINER"]
    return "\n".join([printable(heading), *(line for item in sections for line in _lines(item))])


def _lines(item: Dataset) -> Iterator[str]:
    name = item.ConceptNameCodeSequence[0].CodeMeaning
    if item.ValueType == "CONTAINER":
        if item.ContentSequence[0].ValueType != "CONTAINER":
            yield ""
        for child in item.ContentSequence:
            yield from _lines(child)
    elif item.ValueType == "TEXT":
        line = f"{name}: {item.TextValue}"
        yield textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent="      ")
    elif item.ValueType == "NUM":
        measured = item.MeasuredValueSequence[0]
        unit = measured.MeasurementUnitsCodeSequence[0].CodeValue
        yield f"  {name}: {float(measured.NumericValue):.4g} {unit}".removesuffix(" 1")
