"""Times the console's pages and the REST API over a large ledger, as a Markdown table.

Usage: python benchmarks/console.py [--studies N] [--rounds N]

One phantom study is scored, and its rows are copied with other names, states and scores. The newest
2,000 copies keep their documents and have a shadow's score. `radscore serve` then runs on that
ledger in a process of its own, and each request is timed until its last byte.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.tokens import create_token
from radscore_service.config import SiteConfig
from radscore_service.registry import versions
from radscore_service.site import open_site

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.crowded_ledger import crowd
from support.running_console import Browser, running_console
from support.service_cases import MODEL, variant_of_demo

TARGET_MS = 200


def prepare(folder: Path, studies: int) -> tuple[str, str, str]:
    """Gives an administrator's name, password and token."""
    with running_console(folder) as console:
        versions.install(console.site, "benchmark", variant_of_demo(folder / "2", version="2"))
        versions.shadow(console.site, "benchmark", MODEL, "2")
        console.scored(("scored", "scored"))
        name, password = console.user("administrator")
        token = create_token(console.site, name, name, "benchmark", UserRole.ADMINISTRATOR)
    with open_site(SiteConfig(data_dir=folder / "service")) as site:
        crowd(site, studies - 1)
    return name, password, token


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    (config := folder / "site.yaml").write_text("{data_dir: service, port: 0, web: {port: 0}}")
    command = [Path(sys.executable).with_name("radscore"), "serve", f"--config={config}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            assert service.stderr
            line = next(it for it in service.stderr if "The console is at" in it)
            # Until its workers have loaded the models.
            time.sleep(10)
            yield line.split()[-1].removesuffix(".")
        finally:
            service.terminate()


def requests(browser: Browser, api: httpx.Client, studies: int) -> dict[str, Callable[[], object]]:
    version = f"/models/{MODEL}/versions/1"
    pages = {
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
        "Picture": "/reports/1/picture.png",
        "Models": "/models",
        "Model card": version,
        "Drift": f"{version}/drift",
        "Live against shadow": f"/models/{MODEL}/comparison",
        "Status": "/status",
        "Audit trail": "/audit",
        "Users": "/users",
        "Health": "/health",
        "Metrics": "/metrics",
    }
    calls = {
        "REST, 500 studies": "/studies?limit=500",
        "REST, search": "/studies?search=nobody",
        "REST, study": f"/studies/{studies}",
        "REST, comparison": f"/models/{MODEL}/comparison",
    }
    values = {"patient_id": "LATER", "accession": "L1", "values": {"T stage": "T3"}}
    return {
        **{title: partial(browser.get, path) for title, path in pages.items()},
        **{title: partial(api.get, path) for title, path in calls.items()},
        "REST, clinical values": partial(api.post, "/clinical", json=values),
    }


def milliseconds(request: Callable[[], object]) -> float:
    start = time.perf_counter()
    answer = request()
    elapsed = time.perf_counter() - start
    assert isinstance(answer, httpx.Response)
    answer.raise_for_status()
    return 1000 * elapsed


def measure(folder: Path, studies: int, rounds: int, name: str, password: str, token: str) -> None:
    with serving(folder) as url:
        browser = Browser(base_url=url, trust_env=False, timeout=120)
        browser.log_in(name, password)
        headers = {"Authorization": f"Bearer {token}"}
        api = httpx.Client(base_url=f"{url}/api/v1", headers=headers, trust_env=False)
        print(f"| With {studies:,} studies | First, ms | Median, ms | Slowest of {rounds}, ms |")
        print("|---|--:|--:|--:|")
        slow = []
        for title, request in requests(browser, api, studies).items():
            times = [milliseconds(request) for _ in range(rounds)]
            median = statistics.median(times)
            print(f"| {title} | {times[0]:.0f} | {median:.0f} | {max(times):.0f} |")
            slow += [title] * (max(times) > TARGET_MS)
        print(f"\nEver over {TARGET_MS} ms: {'; '.join(slow) or 'none'}.")
        seconds = milliseconds(partial(browser.get, "/worklist.csv")) / 1000
        print(f"Exporting every study as CSV takes {seconds:.1f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        measure(folder, options.studies, options.rounds, *prepare(folder, options.studies))


if __name__ == "__main__":
    main()
