"""A running service with a long ledger.

One phantom study is scored, and its rows are copied with other names, states and scores. The newest
2,000 copies keep their documents and have a shadow's score.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from servers import PHANTOM_SITE, hospital_in
from sqlalchemy import insert, literal, select

from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.tokens import create_token, list_tokens
from radscore_service.config import SiteConfig
from radscore_service.ledger.state import Kind
from radscore_service.ledger.tables import Delivery, Document
from radscore_service.registry import versions
from radscore_service.site import Site, open_site
from soak.hospital import Hospital
from support.crowded_ledger import crowd
from support.running_console import running_console
from support.service_cases import MODEL, variant_of_demo

STUDIES = 10_000
FORMER = "former"


@dataclass(frozen=True)
class CrowdedSite:
    live: Hospital
    # An administrator's.
    name: str
    password: str
    token: str
    stored: Site
    watched: Path

    def new_token(self, user: str) -> int:
        """Gives its number."""
        create_token(self.stored, "benchmark", user, "To revoke", UserRole.READER)
        return max(it.id for it in list_tokens(self.stored))

    def owe_every_report(self) -> None:
        """To a destination that is no longer configured."""
        owed = select(Document.id, literal(FORMER)).filter_by(kind=Kind.SR)
        with self.stored.ledger.begin() as session:
            session.execute(insert(Delivery).from_select(["document_id", "destination"], owed))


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
        (watched := folder / "watched").mkdir()
        settings = PHANTOM_SITE | {"clinical": {"wait_seconds": 0, "folder": str(watched)}}
        with hospital_in(folder, **settings, data_dir=str(folder / "service")) as live:
            yield CrowdedSite(live, name, password, token, site, watched)
