"""A running service with a long ledger.

One phantom study is scored, and its rows are copied with other names, states and scores. The newest
2,000 copies keep their documents and have a shadow's score.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers import PHANTOM_SITE, hospital_in

from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.tokens import create_token
from radscore_service.config import SiteConfig
from radscore_service.registry import versions
from radscore_service.site import open_site
from soak.hospital import Hospital
from support.crowded_ledger import crowd
from support.running_console import running_console
from support.service_cases import MODEL, variant_of_demo

STUDIES = 10_000


@dataclass(frozen=True)
class CrowdedSite:
    live: Hospital
    # An administrator's.
    name: str
    password: str
    token: str


@contextmanager
def crowded_site(folder: Path, studies: int) -> Iterator[CrowdedSite]:
    with running_console(folder) as console:
        versions.install(console.site, "benchmark", variant_of_demo(folder / "2", version="2"))
        versions.shadow(console.site, "benchmark", MODEL, "2")
        console.scored(("scored", "scored"))
        name, password = console.user("administrator")
        token = create_token(console.site, name, name, "benchmark", UserRole.ADMINISTRATOR)
    with open_site(SiteConfig(data_dir=folder / "service")) as site:
        crowd(site, studies - 1)
    with hospital_in(folder, **PHANTOM_SITE, data_dir=str(folder / "service")) as live:
        yield CrowdedSite(live, name, password, token)
