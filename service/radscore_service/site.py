"""One installation's settings and stores, as the service, its commands and its console use them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from radscore.errors import Refusal
from radscore_service.config import SiteConfig
from radscore_service.disk import make_folder
from radscore_service.ledger.database import FILE_NAME, Ledger
from radscore_service.registry.store import ModelStore
from radscore_service.spool import Spool


class NotFound(Refusal):
    """The ledger has no such study, model or other thing."""


@dataclass(frozen=True)
class Site:
    config: SiteConfig
    ledger: Ledger
    spool: Spool
    bundles: ModelStore


@contextmanager
def open_site(config: SiteConfig, *, create: bool = False) -> Iterator[Site]:
    folder = config.data_dir
    if not (create or (folder / FILE_NAME).is_file()):
        raise Refusal(f"{folder} holds no ledger. Give the service's --config or --data-dir.")
    make_folder(folder)
    with closing(Ledger(folder)) as ledger:
        spool = Spool(folder / "spool", int(config.reserve_gb * 1e9))
        yield Site(config, ledger, spool, ModelStore(folder / "models"))
