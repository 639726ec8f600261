"""What every DICOM association of the service shares, whichever side opened it."""

import select
import socket
import ssl
import struct
import time
from typing import Any

from pydicom import uid
from pynetdicom import (
    AE,
    PYNETDICOM_IMPLEMENTATION_UID,
    PYNETDICOM_IMPLEMENTATION_VERSION,
    _config,
    evt,
)
from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket

from radscore.dicom.pixels import (
    DEFLATED_FRAMES,
    ENCAPSULATED_UNCOMPRESSED,
    JPEG_XL,
    JPEG_XL_LOSSLESS,
)

MAX_PDU_BYTES = 1 << 20
# Some senders leave the headers out of their count.
_MAX_READ_BYTES = MAX_PDU_BYTES + 64
_PDUS_AHEAD = 8
GREETING_SECONDS = 30.0
SILENCE_SECONDS = 120.0

# pynetdicom otherwise formats a log line, with UIDs in it, for every message.
_config.LOG_HANDLER_LEVEL = "none"
# Its own rule, less a second parse of each of the hundreds of UIDs that a sender may propose.
_config.VALIDATORS["UI"] = lambda value: (0 < len(value) <= 64, "must have 1 to 64 characters")

# All that core decodes, the most welcome first: explicit, compressed without loss, implicit, lossy.
TRANSFER_SYNTAXES: list[str] = [
    uid.ExplicitVRLittleEndian,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    JPEG_XL_LOSSLESS,
    uid.RLELossless,
    DEFLATED_FRAMES,
    ENCAPSULATED_UNCOMPRESSED,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.JPEG2000,
    uid.HTJ2K,
    JPEG_XL,
    uid.JPEGLSNearLossless,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
]


class Wire(AssociationSocket):
    """Reads in large pieces, never more than a PDU may hold, and never waits for ever."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._buffer = self._unread = memoryview(bytearray())
        self.heard_at = time.monotonic()

    @property
    def ready(self) -> bool:
        return self.readable_within(0)

    def readable_within(self, seconds: float) -> bool:
        if (plain := self.socket) is None or not self._is_connected:
            return False
        if self._unread or plain.fileno() < 0:
            return True
        if isinstance(plain, ssl.SSLSocket) and plain.pending():
            return True
        # Unlike select, poll still works when a process has over 1,024 files open.
        watcher = select.poll()
        watcher.register(plain, select.POLLIN)
        return bool(watcher.poll(seconds * 1000))

    def recv(self, nr_bytes: int) -> bytearray:
        return bytearray(self.take(nr_bytes))

    def take(self, count: int) -> memoryview:
        wanted = self.peek(count)
        self._unread = self._unread[count:]
        return wanted

    def peek(self, count: int) -> memoryview:
        """Short only if the peer has closed. It is valid until the next read."""
        if count > _MAX_READ_BYTES:
            raise OSError("The peer sent a longer PDU than it may.")
        if (held := len(self._unread)) < count:
            if len(self._buffer) < count:
                self._buffer = memoryview(bytearray(min(_PDUS_AHEAD * count, _MAX_READ_BYTES)))
            self._buffer[:held] = self._unread
            self._unread = self._buffer[:held]
        while held < count and (plain := self.socket):
            if hasattr(socket, "TCP_QUICKACK"):
                # A peer that uses Nagle's algorithm would wait 40 ms for a delayed acknowledgement.
                plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if not (added := plain.recv_into(self._buffer[held:])):
                break
            held += added
            self._unread = self._buffer[:held]
            self.heard_at = time.monotonic()
        return self._unread[:count]

    def tune(self) -> None:
        if self.socket:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # pynetdicom's own timers stand still while a peer stalls in the middle of a PDU.
            self.socket.settimeout(self.assoc.network_timeout)


class _Entity(AE):
    def _create_socket(self, assoc: Association, address: Any, tls_args: Any) -> AssociationSocket:
        wire = Wire(assoc, address=address)
        wire.tls_args = tls_args
        return wire


def application_entity(ae_title: str) -> AE:
    entity = _Entity(ae_title)
    entity.maximum_pdu_size = MAX_PDU_BYTES
    entity.connection_timeout = 10
    entity.acse_timeout = GREETING_SECONDS
    entity.dimse_timeout = 60
    entity.network_timeout = SILENCE_SECONDS
    return entity


def _tune(event: evt.Event) -> None:
    if isinstance(wire := event.assoc.dul.socket, Wire):
        wire.tune()


# For `associate`. Nagle's algorithm would hold each small message back for up to 40 ms.
NO_DELAY = (evt.EVT_CONN_OPEN, _tune)


def file_bytes(event: evt.Event) -> bytes:
    """The DICOM file for a C-STORE request on an association of ours, as during a C-GET."""
    request = event.request
    header = file_header(
        event.assoc,
        str(request.AffectedSOPClassUID).encode(),
        str(getattr(request, "AffectedSOPInstanceUID", "")).encode(),
        event.context.transfer_syntax,
    )
    return header + event.encoded_dataset(include_meta=False)


def file_header(
    association: Association, sop_class: bytes, sop_instance: bytes, syntax: str
) -> bytes:
    """The preamble and file meta. pydicom would take longer over them than receiving takes."""
    sender, receiver = association.requestor, association.acceptor
    if association.is_requestor:
        sender, receiver = receiver, sender
    elements = b"".join(
        _meta_element(number, vr, value)
        for number, vr, value in (
            (0x02, b"UI", sop_class),
            (0x03, b"UI", sop_instance),
            (0x10, b"UI", syntax.encode()),
            (0x12, b"UI", PYNETDICOM_IMPLEMENTATION_UID.encode()),
            (0x13, b"SH", PYNETDICOM_IMPLEMENTATION_VERSION.encode()),
            (0x17, b"AE", sender.ae_title.strip().encode()),
            (0x18, b"AE", receiver.ae_title.strip().encode()),
        )
    )
    meta = struct.pack("<HH2sxxI2s", 2, 1, b"OB", 2, b"\0\1") + elements
    return bytes(128) + b"DICM" + _meta_element(0, b"UL", struct.pack("<I", len(meta))) + meta


def _meta_element(number: int, vr: bytes, value: bytes) -> bytes:
    value += (b"\0" if vr == b"UI" else b" ") * (len(value) % 2)
    return struct.pack("<HH2sH", 2, number, vr, len(value)) + value
