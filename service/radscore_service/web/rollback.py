"""A rollback that names the version to leave, so that a repeated request goes back only once."""

import threading

from radscore.errors import Refusal
from radscore_service.ledger.state import Role
from radscore_service.registry.versions import find_version, roll_back
from radscore_service.site import Site

_one_at_a_time = threading.Lock()


def roll_back_from(site: Site, who: str, name: str, version: str) -> None:
    with _one_at_a_time:
        with site.ledger.read() as session:
            if find_version(session, name, version).role != Role.LIVE:
                raise Refusal(f"{name} {version} is not live, so nothing was rolled back.")
        roll_back(site, who, name)
