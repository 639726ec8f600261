"""Answers C-ECHO and C-STORE."""

import logging
from collections.abc import Callable, Sequence
from ipaddress import ip_address

from pydicom import uid
from pynetdicom import AllStoragePresentationContexts, build_context, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from radscore.dicom.segments import MASK_CLASSES
from radscore.errors import Refusal
from radscore_service.config import Sender
from radscore_service.network import NO_DELAY, application_entity

log = logging.getLogger(__name__)

SUCCESS = 0x0000
NOT_AUTHORISED = 0x0124
OUT_OF_RESOURCES = 0xA700
MAX_ASSOCIATIONS = 64

_LOSSLESS = [
    uid.ExplicitVRLittleEndian,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.RLELossless,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
]
# Our order decides, so a lossy syntax is taken only where the sender offers nothing else.
TRANSFER_SYNTAXES = list(dict.fromkeys([*_LOSSLESS, *uid.AllTransferSyntaxes]))
_SOP_CLASSES = {
    Verification,
    *MASK_CLASSES,
    *(context.abstract_syntax for context in AllStoragePresentationContexts),
}


class Listener:
    """Hands each object to `store` as a DICOM file's bytes, and acknowledges when that returns."""

    def __init__(
        self,
        ae_title: str,
        address: tuple[str, int],
        store: Callable[[bytes], object],
        senders: Sequence[Sender] = (),
    ) -> None:
        self._store = store
        self._senders = senders
        self._entity = application_entity(ae_title)
        self._entity.require_called_aet = True
        self._entity.maximum_associations = MAX_ASSOCIATIONS
        self._entity.add_supported_context(Verification)
        handlers: list[evt.EventHandlerType] = [
            NO_DELAY,
            (evt.EVT_REQUESTED, self._on_request),
            (evt.EVT_REJECTED, _on_rejection),
            (evt.EVT_C_STORE, self._on_store),
        ]
        try:
            server = self._entity.start_server(address, block=False, evt_handlers=handlers)
        except OSError as error:
            raise Refusal(
                f"Cannot listen on {address[0]}:{address[1]}: {error.strerror}."
            ) from None
        assert server and server.socket
        server.socket.listen(MAX_ASSOCIATIONS)
        self.port: int = server.socket.getsockname()[1]

    def close(self) -> None:
        self._entity.shutdown()

    def _on_request(self, event: evt.Event) -> None:
        association = event.assoc
        # Only what was proposed: pynetdicom copies every supported context for each association.
        proposed = {context.abstract_syntax for context in association.requestor.requested_contexts}
        association.acceptor.supported_contexts = [
            build_context(sop_class, list(TRANSFER_SYNTAXES))
            for sop_class in proposed & _SOP_CLASSES
            if sop_class
        ]
        if not self._is_known(event):
            permanently, by_service_user, calling_title_unknown = 1, 1, 3
            association.acse.send_reject(permanently, by_service_user, calling_title_unknown)
            _on_rejection(event)
            association.kill()

    def _is_known(self, event: evt.Event) -> bool:
        address = ip_address(event.assoc.requestor.address)
        if not self._senders:
            return address.is_loopback
        title = _titles(event)[0]
        return any(it.ae_title == title and address in it.address for it in self._senders)

    def _on_store(self, event: evt.Event) -> int:
        # pynetdicom carries on after an error in _on_request, so a stranger is checked again.
        if not self._is_known(event):
            return NOT_AUTHORISED
        try:
            self._store(event.encoded_dataset())
        except OSError as error:
            log.error("Cannot store a received object: %s.", error.strerror)
            return OUT_OF_RESOURCES
        return SUCCESS


def _titles(event: evt.Event) -> tuple[str, str]:
    request = event.assoc.requestor.primitive
    assert request is not None
    return request.calling_ae_title.strip(), request.called_ae_title.strip()


def _on_rejection(event: evt.Event) -> None:
    calling, called = _titles(event)
    log.warning("Rejected %r at %s, calling %r.", calling, event.assoc.requestor.address, called)
