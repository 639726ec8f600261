"""Answers the requests on an accepted association, passing each object on as it arrives.

pynetdicom would copy each PDU many times, collect a whole object in memory, and hand it between two
threads that poll. It keeps everything but P-DATA: negotiation, release, abort and the timers.
"""

import io
import logging
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Protocol

from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dsutils import decode
from pynetdicom.dul import DULServiceProvider

from radscore.dicom.segments import MASK_CLASSES
from radscore.dicom.study import IMAGE_CLASSES
from radscore_service.network import Wire, file_header

log = logging.getLogger(__name__)

USED_CLASSES = frozenset((*IMAGE_CLASSES, *MASK_CLASSES))
MAX_OBJECT_BYTES = 2 * 2**30
MAX_COMMAND_BYTES = 2**14
NAP_SECONDS = 0.1

SUCCESS = 0x0000
PROCESSING_FAILURE = 0x0110
UNKNOWN_OPERATION = 0x0211
OUT_OF_RESOURCES = 0xA700
CANNOT_UNDERSTAND = 0xC000

# The numbers of a command's elements, and some of their values: PS3.7, annex E.
_CLASS, _FIELD, _ID, _ANSWERED_ID = 0x0002, 0x0100, 0x0110, 0x0120
_DATA_SET_TYPE, _STATUS, _COMMENT, _INSTANCE = 0x0800, 0x0900, 0x0902, 0x1000
_STORE, _ECHO, _RESPONSE, _NO_DATA_SET = 0x0001, 0x0030, 0x8000, 0x0101
# The bits of a fragment's first byte.
_IS_COMMAND, _IS_LAST = 1, 2
# A PDU's type and length, and a fragment's length, context and first byte: PS3.8, section 9.3.5.
_PDU, _FRAGMENT = struct.Struct(">BxI"), struct.Struct(">IBB")
_P_DATA = 4
# Of the upper layer's state machine: PS3.8, section 9.2.
_AWAITING_REQUEST, _ESTABLISHED, _CLOSED, _INVALID_PDU = "Sta2", "Sta6", "Evt17", "Evt19"


class Draft(Protocol):
    """An object on its way in."""

    def write(self, piece: bytes | memoryview, /) -> object: ...
    def keep(self) -> None: ...
    def discard(self) -> None: ...


class NoMessages(DIMSEServiceProvider):
    def get_msg(self, block: bool = False) -> tuple[None, None]:
        """Leaves the association's thread nothing to do but wait for a release or an abort."""
        news = self.dul.to_user_queue
        with news.not_empty:
            news.not_empty.wait_for(lambda: news.queue, NAP_SECONDS)
        return None, None


class Receiver(DULServiceProvider):
    socket: Wire

    def __init__(self, association: Association, begin: Callable[[], Draft]) -> None:
        super().__init__(association)
        self.artim_timer, self._idle_timer = (
            association.dul.artim_timer,
            association.dul._idle_timer,
        )
        self._begin = begin
        self._command = bytearray()
        self._request: _Request | None = None

    def abandon(self) -> None:
        if self._request:
            self._request.drop(PROCESSING_FAILURE, "")

    def _is_transport_event(self) -> bool:
        """Sleeps until the peer speaks, whenever nothing else can happen first."""
        state = self.state_machine.current_state
        if state not in (_AWAITING_REQUEST, _ESTABLISHED):
            return super()._is_transport_event()
        while self.event_queue.empty() and self.to_provider_queue.empty():
            if not self.socket.readable_within(NAP_SECONDS):
                break
            try:
                if state != _ESTABLISHED or self.socket.peek(1) != bytes([_P_DATA]):
                    return super()._is_transport_event()
                _, length = _PDU.unpack(self._read(_PDU.size))
                self._take_pdu(self._read(length))
            except OSError:
                self.event_queue.put(_CLOSED)
            self._idle_timer.restart()
        return False

    def _read(self, count: int) -> memoryview:
        if len(content := self.socket.take(count)) < count:
            raise ConnectionError("closed within a PDU")
        return content

    def _take_pdu(self, rest: memoryview) -> None:
        try:
            while rest:
                length, context_id, kind = _FRAGMENT.unpack_from(rest)
                if not _FRAGMENT.size <= (end := length + 4) <= len(rest):
                    raise ValueError("a fragment that does not fit its PDU")
                self._take(context_id, kind, rest[_FRAGMENT.size : end])
                rest = rest[end:]
        except Exception:  # noqa: BLE001 - pydicom raises many kinds, which quote what they read
            log.warning(
                "Aborted %r, which sent a malformed message.", self.assoc.requestor.ae_title
            )
            self.abandon()
            self.event_queue.put(_INVALID_PDU)

    def _take(self, context_id: int, kind: int, piece: memoryview) -> None:
        if kind & _IS_COMMAND:
            self._command += piece
            if self._request or len(self._command) > MAX_COMMAND_BYTES:
                raise ValueError("a command out of turn, or too long")
            if not kind & _IS_LAST:
                return
            self._request = _Request(self.assoc, context_id, bytes(self._command), self._begin)
            self._command.clear()
            if self._request.has_data_set:
                return
        elif self._request and self._request.context_id == context_id:
            self._request.write(piece)
            if not kind & _IS_LAST:
                return
        else:
            raise ValueError("data without its command")
        response, self._request = self._request.finish(), None
        self.socket.send(b"".join(self._pdus(context_id, response)))

    def _pdus(self, context_id: int, command: bytes) -> Iterator[bytes]:
        longest = self.assoc.requestor.maximum_length
        room = max(longest - _FRAGMENT.size, 1) if longest else len(command)
        for at in range(0, len(command), room):
            part = command[at : at + room]
            kind = _IS_COMMAND | _IS_LAST * (at + room >= len(command))
            fragment = _FRAGMENT.pack(len(part) + 2, context_id, kind) + part
            yield _PDU.pack(_P_DATA, len(fragment)) + fragment


class _Request:
    """After a failure the rest of the object is read and dropped, so the next one can follow."""

    def __init__(
        self, association: Association, context_id: int, command: bytes, begin: Callable[[], Draft]
    ) -> None:
        self.context_id = context_id
        self._sender = association.requestor.ae_title
        elements: Any = decode(io.BytesIO(command), True, True).elements()
        values = {int(it.tag): it.value or b"" for it in elements}
        (self._operation,), (self._id,), (data_set_type,) = (
            struct.unpack("<H", values[it]) for it in (_FIELD, _ID, _DATA_SET_TYPE)
        )
        self.has_data_set = data_set_type != _NO_DATA_SET
        self._uids = {it: values.get(it, b"") for it in (_CLASS, _INSTANCE)}
        self._draft: Draft | None = None
        self._size = 0
        self._status, self._comment = SUCCESS, ""

        syntax = association._accepted_cx[context_id].transfer_syntax[0]
        if self._operation == _STORE and self.has_data_set:
            header = file_header(association, self._uids[_CLASS], self._uids[_INSTANCE], syntax)

            def start() -> None:
                self._draft = begin()
                self._draft.write(header)

            self._attempt(start)
        elif self._operation != _ECHO:
            self._status = CANNOT_UNDERSTAND if self._operation == _STORE else UNKNOWN_OPERATION

    def write(self, piece: memoryview) -> None:
        if not self._draft:
            return
        self._size += len(piece)
        if self._size <= MAX_OBJECT_BYTES:
            self._attempt(self._draft.write, piece)
        elif self._uids[_CLASS].rstrip(b"\0 ").decode("latin-1") in USED_CLASSES:
            log.error("Refused an object of over %d bytes from %r.", MAX_OBJECT_BYTES, self._sender)
            self.drop(CANNOT_UNDERSTAND, f"Over the limit of {MAX_OBJECT_BYTES} bytes")
        else:
            self.drop(SUCCESS, "")

    def finish(self) -> bytes:
        """Gives the response, once the object is safe."""
        if self._draft:
            self._attempt(self._draft.keep)
        values = {
            _CLASS: self._uids[_CLASS],
            _FIELD: struct.pack("<H", self._operation | _RESPONSE),
            _ANSWERED_ID: struct.pack("<H", self._id),
            _DATA_SET_TYPE: struct.pack("<H", _NO_DATA_SET),
            _STATUS: struct.pack("<H", self._status),
            _COMMENT: (self._comment + " " * (len(self._comment) % 2)).encode(),
            _INSTANCE: self._uids[_INSTANCE],
        }
        elements = b"".join(_element(number, value) for number, value in values.items() if value)
        return _element(0, struct.pack("<I", len(elements))) + elements

    def drop(self, status: int, comment: str) -> None:
        self._status, self._comment = status, comment
        draft, self._draft = self._draft, None
        if draft:
            with suppress(OSError):
                draft.discard()

    def _attempt(self, step: Callable[..., object], *arguments: object) -> None:
        try:
            step(*arguments)
        except OSError as error:
            log.error("Cannot store an object from %r: %s.", self._sender, error.strerror)
            self.drop(OUT_OF_RESOURCES, "Cannot store it now")
        except Exception as error:  # noqa: BLE001 - one object must never end an association
            log.error("Storing an object from %r raised %s.", self._sender, type(error).__name__)
            self.drop(PROCESSING_FAILURE, "Internal error")


def _element(number: int, value: bytes) -> bytes:
    value += b"\0" * (len(value) % 2)
    return struct.pack("<HHI", 0, number, len(value)) + value
