"""Settings that every DICOM association of the service shares."""

import socket

from pynetdicom import AE, _config, evt

MAX_PDU_BYTES = 1 << 20

# pynetdicom otherwise formats a log line, with UIDs in it, for every message.
_config.LOG_HANDLER_LEVEL = "none"


def application_entity(ae_title: str) -> AE:
    entity = AE(ae_title)
    entity.maximum_pdu_size = MAX_PDU_BYTES
    entity.connection_timeout = 10
    entity.acse_timeout = 30
    entity.dimse_timeout = 60
    entity.network_timeout = 120
    return entity


def _send_at_once(event: evt.Event) -> None:
    """Nagle's algorithm would hold each small message back for up to 40 ms."""
    if (wrapper := event.assoc.dul.socket) and wrapper.socket:
        wrapper.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


NO_DELAY = (evt.EVT_CONN_OPEN, _send_at_once)
