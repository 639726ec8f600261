"""The site configuration."""

import re
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import Field, IPvAnyAddress, IPvAnyNetwork, StringConstraints, model_validator

from radscore.dicom.sequences import SequenceRules
from radscore.runtime.executor import JOB_TIMEOUT_SECONDS, default_workers
from radscore.schema import Schema, read_yaml

DEFAULT_DESTINATION = "pacs"
_PATHS = ("model", "data_dir")

AETitle = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[ -\[\]-~]{1,16}$")]


class Peer(Schema):
    """A DICOM node, which can be written as AET@HOST:PORT."""

    ae_title: AETitle
    host: str = Field(min_length=1)
    port: int = Field(ge=1, le=65535)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not (parts := re.fullmatch(r"(.+)@\[?([^@\s\[\]]+)\]?:(\d+)", value.strip())):
            raise ValueError(f"'{value}' is not of the form AET@HOST:PORT")
        return dict(zip(("ae_title", "host", "port"), parts.groups(), strict=True))

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


class Sender(Schema):
    """Who may send: a calling AE title, from an address or a network."""

    ae_title: AETitle
    address: IPvAnyNetwork


class SiteConfig(Schema):
    model: Path | None = None
    data_dir: Path = Field(default_factory=lambda: user_data_path("radscore"))
    ae_title: AETitle = "RADSCORE"
    listen: IPvAnyAddress = ip_address("127.0.0.1")
    # 0 takes any free port.
    port: int = Field(11112, ge=0, le=65535)
    senders: tuple[Sender, ...] = ()
    # Undelivered reports wait under the name, so an address can be corrected without losing them.
    destinations: dict[str, Peer] = {}
    quiet_seconds: float = Field(3.0, ge=0)
    wait_seconds: float = Field(600.0, ge=0)
    job_seconds: float = Field(JOB_TIMEOUT_SECONDS, gt=0)
    workers: int = Field(default_factory=default_workers, ge=1, le=256)
    sequences: SequenceRules | None = None

    @classmethod
    def load(cls, file: Path | None, **options: object) -> Self:
        """Options that were given win over the file, whose paths are relative to itself."""
        settings = (read_yaml(file) or {}) if file else {}
        if isinstance(settings, dict):
            for key in _PATHS:
                if file and isinstance(settings.get(key), str):
                    settings[key] = file.parent / Path(settings[key]).expanduser()
            settings |= {key: value for key, value in options.items() if value is not None}
        return cls.from_data(settings, file or "The options")

    @model_validator(mode="after")
    def _closed_to_strangers(self) -> Self:
        if not self.listen.is_loopback and not self.senders:
            raise ValueError("to listen beyond this machine, list who may send under 'senders'")
        return self
