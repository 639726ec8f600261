"""Files a report under its patient and study, whatever their own headers look like."""

from pydicom import config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, validate_value

from radscore.dicom.study import Study

# A PACS matches on these, so they are copied even where they break the standard.
_VERBATIM = ("PatientName", "PatientID", "PatientBirthDate", "AccessionNumber", "StudyInstanceUID")
_EMPTY_IF_INVALID = ("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName")
_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription")


def placeholder(study: Study) -> Dataset:
    """The study with no patient, for highdicom, which rejects much that scanners write."""
    blank = reference_to(study.header)
    for keyword in (*_VERBATIM, *_EMPTY_IF_INVALID, "PatientSex"):
        blank.setdefault(keyword, None)
    return blank


def reference_to(header: Dataset) -> Dataset:
    reference = Dataset()
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID"):
        _put(reference, keyword, str(header.get(keyword) or ""))
    return reference


def file_under(report: Dataset, study: Study) -> None:
    """Call it last: it also picks the character set for all of the report's text."""
    text = study.source.fields.text
    for keyword in (*_VERBATIM, *filter(text, _IF_PRESENT)):
        _put(report, keyword, text(keyword))
    for keyword in _EMPTY_IF_INVALID:
        _put(report, keyword, text(keyword) if _is_valid(keyword, text(keyword)) else "")
    report.PatientSex = text("PatientSex") if text("PatientSex") in ("M", "F", "O") else ""

    everything = "".join(
        str(element.value) for element in report.iterall() if element.VR in CUSTOMIZABLE_CHARSET_VR
    )
    # An older PACS may not know UTF-8.
    report.SpecificCharacterSet = "ISO_IR 100" if max(everything) <= "\xff" else "ISO_IR 192"


def _put(dataset: Dataset, keyword: str, value: str) -> None:
    dataset.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE))


def _is_valid(keyword: str, value: str) -> bool:
    try:
        validate_value(dictionary_VR(keyword), value, config.RAISE)
    except ValueError:
        return False
    return "\\" not in value
