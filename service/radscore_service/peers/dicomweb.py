"""Stores objects by DICOMweb's STOW-RS."""

import ssl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from pydicom.dataset import Dataset

from radscore_service.peers.address import Tls, WebDestination
from radscore_service.peers.dimse import PeerFailure, Unreachable

_TIMEOUT = httpx.Timeout(60, connect=10)


@contextmanager
def client_for(server: WebDestination, tls: Tls | None) -> Iterator[httpx.Client]:
    context = tls.context(ssl.Purpose.SERVER_AUTH) if tls else ssl.create_default_context()
    headers = {"Accept": "application/dicom+json"}
    if server.token:
        headers["Authorization"] = f"Bearer {server.token.get_secret_value()}"
    account = (server.username, server.password.get_secret_value()) if server.username else None
    # A proxy that the environment names for downloads must not be handed reports.
    with httpx.Client(
        base_url=str(server),
        headers=headers,
        auth=account,
        verify=context,
        timeout=_TIMEOUT,
        trust_env=False,
    ) as client:
        yield client


def stow(client: httpx.Client, sop_instance_uid: str, content: bytes) -> None:
    boundary = uuid.uuid4().hex
    opening = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n"
    response = _request(
        client,
        "POST",
        content=opening.encode() + content + f"\r\n--{boundary}--\r\n".encode(),
        headers={
            "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}'
        },
    )
    # A log-in page answers 200 too, and 202 may list our object as failed.
    try:
        stored = Dataset.from_json(response.json()).get("ReferencedSOPSequence", [])
    except (ValueError, TypeError, KeyError, AttributeError):
        stored = []
    if all(item.get("ReferencedSOPInstanceUID") != sop_instance_uid for item in stored):
        raise PeerFailure(f"The answer (HTTP {response.status_code}) does not list it as stored.")


def probe(server: WebDestination, tls: Tls | None) -> None:
    """DICOMweb has no echo, so this searches for a study that cannot exist."""
    with client_for(server, tls) as client:
        # A server that only stores does not allow a search.
        _request(client, "GET", also_fine=(405, 501), params={"StudyInstanceUID": "2.25.0"})


def _request(
    client: httpx.Client, method: str, also_fine: tuple[int, ...] = (), **options: Any
) -> httpx.Response:
    try:
        response = client.request(method, "studies", **options)
    except httpx.HTTPError as error:
        raise Unreachable(f"{client.base_url} cannot be reached: {error}.") from None
    if not (response.is_success or response.status_code in also_fine):
        raise PeerFailure(f"It was refused with HTTP status {response.status_code}.")
    return response
