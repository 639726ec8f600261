"""A DICOM sender on a bare socket, for what well-behaved programs never send."""

import socket
import struct

from pydicom import uid

ECHO_CLASS = "1.2.840.10008.1.1"
REQUEST, ACCEPT, REJECT, DATA, ABORT = 1, 2, 3, 4, 7


def pdu(kind, body):
    return struct.pack(">BxI", kind, len(body)) + body


def fragment(flags, content, context_id=1):
    return pdu(DATA, struct.pack(">IBB", len(content) + 2, context_id, flags) + content)


def request(sop_class=uid.CTImageStorage, calling="SCANNER", called="RADSCORE", longest=16384):
    def item(kind, body):
        return struct.pack(">BxH", kind, len(body)) + body

    syntaxes = item(0x30, sop_class.encode()) + item(0x40, uid.ExplicitVRLittleEndian.encode())
    return pdu(
        REQUEST,
        struct.pack(">H2x16s16s32x", 1, called.ljust(16).encode(), calling.ljust(16).encode())
        + item(0x10, b"1.2.840.10008.3.1.1.1")
        + item(0x20, b"\1\0\0\0" + syntaxes)
        + item(0x50, item(0x51, struct.pack(">I", longest)) + item(0x52, b"1.2.3")),
    )


def command(sop_class=uid.CTImageStorage, instance=b"1.2.3.44", operation=1):
    values = {
        0x0002: sop_class.encode() + b"\0" * (len(sop_class) % 2),
        0x0100: struct.pack("<H", operation),
        0x0110: struct.pack("<H", 7),
        0x0700: b"\0\0",
        0x0800: b"\1\0",
        0x1000: instance,
    }
    body = b"".join(struct.pack("<HHI", 0, tag, len(it)) + it for tag, it in values.items())
    return fragment(3, struct.pack("<HHII", 0, 0, 4, len(body)) + body)


class BareSender:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.send = self.socket.sendall
        self._reader = self.socket.makefile("rb")

    def associate(self, **options):
        self.send(request(**options))
        return self.answer()

    def answer(self):
        """The next PDU's type and body; no type once the connection is closed."""
        try:
            kind, length = struct.unpack(">BxI", self._reader.read(6))
        except (struct.error, ConnectionError):
            return None, b""
        return kind, self._reader.read(length)

    def store(self, pieces=(b"content.",), **options):
        self.send(command(**options))
        for piece in pieces:
            self.send(fragment(0, piece))
        self.send(fragment(2, b""))
        return self.status()

    def status(self):
        response, last = b"", False
        while not last:
            kind, body = self.answer()
            assert kind == DATA
            response, last = response + body[6:], body[5] & 2
        return int.from_bytes(response.partition(b"\0\0\0\x09\x02\0\0\0")[2][:2], "little")

    def is_cut_off(self):
        while (kind := self.answer()[0]) == DATA:
            pass
        return kind in (None, ABORT)

    def close(self):
        self._reader.close()
        self.socket.close()
