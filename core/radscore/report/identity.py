"""Files an object under its patient and study, whatever their own headers look like."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from importlib.metadata import version

from pydicom import config
from pydicom.datadict import dictionary_VR
from pydicom.valuerep import validate_value

from radscore.dicom.fields import Damaged, Fields
from radscore.dicom.study import Study
from radscore.report.chain import new_uid
from radscore.report.packing import Attributes
from radscore.text import printable

MAKER = "radscore"
VERSION = version("radscore")
# After the scanner's own series.
SERIES_NUMBER = 9000
# Far above what DICOM allows, and below what fits in an attribute.
_MAX_CHARACTERS = 4096

# A PACS matches on these, so they are copied even where they break the standard.
_VERBATIM = ("PatientName", "PatientBirthDate", "AccessionNumber")
_EMPTY_IF_INVALID = ("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName")
_UNIVERSAL = ("UniversalEntityID", "UniversalEntityIDType")
_ISSUERS = {
    "IssuerOfPatientIDQualifiersSequence": (*_UNIVERSAL, "IdentifierTypeCode"),
    "IssuerOfAccessionNumberSequence": (*_UNIVERSAL, "LocalNamespaceEntityID"),
}


def new_object(study: Study, sop_class: str) -> Attributes:
    """What all our objects have: the patient, the study, their maker and their time."""
    fields, now = study.source.fields, datetime.now()
    sex = fields.text("PatientSex")
    attributes: Attributes = {
        **dict.fromkeys(_VERBATIM, ""),
        **_copied(fields, (*_VERBATIM, "IssuerOfPatientID")),
        **{keyword: _if_valid(fields, keyword) for keyword in _EMPTY_IF_INVALID},
        "StudyDescription": _if_valid(fields, "StudyDescription") or None,
        "PatientSex": sex if sex in ("M", "F", "O") else "",
        "PatientID": study.patient_id[:_MAX_CHARACTERS],
        "StudyInstanceUID": study.uid[:_MAX_CHARACTERS],
        "SOPClassUID": sop_class,
        "SOPInstanceUID": new_uid(),
        "Manufacturer": MAKER,
        "ManufacturerModelName": MAKER,
        "SoftwareVersions": VERSION,
    }
    for stem in ("Content", "InstanceCreation"):
        attributes |= {f"{stem}Date": f"{now:%Y%m%d}", f"{stem}Time": f"{now:%H%M%S}"}
    for sequence, keywords in _ISSUERS.items():
        with suppress(Damaged):
            if issuer := _copied(fields.item(sequence), keywords):
                attributes[sequence] = [issuer]
    return attributes


def _copied(fields: Fields, keywords: Iterable[str]) -> Attributes:
    return {key: value[:_MAX_CHARACTERS] for key in keywords if (value := fields.text(key))}


def _if_valid(fields: Fields, keyword: str) -> str:
    value, vr = fields.text(keyword), dictionary_VR(keyword)
    try:
        validate_value(vr, value, config.RAISE)
    except ValueError:
        return ""
    # pydicom lets these pass: a range, which only a query may hold, and a sixth part of a name.
    excess = "-" in value if vr in ("DA", "TM") else vr == "PN" and _has_six_parts(value)
    return "" if excess or "\\" in value or value != printable(value) else value


def _has_six_parts(name: str) -> bool:
    return any(group.count("^") > 4 for group in name.split("="))
