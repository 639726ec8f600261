"""Sends objects by C-STORE, and takes only a clear yes for an answer."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from radscore.errors import Refusal
from radscore_service.config import Peer
from radscore_service.network import NO_DELAY, application_entity


class Undelivered(Refusal):
    pass


@contextmanager
def association_with(
    peer: Peer, ae_title: str, sop_classes: Iterable[str]
) -> Iterator[Association]:
    entity = application_entity(ae_title)
    for sop_class in set(sop_classes):
        entity.add_requested_context(
            sop_class, [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
        )
    try:
        association = entity.associate(
            peer.host, peer.port, ae_title=peer.ae_title, evt_handlers=[NO_DELAY]
        )
    except (OSError, UnicodeError) as error:
        raise Undelivered(f"{peer} cannot be reached: {error}.") from None
    if association.is_rejected:
        raise Undelivered(f"{peer} rejected the association. Check both AE titles.")
    if association.rejected_contexts and not association.accepted_contexts:
        raise Undelivered(f"{peer} does not accept this kind of object.")
    if not association.is_established:
        raise Undelivered(f"{peer} does not answer.")
    try:
        yield association
    finally:
        association.release()


def store(association: Association, dataset: Dataset) -> None:
    try:
        # A time-out or an abort gives an empty answer, not an exception.
        status = association.send_c_store(dataset).get("Status")
    except (RuntimeError, ValueError) as error:
        raise Undelivered(f"It could not be sent: {error}") from None
    if status is None:
        raise Undelivered("The connection broke before an answer came.")
    if code_to_category(status) not in (STATUS_SUCCESS, STATUS_WARNING):
        raise Undelivered(f"It was refused with status {status:04X}.")
