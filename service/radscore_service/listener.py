"""Accepts associations for C-ECHO and C-STORE, from those who may send."""

import io
import logging
import socket
import socketserver
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any

from pynetdicom import build_context, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.service_class import ServiceClass, StorageServiceClass, VerificationServiceClass
from pynetdicom.sop_class import uid_to_service_class
from pynetdicom.transport import AddressInformation

from radscore.errors import Refusal
from radscore_service.network import TRANSFER_SYNTAXES, Wire, application_entity
from radscore_service.receiving import USED_CLASSES, Draft, NoMessages, Receiver
from radscore_service.spool import Spool

if TYPE_CHECKING:
    from radscore_service.peers.address import Sender

log = logging.getLogger(__name__)

MAX_ASSOCIATIONS = 64
# Connections that have not yet said who they are.
MAX_NEWCOMERS = 128
# When every slot is taken, an association that has been silent for this long gives up its own.
IDLE_SECONDS = 10.0

# Result, source and reason: PS3.8, section 9.3.4.
_UNKNOWN_CALLER, _UNKNOWN_CALLED, _FULL = (1, 1, 3), (1, 1, 7), (2, 3, 2)
_REASONS = {
    _UNKNOWN_CALLER: "it is not among the senders",
    _UNKNOWN_CALLED: "that is not one of our AE titles",
    _FULL: "all association slots are in use",
}


@dataclass(eq=False)
class _Connection:
    socket: socket.socket
    # Set once it has an association.
    wire: Wire | None = None

    def hang_up(self) -> None:
        # Below TLS, whose state belongs to the thread that reads.
        with suppress(OSError):
            socket.socket.shutdown(self.socket, socket.SHUT_RDWR)


class Listener:
    """Acknowledges each object once `store` has it as a DICOM file.

    A spool takes objects piece by piece. A function gets each one whole, as bytes.
    With no `senders`, anyone on this machine may send, and nobody else.
    """

    def __init__(
        self,
        ae_title: str,
        address: tuple[str, int],
        store: Spool | Callable[[bytes], object],
        senders: Sequence["Sender"] = (),
        *,
        other_titles: Iterable[str] = (),
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.rejections = 0
        self._begin: Callable[[], Draft] = (
            store.begin if isinstance(store, Spool) else lambda: _InMemory(store)
        )
        self._senders = senders
        self._titles = {title.strip() for title in (ae_title, *other_titles)}
        self._tls = tls
        self._entity = application_entity(ae_title)
        self._lock = threading.Lock()
        # Oldest first.
        self._connections: list[_Connection] = []
        try:
            self._server = _Server(address, self._welcome)
        except OSError as error:
            raise Refusal(
                f"Cannot listen on {address[0]}:{address[1]}: {error.strerror}."
            ) from None
        self.port: int = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def close(self) -> None:
        """Senders still have whatever was not acknowledged."""
        self._server.shutdown()
        self._server.server_close()
        while connections := list(self._connections):
            for connection in connections:
                connection.hang_up()
            time.sleep(0.01)

    def _welcome(self, plain: socket.socket, peer: Any) -> None:
        """Runs in the thread that accepts connections, so it must never wait for a peer."""
        if self._tls:
            plain = self._tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
        connection = _Connection(plain)
        with self._lock:
            self._connections.append(connection)
            newcomers = [it for it in self._connections if not it.wire]
        for oldest in newcomers[:-MAX_NEWCOMERS]:
            oldest.hang_up()
        threading.Thread(target=self._serve, args=[connection, peer], daemon=True).start()

    def _serve(self, connection: _Connection, peer: Any) -> None:
        try:
            with connection.socket as plain:
                plain.settimeout(self._entity.acse_timeout)
                if isinstance(plain, ssl.SSLSocket):
                    plain.do_handshake()
                self._associate(connection, peer)
        except ssl.SSLError as error:
            # A probe of the port says nothing at all.
            if not isinstance(error, ssl.SSLEOFError):
                self._count_rejection("Rejected %s: TLS failed (%s).", peer[0], error.reason)
        except OSError as error:
            log.debug("The connection from %s ended: %s.", peer[0], error)
        finally:
            with self._lock:
                self._connections.remove(connection)

    def _associate(self, connection: _Connection, peer: Any) -> None:
        association = Association(self._entity, "acceptor")
        association.dul = receiver = Receiver(association, self._begin)
        association.dimse = NoMessages(association)
        association.set_socket(wire := Wire(association, client_socket=connection.socket))
        wire.tune()
        association.requestor.address_info = AddressInformation.from_tuple(peer)
        ours = association.acceptor
        ours.address_info = AddressInformation.from_tuple(connection.socket.getsockname())
        ours.maximum_length = self._entity.maximum_pdu_size
        ours.implementation_class_uid = self._entity.implementation_class_uid
        ours.implementation_version_name = self._entity.implementation_version_name
        association.bind(evt.EVT_REQUESTED, self._on_request, [connection, peer[0]])
        association.bind(evt.EVT_ACCEPTED, _log_rejected_contexts)
        # Otherwise a connection that closes without a word holds its thread until the time-out.
        nothing: Any = None
        association.bind(evt.EVT_CONN_CLOSE, lambda _: association.dul.to_user_queue.put(nothing))
        # A peer that stalls within its first PDU would stop pynetdicom's timer.
        connection.socket.settimeout(self._entity.acse_timeout)
        try:
            association.run_reactor()
        finally:
            connection.hang_up()
            association.dul.kill_dul()
            association.dul.join()
            receiver.abandon()

    def _on_request(self, event: evt.Event, connection: _Connection, address: str) -> None:
        """pynetdicom carries on after an error here, but then with no context to send on."""
        association = event.assoc
        request = association.requestor.primitive
        assert request is not None
        calling, called = request.calling_ae_title.strip(), request.called_ae_title.strip()
        if not self._is_known(calling, address):
            rejection = _UNKNOWN_CALLER
        elif called not in self._titles:
            rejection = _UNKNOWN_CALLED
        elif not self._take_slot(connection, association.dul.socket):
            rejection = _FULL
        else:
            connection.socket.settimeout(self._entity.network_timeout)
            association.acceptor.ae_title = called
            proposed = association.requestor.requested_contexts
            association.acceptor.supported_contexts = _contexts_for(proposed)
            return
        self._count_rejection(
            "Rejected %r at %s, calling %r: %s.", calling, address, called, _REASONS[rejection]
        )
        association.acse.send_reject(*rejection)
        association.kill()

    def _is_known(self, title: str, host: str) -> bool:
        address = ip_address(host)
        # A listener on "::" sees IPv4 peers in this form.
        address = getattr(address, "ipv4_mapped", None) or address
        if not self._senders:
            return address.is_loopback
        return any(it.ae_title == title and address in it.address for it in self._senders)

    def _take_slot(self, connection: _Connection, wire: Any) -> bool:
        with self._lock:
            heard_at = {it: it.wire.heard_at for it in self._connections if it.wire}
            if len(heard_at) >= MAX_ASSOCIATIONS:
                quietest = min(heard_at, key=heard_at.__getitem__)
                if time.monotonic() - heard_at[quietest] < IDLE_SECONDS:
                    return False
                quietest.hang_up()
                quietest.wire = None
            connection.wire = wire
            return True

    def _count_rejection(self, message: str, *details: object) -> None:
        with self._lock:
            self.rejections += 1
        log.warning(message, *details)


class _Server(socketserver.TCPServer):
    allow_reuse_address = True
    request_queue_size = MAX_NEWCOMERS

    def __init__(
        self, address: tuple[str, int], welcome: Callable[[socket.socket, Any], None]
    ) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self._welcome = welcome
        super().__init__(address, socketserver.BaseRequestHandler)

    def process_request(self, request: Any, client_address: Any) -> None:
        # The peer may be gone already.
        with suppress(OSError):
            self._welcome(request, client_address)


class _InMemory(io.BytesIO):
    def __init__(self, store: Callable[[bytes], object]) -> None:
        self._store = store

    def keep(self) -> None:
        self._store(self.getvalue())

    def discard(self) -> None:
        self.close()


def _contexts_for(proposed: Sequence[PresentationContext]) -> list[PresentationContext]:
    """Our order decides, so a lossy syntax is taken only where a context offers nothing else."""
    offers: dict[str, list[str]] = {}
    for context in proposed:
        if context.abstract_syntax and _is_served(context.abstract_syntax):
            offers.setdefault(context.abstract_syntax, []).extend(context.transfer_syntax)
    contexts = []
    for sop_class, offered in offers.items():
        syntaxes = [it for it in TRANSFER_SYNTAXES if it in offered]
        # A sender that can choose must not choose what we cannot decode, if we need the object.
        if not syntaxes or sop_class not in USED_CLASSES:
            syntaxes += [it for it in offered if it not in TRANSFER_SYNTAXES]
        if syntaxes:
            contexts.append(build_context(sop_class, list(syntaxes)))
    return contexts


def _is_served(sop_class: str) -> bool:
    """A class that pynetdicom does not know is private, retired or new, and taken for storage."""
    service = uid_to_service_class(sop_class)
    known = StorageServiceClass, VerificationServiceClass
    return service is ServiceClass or issubclass(service, known)


def _log_rejected_contexts(event: evt.Event) -> None:
    if rejected := event.assoc.rejected_contexts:
        described = {
            f"{it.abstract_syntax and it.abstract_syntax.name!r} ({it.status.lower()})"
            for it in rejected
        }
        sender = event.assoc.requestor.ae_title
        log.warning("Rejected contexts of %r: %s.", sender, ", ".join(sorted(described)))
