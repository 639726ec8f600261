"""The kinds of content item in a Structured Report."""

from collections.abc import Sequence
from functools import lru_cache

from pydicom.sr.coding import Code

from radscore.dicom.files import Instance
from radscore.report.packing import Attributes, pack
from radscore.report.text import quantity
from radscore.text import printable

CONTAINS, MODIFIER, CONTEXT = "CONTAINS", "HAS CONCEPT MOD", "HAS OBS CONTEXT"


def coded(concept: Code) -> list[bytes]:
    return [_packed(concept.value, concept.scheme_designator, concept.meaning)]


@lru_cache(maxsize=20_000)
def _packed(value: str, scheme: str, meaning: str) -> bytes:
    return pack({"CodeValue": value, "CodingSchemeDesignator": scheme, "CodeMeaning": meaning})


def _item(kind: str, name: Code, relationship: str | None, **value: object) -> Attributes:
    return {
        "RelationshipType": relationship,
        "ValueType": kind,
        "ConceptNameCodeSequence": coded(name),
        **value,
    }


def container(
    name: Code,
    children: Sequence[Attributes],
    template: str | None = None,
    relationship: str | None = CONTAINS,
) -> Attributes:
    identified = {"MappingResource": "DCMR", "TemplateIdentifier": template}
    return _item(
        "CONTAINER",
        name,
        relationship,
        ContinuityOfContent="SEPARATE",
        ContentTemplateSequence=[identified] if template else None,
        ContentSequence=children,
    )


def text(name: Code, words: str, relationship: str = CONTAINS) -> Attributes:
    return _item("TEXT", name, relationship, TextValue=printable(words) or "not stated")


def code(name: Code, value: Code, relationship: str = MODIFIER) -> Attributes:
    return _item("CODE", name, relationship, ConceptCodeSequence=coded(value))


def identifier(name: Code, uid: str, relationship: str = CONTAINS) -> Attributes:
    return _item("UIDREF", name, relationship, UID=uid)


def number(name: Code, value: float, unit: Code, modifiers: Sequence[Attributes]) -> Attributes:
    measured = {
        "MeasurementUnitsCodeSequence": coded(unit),
        "FloatingPointValue": value,
        # What viewers show. It never exceeds the 16 characters that DICOM allows.
        "NumericValue": f"{value:.6g}",
    }
    return _item(
        "NUM", name, CONTAINS, MeasuredValueSequence=[measured], ContentSequence=modifiers or None
    )


def number_in_words(
    name: Code, value: float, unit: Code, modifiers: Sequence[Attributes]
) -> Attributes:
    """For Basic Text, which has no numeric items."""
    return text(name, quantity(value, unit.value)) | {"ContentSequence": modifiers or None}


def reference(name: Code, instance: Instance, kind: str = "IMAGE", **part: object) -> Attributes:
    return _item(kind, name, CONTAINS, ReferencedSOPSequence=[citation(instance) | part])


def citation(instance: Instance) -> Attributes:
    return {"ReferencedSOPClassUID": instance.sop_class, "ReferencedSOPInstanceUID": instance.uid}
