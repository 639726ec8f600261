"""Times every page and form of the console, and the REST API, with 10,000 studies and with 100,000.

Usage: python benchmarks/console.py

A figure is the median time until the last byte, the most that one request added to the memory of
the service and its workers, and in brackets the slowest time, which is mostly the first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import median_low

import httpx
from console_changes import VERSION, Request, calls, forms, sessions
from crowded_site import STUDIES, CrowdedSite, crowded_site
from measure import Cost, Meter
from parts import by_job, run_parts
from servers import console_of

from support.running_console import Browser
from support.service_cases import MODEL

Requests = dict[str, Callable[[], httpx.Response]]
ROUNDS = 10


def pages(browser: Browser, studies: int) -> Requests:
    paths = {
        "Worklist": "/",
        "Worklist, last page": f"/?offset={studies - 50}",
        "Search, a common name": "/?search=müller",
        "Search, one old patient": "/?search=MADE-1+A1+berg+phantom",
        "Search, no match": "/?search=Łukasiewicz",
        "State, common": "/?state=scored",
        "State, rare": "/?state=failed",
        "State, not routed": "/?state=not+routed",
        "State and search, no match": "/?state=scored&search=nobody",
        "Study": f"/studies/{studies}",
        "Report": "/studies/1/reports/1",
        "Report as DICOM": "/reports/1/report.dcm",
        "Picture": "/reports/1/picture.png",
        "Models": "/models",
        "Model card": f"{VERSION}/1",
        "Drift": f"{VERSION}/1/drift",
        "Live against shadow": f"/models/{MODEL}/comparison",
        "Status": "/status",
        "Audit trail": "/audit",
        "Users": "/users",
        "Account": "/account",
        "Log-in page": "/login",
        "Health": "/health",
        "Metrics": "/metrics",
    }
    return {title: partial(browser.get, path) for title, path in paths.items()}


def questions(api: httpx.Client) -> Requests:
    paths = (
        *("/studies?limit=500", "/studies?search=nobody", "/studies/1"),
        *("/reports/1/report.dcm", "/reports/1/picture.png"),
        *("/models", f"{VERSION}/1/card", f"{VERSION}/1/drift", f"/models/{MODEL}/comparison"),
        *("/status", "/peers", "/audit", "/users", "/tokens", "/openapi.json"),
    )
    return {f"`GET {path}`": partial(api.get, path) for path in paths}


def timed(site: CrowdedSite, *rounds: Iterable[Request]) -> Iterator[tuple[str, str]]:
    costs: dict[str, list[Cost]] = defaultdict(list)
    for title, request in chain(*rounds):
        with Meter(site.live.service.process.pid) as meter:
            answer = request()
        assert not answer.is_error, (title, answer.text)
        logged_out = answer.headers.get("Location", "").startswith("/login")
        assert logged_out == (title == "Log out"), title
        costs[title].append(meter.added)
    for title, own in costs.items():
        usual = replace(median_low(own), megabytes=max(it.megabytes for it in own))
        yield title, f"{usual} ({max(own).seconds * 1000:,.0f} ms)"


@by_job
def requests(scratch: Path, scale: int) -> Iterator[tuple[str, str]]:
    with crowded_site(scratch / str(scale), STUDIES * scale) as site:
        url, options = console_of(site.live), {"trust_env": False, "timeout": 120}
        browser, headers = (
            Browser(base_url=url, **options),
            {"Authorization": f"Bearer {site.token}"},
        )
        api = httpx.Client(base_url=f"{url}/api/v1", headers=headers, **options)
        exports = {
            "Every study as CSV": partial(browser.get, "/worklist.csv"),
            "`GET /studies.csv`": partial(api.get, "/studies.csv"),
        }
        with Meter(site.live.service.process.pid) as idle:
            pass
        yield "The idle service and its workers", f"{idle.total.megabytes:,.0f} MB"
        yield from timed(site, sessions(site, browser), sessions(site, browser))
        browser.log_in(site.name, site.password)
        reading = pages(browser, STUDIES * scale) | questions(api)
        yield from timed(site, *[reading.items()] * ROUNDS)
        yield from timed(site, exports.items())
        yield from timed(site, *(calls(site, api, number) for number in range(ROUNDS)))
        yield from timed(site, *(forms(site, browser, number) for number in range(ROUNDS)))


if __name__ == "__main__":
    run_parts(requests, head=("Request", f"{STUDIES:,} studies", "Ten times"))
