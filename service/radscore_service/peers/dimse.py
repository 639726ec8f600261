"""Associations with other DICOM nodes, and C-STORE, which takes only a clear yes for an answer."""

import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import build_context
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from radscore.errors import Refusal
from radscore_service.network import NO_DELAY, application_entity
from radscore_service.peers.address import Peer, Tls
from radscore_service.peers.connection import problem_with_connection

VERIFICATION = "1.2.840.10008.1.1"
PLAIN_SYNTAXES = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)


class PeerFailure(Refusal):
    """A peer did not do what it was asked. The message names no patient."""


class Unreachable(PeerFailure):
    """Nothing else would get through to it either."""


@contextmanager
def association_with(
    peer: Peer,
    ae_title: str,
    contexts: Iterable[str | PresentationContext],
    tls: Tls | None = None,
    handlers: Sequence[Any] = (),
    roles: Sequence[Any] = (),
) -> Iterator[Association]:
    """A SOP class stands for its context with the uncompressed transfer syntaxes."""
    entity = application_entity(ae_title)
    given = list(contexts)
    classes = dict.fromkeys(it for it in given if isinstance(it, str))
    proposed = [build_context(it, list(PLAIN_SYNTAXES)) for it in classes]
    proposed += [it for it in given if not isinstance(it, str)]
    secured = (tls.context(ssl.Purpose.SERVER_AUTH), peer.host) if tls and peer.tls else None
    try:
        association = entity.associate(
            peer.host,
            peer.port,
            proposed,
            peer.ae_title,
            ext_neg=list(roles),
            tls_args=secured,
            evt_handlers=[NO_DELAY, *handlers],
        )
    except (OSError, UnicodeError) as error:
        raise Unreachable(f"{peer} cannot be reached: {error}. Check the host.") from None
    if association.is_rejected:
        raise Unreachable(f"{peer} rejected the association. Check both AE titles.")
    if association.rejected_contexts and not association.accepted_contexts:
        raise PeerFailure(f"{peer} does not accept this kind of object or request.")
    if not association.is_established:
        raise Unreachable(problem_with_connection(peer, tls) or f"{peer} does not answer.")
    # Between two requests, pynetdicom's own thread can wake and take the second one's answer.
    wait_for_message = association.dimse.get_msg
    association.dimse.get_msg = (  # type: ignore[method-assign]
        lambda block=False: wait_for_message(block) if block else (None, None)
    )
    try:
        yield association
    finally:
        association.release()


def store(association: Association, content: Dataset | Path) -> None:
    try:
        answer = association.send_c_store(content)
    except (RuntimeError, ValueError) as error:
        raise PeerFailure(f"It could not be sent: {error}") from None
    require_success(answer, (STATUS_SUCCESS, STATUS_WARNING))


def echo(peer: Peer, ae_title: str, tls: Tls | None) -> None:
    with association_with(peer, ae_title, [VERIFICATION], tls) as association:
        require_success(association.send_c_echo())


def require_success(answer: Dataset, good: Sequence[str] = (STATUS_SUCCESS,)) -> None:
    # A time-out or an abort gives an empty answer, not an exception.
    if (status := answer.get("Status")) is None:
        raise PeerFailure("The connection broke before an answer came.")
    if code_to_category(status) not in good:
        raise PeerFailure(f"It was refused with status {status:04X}.")
