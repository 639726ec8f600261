"""Tries the layers below DICOM. An association that fails does not say at which one it did."""

import socket
import ssl
from contextlib import suppress

from radscore_service.peers.address import Peer, Tls

CONNECT_SECONDS = 5
# In TLS 1.3, a server refuses a client's certificate only after the handshake.
REFUSAL_SECONDS = 0.5


def problem_with_connection(node: Peer, tls: Tls | None) -> str | None:
    try:
        with socket.create_connection((node.host, node.port), CONNECT_SECONDS) as plain:
            return _problem_with_tls(plain, node, tls) if node.tls and tls else None
    except ConnectionRefusedError:
        return f"{node} refuses connections. Is it running, and on that port?"
    except (OSError, UnicodeError) as error:
        return f"{node} cannot be reached: {error}. Check the host, and any firewall."


def _problem_with_tls(plain: socket.socket, node: Peer, tls: Tls) -> str | None:
    context = tls.context(ssl.Purpose.SERVER_AUTH)
    try:
        secured = context.wrap_socket(plain, server_hostname=node.host)
    except ssl.SSLCertVerificationError as error:
        return f"The certificate of {node} is not accepted: {error.verify_message.rstrip('.')}."
    except OSError:
        return f"{node} takes connections, but no TLS handshake. Is TLS on for that port?"
    with secured, suppress(TimeoutError):
        secured.settimeout(REFUSAL_SECONDS)
        with suppress(ssl.SSLError, ConnectionError):
            secured.recv(1)
        return f"{node} hangs up after TLS starts. Does it trust {tls.certificate.name}?"
    return None
