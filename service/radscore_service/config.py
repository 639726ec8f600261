"""The site configuration."""

import os
from ipaddress import ip_address
from itertools import product
from pathlib import Path
from typing import Any, Self

from platformdirs import user_data_path
from pydantic import Field, IPvAnyAddress, IPvAnyNetwork, field_validator, model_validator

from radscore.dicom.rules import SequenceRules
from radscore.report.sr_classes import SrClass
from radscore.runtime.cluster import Cluster
from radscore.runtime.cores import usable_cores
from radscore.runtime.workers import JOB_TIMEOUT_SECONDS
from radscore.schema import Schema, read_yaml
from radscore_service.peers.address import AETitle, Archive, Destination, Sender, Tls
from radscore_service.routing import Route

DEFAULT_DESTINATION = "pacs"
WEB_PORT = 8104
# In the data folder, the path of the file that the service was started with.
CONFIG_NOTE = "configuration"
_PATHS = (
    ("model",),
    ("data_dir",),
    ("sequences",),
    ("clinical", "folder"),
    *product(("tls", "cluster"), ("certificate", "key", "trusted")),
)


class Web(Schema):
    """Where the console, the REST API, the health check and the metrics are served."""

    listen: IPvAnyAddress = ip_address("127.0.0.1")
    # With none, WEB_PORT or, if that is taken, any free port.
    port: int | None = Field(None, ge=0, le=65535)
    # With the certificate and key under 'tls'.
    https: bool = False
    # The addresses of a reverse proxy that provides HTTPS.
    proxy: tuple[IPvAnyNetwork, ...] = ()


class ClinicalSettings(Schema):
    # Tables that are saved here are imported.
    folder: Path | None = None
    # How long a first report waits for missing values before it goes out as imaging only.
    wait_seconds: float = Field(300.0, ge=0)


class SiteConfig(Schema):
    # A bundle that is made live, and that every study is routed to.
    model: Path | None = None
    data_dir: Path = Field(default_factory=lambda: user_data_path("radscore"))
    ae_title: AETitle = "RADSCORE"
    listen: IPvAnyAddress = ip_address("127.0.0.1")
    # 0 takes any free port.
    port: int = Field(11112, ge=0, le=65535)
    senders: tuple[Sender, ...] = ()
    tls: Tls | None = None
    routes: tuple[Route, ...] = ()
    # Undelivered reports wait under the name, so an address can be corrected without losing them.
    destinations: dict[str, Destination] = {}
    sr_class: SrClass = "comprehensive"
    archive: Archive | None = None
    clinical: ClinicalSettings = ClinicalSettings()
    sequences: SequenceRules | None = None
    web: Web = Web()
    quiet_seconds: float = Field(3.0, ge=0)
    wait_seconds: float = Field(120.0, ge=0)
    retention_days: float = Field(90.0, gt=0)
    reserve_gb: float = Field(1.0, ge=0)
    workers: int = Field(default_factory=usable_cores, ge=1, le=256)
    job_seconds: float = Field(JOB_TIMEOUT_SECONDS, gt=0)
    job_memory_gb: float | None = Field(None, gt=0)
    cluster: Cluster | None = None

    @classmethod
    def load(cls, file: Path | None, **options: object) -> Self:
        """Options that were given win over the file, whose paths are relative to itself."""
        settings = (read_yaml(file) or {}) if file else {}
        if isinstance(settings, dict):
            # A heading whose lines are all commented out.
            settings = {key: value for key, value in settings.items() if value is not None}
            if file:
                _anchor_paths(settings, file.parent.absolute())
            settings |= {key: value for key, value in options.items() if value is not None}
        return cls.from_data(settings, file or "The options")

    @field_validator("sequences", mode="before")
    @classmethod
    def _read_rules(cls, value: object) -> object:
        """A file of their own lets training use the very same rules."""
        return SequenceRules.from_yaml(value) if isinstance(value, Path) else value

    @model_validator(mode="after")
    def _safe_and_consistent(self) -> Self:
        if not self.listen.is_loopback and not self.senders:
            raise ValueError("to listen beyond this machine, list who may send under 'senders'")
        if not (self.web.listen.is_loopback or self.web.https or self.web.proxy):
            raise ValueError("to serve the console beyond this machine, set web.https or web.proxy")
        peers = [*self.destinations.values(), self.archive, *(r.contour_with for r in self.routes)]
        if not self.tls and (self.web.https or any(getattr(it, "tls", False) for it in peers)):
            raise ValueError("TLS needs 'certificate', 'key' and 'trusted' under 'tls'")
        for route in self.routes:
            if unknown := set(route.destinations) - set(self.destinations):
                raise ValueError(f"a route names '{min(unknown)}', which is not in 'destinations'")
        return self


def _anchor_paths(settings: dict[str, Any], folder: Path) -> None:
    for *sections, key in _PATHS:
        section = settings.get(sections[0]) if sections else settings
        if isinstance(section, dict) and isinstance(section.get(key), str):
            # Path's own would raise for an unknown user.
            section[key] = folder / os.path.expanduser(section[key])  # noqa: PTH111
