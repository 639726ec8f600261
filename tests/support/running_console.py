"""The service with its console, and clients that are logged in to it."""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

import httpx

from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.tokens import create_token
from radscore_service.accounts.users import add_user
from radscore_service.clinical.keys import StudyKey
from radscore_service.studies.actions import give_values
from radscore_service.web.server import serving
from support.running_service import RunningService, eventually, running_service
from support.service_cases import DEMO_MODEL, new_study

_numbers = count(1)
# Making one takes longer than most requests do.
_CONTEXT = httpx.create_ssl_context()


class Browser(httpx.Client):
    """Sends forms as the console's pages do."""

    csrf = ""

    def log_in(self, name, password, **fields):
        answer = self.post("/login", data={"name": name, "password": password, **fields})
        if answer.is_redirect:
            self.csrf = re.search(r'name="csrf" value="(\w+)"', self.get("/account").text)[1]
        return answer

    def submit(self, path, /, **fields):
        return self.post(path, data={"csrf": self.csrf, **fields})


@dataclass
class RunningConsole:
    live: RunningService
    url: str

    @property
    def site(self):
        return self.live.service.site

    def user(self, role):
        name = f"{role}{next(_numbers)}"
        return name, add_user(self.site, "test", name, UserRole(role), temporary=False)

    def browser(self, role=None, **options):
        browser = Browser(
            **{"base_url": self.url, "trust_env": False, "verify": _CONTEXT, "timeout": 60}
            | options
        )
        if role:
            browser.name, password = self.user(role)
            assert browser.log_in(browser.name, password).is_redirect
        return browser

    def api(self, role=None, token=None):
        token = token or create_token(self.site, "test", self.user(role)[0], "RIS", UserRole(role))
        headers = {"Authorization": f"Bearer {token}"}
        return self.browser(base_url=f"{self.url}/api/v1", headers=headers)

    def scored(self, states=("scored",), **options):
        """A new study's images, mask, function to contour again, and view, with its picture."""
        images, mask, redraw = new_study(**options)
        key = StudyKey(mask.PatientID, mask.StudyInstanceUID)
        give_values(self.site, "test", key, {"T stage": "T2"})
        self.live.send([*images, mask])
        eventually(lambda: self.live.held_by_pacs(mask, "OT"))
        return images, mask, redraw, self.live.settled(mask, *states)


@contextmanager
def running_console(folder, model=DEMO_MODEL, **settings):
    settings = {"web": {"port": 0}, "clinical": {"wait_seconds": 3600}} | settings
    with running_service(model, folder, **settings) as live, serving(live.service) as url:
        yield RunningConsole(live, url)
