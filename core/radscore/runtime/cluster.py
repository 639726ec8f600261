"""Where a Dask cluster is. This needs no Dask itself."""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import model_validator

from radscore.errors import Refusal
from radscore.schema import Schema

SETTING = "RADSCORE_CLUSTER"
_FILES = ("certificate", "key", "trusted")


class ClusterUnavailable(Refusal):
    """The cluster did not run the job. This says nothing about the job, which can be sent again."""


class Cluster(Schema):
    # The scheduler, as tls://HOST:PORT.
    address: str
    # Our own certificate and its key, and the authority that signed the scheduler's.
    certificate: Path | None = None
    key: Path | None = None
    trusted: Path | None = None

    @classmethod
    def of_user(cls) -> Self | None:
        """The cluster in the YAML file that the environment names, if it names one."""
        if not (name := os.environ.get(SETTING)):
            return None
        file = Path(name).expanduser()
        return cls.from_yaml(file).relative_to(file.parent)

    def relative_to(self, folder: Path) -> Self:
        paths = {name: path for name in _FILES if (path := getattr(self, name))}
        return self.model_copy(
            update={name: folder / it.expanduser() for name, it in paths.items()}
        )

    @model_validator(mode="after")
    def _encrypted_beyond_loopback(self) -> Self:
        url = urlsplit(self.address)
        if url.scheme not in ("tls", "tcp") or not url.hostname or not url.port:
            raise ValueError(f"'{self.address}' is not of the form tls://HOST:PORT")
        given = [getattr(self, name) for name in _FILES]
        if url.scheme == "tls" and not all(given):
            raise ValueError("a tls:// address needs 'certificate', 'key' and 'trusted'")
        if url.scheme == "tcp" and (any(given) or not is_loopback(url.hostname)):
            raise ValueError("use a tls:// address: tcp:// is unencrypted, for this machine only")
        return self


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
