"""Other systems, as the site configuration names them."""

import re
import ssl
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    HttpUrl,
    IPvAnyNetwork,
    SecretStr,
    Tag,
    model_validator,
)

from radscore.errors import Refusal
from radscore.runtime.cluster import is_loopback
from radscore.schema import Schema


def _legal_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title := title.strip()):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return title


AETitle = Annotated[str, AfterValidator(_legal_title)]


class Peer(Schema):
    """A DICOM node. AET@HOST:PORT can stand for all of it, or be given as its `address`."""

    ae_title: AETitle
    host: str = Field(min_length=1)
    port: int = Field(ge=1, le=65535)
    tls: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        value = {"address": value} if isinstance(value, str) else value
        if not (isinstance(value, dict) and "address" in value):
            return value
        others = dict(value)
        address = str(others.pop("address")).strip()
        if not (parts := re.fullmatch(r"(.+)@\[?([^@\s\[\]]+)\]?:(\d+)", address)):
            raise ValueError(f"'{address}' is not of the form AET@HOST:PORT")
        return dict(zip(("ae_title", "host", "port"), parts.groups(), strict=True)) | others

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


class Sender(Schema):
    """Who may send: a calling AE title, from an address or a network."""

    ae_title: AETitle
    address: IPvAnyNetwork


class Archive(Peer):
    """The PACS that is asked for missing images."""

    retrieve: Literal["get", "move"] = "get"


class _Receiver(Schema):
    picture: bool = True
    pdf: bool = False


class DicomDestination(Peer, _Receiver):
    pass


class WebDestination(_Receiver):
    """The root of a DICOMweb server."""

    address: HttpUrl
    username: str | None = None
    password: SecretStr = SecretStr("")
    token: SecretStr | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"address": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _keeps_secrets(self) -> Self:
        if self.address.username or self.address.password:
            raise ValueError("give 'username' and 'password' apart from the address")
        host = (self.address.host or "").strip("[]")
        in_clear = self.address.scheme == "http" and not is_loopback(host)
        if in_clear and (self.username or self.token):
            raise ValueError("a password or token needs an https:// address")
        return self

    def __str__(self) -> str:
        return str(self.address).rstrip("/")


def _kind(value: Any) -> str:
    address = value.get("address", "") if isinstance(value, dict) else value
    return "dicomweb" if "://" in str(address) else "dicom"


Destination = Annotated[
    Annotated[DicomDestination, Tag("dicom")] | Annotated[WebDestination, Tag("dicomweb")],
    Discriminator(_kind),
]


class Tls(Schema):
    """This service's certificate, and the authorities whose certificates it accepts."""

    certificate: Path
    key: Path
    trusted: Path
    # Whether the DICOM port speaks TLS. Senders then need a trusted certificate.
    listen: bool = True

    def context(self, purpose: ssl.Purpose) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(purpose, cafile=self.trusted)
            # The empty password makes an encrypted key an error, where OpenSSL would prompt.
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise Refusal(
                f"Cannot use the TLS files {self.certificate}, {self.key} and {self.trusted}: "
                f"{error.strerror}. Each must be readable PEM, and the key not encrypted."
            ) from None
        context.verify_mode = ssl.CERT_REQUIRED
        return context
