"""A Structured Report as plain text."""

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from radscore.text import printable

if TYPE_CHECKING:
    from pydicom.dataset import Dataset
    from pydicom.sr.coding import Code

WIDTH = 100
# More would scroll the result out of sight.
MAX_FEATURES = 20


def quantity(value: float, unit: str) -> str:
    return f"{value:.6g}" if unit in ("1", "{0:1}", "[arb'U]") else f"{value:.6g} {unit}"


def children(item: "Dataset", name: "Code") -> Iterator["Dataset"]:
    return (it for it in item.ContentSequence if _name(it).CodeValue == name.value)


def as_text(report: "Dataset") -> str:
    from radscore.report import codes

    lines = [
        printable(
            f"{_name(report).CodeMeaning} {report.InstanceNumber} "
            f"for {report.PatientName} ({report.PatientID}), unverified"
        ),
        "",
        *map(_line, next(children(report, codes.EVALUATIONS)).ContentSequence),
    ]
    for measurements in children(report, codes.MEASUREMENTS):
        for group in measurements.ContentSequence:
            label, *content = group.ContentSequence
            # The features come after the references to the series.
            end = next(n for n in range(len(content), 0, -1) if "UID" in content[n - 1])
            facts = [it for it in content[:end] if it.ValueType in ("TEXT", "NUM")]
            features = content[end:]
            lines += ["", label.TextValue, *map(_line, facts)]
            if len(features) > MAX_FEATURES:
                lines.append(f"  The DICOM report lists the model's {len(features)} features.")
            else:
                lines += (_line(it, by_modifier=True) for it in features)
    return "\n".join(lines)


def _name(item: "Dataset") -> "Dataset":
    name: Dataset = item.ConceptNameCodeSequence[0]
    return name


def _line(item: "Dataset", by_modifier: bool = False) -> str:
    named = by_modifier and "ContentSequence" in item
    name = item.ContentSequence[0].TextValue if named else _name(item).CodeMeaning
    if item.ValueType == "NUM":
        measured = item.MeasuredValueSequence[0]
        unit = measured.MeasurementUnitsCodeSequence[0].CodeValue
        value = quantity(measured.FloatingPointValue, unit)
    else:
        value = item.TextValue
    return textwrap.fill(f"{name}: {value}", WIDTH, initial_indent="  ", subsequent_indent="      ")
