"""Asks the PACS which series a study has, and gets them: C-FIND, with C-GET or C-MOVE."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydicom import config as pydicom_config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset
from pydicom.uid import ImplicitVRLittleEndian
from pynetdicom import build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.status import STATUS_PENDING, code_to_category

from radscore.dicom.study import IMAGE_CLASSES
from radscore_service.config import SiteConfig
from radscore_service.network import TRANSFER_SYNTAXES, file_bytes
from radscore_service.peers.address import Archive
from radscore_service.peers.dimse import (
    PLAIN_SYNTAXES,
    PeerFailure,
    association_with,
    require_success,
)
from radscore_service.receiving import OUT_OF_RESOURCES, SUCCESS

# Of the Study Root model.
FIND, MOVE, GET = (f"1.2.840.10008.5.1.4.1.2.2.{last}" for last in (1, 2, 3))


@dataclass(frozen=True)
class ArchivedSeries:
    uid: str
    number: str
    modality: str
    description: str
    images: int


@dataclass(frozen=True)
class ArchiveLink:
    association: Association
    archive: Archive
    own_title: str

    def series_of(self, study_uid: str) -> list[ArchivedSeries]:
        wanted = ("SeriesInstanceUID", "SeriesNumber", "Modality", "SeriesDescription")
        keys = dict.fromkeys((*wanted, "NumberOfSeriesRelatedInstances"))
        found = []
        for match in self._find(_query("SERIES", study_uid, **keys)):
            uid, number, modality, description = (str(match.get(it) or "") for it in wanted)
            # The count is optional in the standard.
            images = match.get("NumberOfSeriesRelatedInstances") or len(
                self._find(_query("IMAGE", study_uid, SeriesInstanceUID=uid, SOPInstanceUID=None))
            )
            found.append(ArchivedSeries(uid, number, modality, description, int(images)))
        return found

    def retrieve(self, study_uid: str, series_uid: str) -> None:
        query = _query("SERIES", study_uid, SeriesInstanceUID=series_uid)
        if self.archive.retrieve == "get":
            _answers(lambda: self.association.send_c_get(query, GET))
        else:
            _answers(lambda: self.association.send_c_move(query, self.own_title, MOVE))

    def _find(self, query: Dataset) -> list[Dataset]:
        return _answers(lambda: self.association.send_c_find(query, FIND))


@contextmanager
def link_to(
    archive: Archive, config: SiteConfig, store: Callable[[bytes], object]
) -> Iterator[ArchiveLink]:
    def on_store(event: evt.Event) -> int:
        try:
            store(file_bytes(event))
        except OSError:
            return OUT_OF_RESOURCES
        return SUCCESS

    classes = IMAGE_CLASSES if archive.retrieve == "get" else ()
    # A context for each, as an archive may be unable to convert from the syntax that it keeps.
    lossless = TRANSFER_SYNTAXES[: TRANSFER_SYNTAXES.index(ImplicitVRLittleEndian)]
    packed = [it for it in lossless if it not in PLAIN_SYNTAXES]
    contexts = [FIND, GET if classes else MOVE, *classes]
    with association_with(
        archive,
        config.ae_title,
        [*contexts, *(build_context(it, syntax) for it in classes for syntax in packed)],
        config.tls,
        handlers=[(evt.EVT_C_STORE, on_store)],
        roles=[build_role(it, scp_role=True) for it in classes],
    ) as association:
        yield ArchiveLink(association, archive, config.ae_title)


def _query(level: str, study_uid: str, **keys: str | None) -> Dataset:
    # In a query, an empty UID matches everything, and a backslash starts another.
    for given in (study_uid, keys.get("SeriesInstanceUID")):
        if given is not None and (not given or set(given) & set("\\*?")):
            raise PeerFailure("The archive cannot be asked, since a UID is malformed.")
    query = Dataset()
    for keyword, value in (
        {"QueryRetrieveLevel": level, "StudyInstanceUID": study_uid} | keys
    ).items():
        ignore = pydicom_config.IGNORE
        query.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=ignore))
    return query


def _answers(ask: Callable[[], Iterator[tuple[Dataset, Any]]]) -> list[Dataset]:
    try:
        *pending, (last, _) = ask()
    except (RuntimeError, ValueError) as error:
        raise PeerFailure(f"The archive could not be asked: {error}") from None
    require_success(last)
    return [
        it for status, it in pending if it and code_to_category(status.Status) == STATUS_PENDING
    ]
