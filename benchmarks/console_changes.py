"""Every request that changes something, through the REST API and through the console's forms.

Each round ends with the models as they were, so that it can be repeated. What a request needs is
set up before it is given, and so is not timed.
"""

from collections.abc import Callable, Iterator
from functools import partial

import httpx
from crowded_site import FORMER, CrowdedSite

from support.running_console import Browser
from support.service_cases import MODEL

Request = tuple[str, Callable[[], httpx.Response]]
VERSION = f"/models/{MODEL}/versions"
WHY = "To time it"
# These have one path and the same fields in both.
POSTS: dict[str, dict[str, object]] = {
    "/studies/1/withdraw": {"reason": WHY},
    "/studies/1/rescore": {},
    "/studies/1/retry": {},
    "/studies/1/resend": {},
    "/studies/1/identity": {"identity_id": 1},
    f"/models/{MODEL}/unshadow": {},
    f"{VERSION}/2/promote": {"override": WHY},
    f"{VERSION}/2/rollback": {},
    f"{VERSION}/2/shadow": {},
}


def calls(site: CrowdedSite, api: httpx.Client, number: int) -> Iterator[Request]:
    user, values = f"caller{number}", {"T stage": f"T{2 + number % 2}"}

    def call(title: str, body: object = None, **more: object) -> Request:
        method, path = title.format(user=user, **more).split()
        return f"`{title}`", partial(api.request, method, path, json=body)

    yield call("POST /clinical", {"patient_id": "MADE-1", "accession": "A1", "values": values})
    yield from (call(f"POST {path}", body) for path, body in POSTS.items())
    yield call("PUT /studies/1/ignored", {"uids": []})
    yield call("POST /peers/1/echo")
    yield call("POST /users", {"name": user})
    yield call("POST /users/{user}/reset")
    yield call("PUT /users/{user}/role", {"role": "physicist"})
    yield call("POST /tokens", {"user": user, "label": WHY})
    yield call("DELETE /tokens/{token}", token=site.new_token(user))
    yield call("PUT /users/{user}/disabled", {"disabled": True})
    site.owe_every_report()
    yield call("POST /outbox/abandon", {"destination": FORMER})


def forms(site: CrowdedSite, browser: Browser, number: int) -> Iterator[Request]:
    user, value = f"visitor{number}", {"value:T stage": f"T{2 + number % 2}"}

    def form(title: str, token: int = 0, /, **fields: object) -> Request:
        path = title.format(user=user, token=token)
        return f"Form `{title}`", partial(browser.submit, path, **fields)

    yield form("/studies/2/clinical", patient_id="MADE-1", **value)
    yield from (form(path, **fields) for path, fields in POSTS.items())
    yield form("/studies/1/ignored")
    yield form("/status/peers/1/echo")
    yield form("/users", name=user)
    yield form("/users/{user}/reset")
    yield form("/users/{user}/role", role="physicist")
    yield form("/users/tokens/{token}/revoke", site.new_token(user))
    yield form("/users/{user}/disabled", disabled=True)
    yield form("/account/tokens", label=WHY)
    yield form("/account/tokens/{token}/revoke", site.new_token(site.name))
    site.owe_every_report()
    yield form("/status/abandon", destination=FORMER)


def sessions(site: CrowdedSite, browser: Browser) -> Iterator[Request]:
    other = site.password[::-1]
    for old, new in ((site.password, other), (other, site.password)):
        browser.log_in(site.name, old)
        fields = {"old": old, "new": new, "again": new}
        yield "Change a password", partial(browser.submit, "/account/password", **fields)
        yield "Log in", partial(browser.log_in, site.name, new)
        yield "Log out", partial(browser.submit, "/logout")
