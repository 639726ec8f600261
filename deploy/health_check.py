"""Exits with 0 if the service on this machine is healthy. Otherwise says why, and exits with 1."""

import os
import sys
from pathlib import Path

import httpx

from radscore.errors import Refusal
from radscore.schema import read_yaml

ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def health_url(config: Path) -> httpx.URL:
    # Not through SiteConfig, whose imports take a second of every check.
    web = (read_yaml(config) or {}).get("web") or {}
    listen = web.get("listen", "127.0.0.1")
    return httpx.URL(
        scheme="https" if web.get("https") else "http",
        host=ANY_ADDRESS.get(listen, listen),
        port=int(web.get("port") or 8104),
        path="/health",
    )


if __name__ == "__main__":
    try:
        url = health_url(Path(os.environ["RADSCORE_CONFIG"]))
        # The certificate is for the name that others use, and nothing secret is sent.
        answer = httpx.get(url, timeout=10, verify=False, trust_env=False)
    except (Refusal, httpx.HTTPError) as error:
        sys.exit(f"The service cannot be asked: {error}")
    print(answer.text)
    sys.exit(0 if answer.status_code == httpx.codes.OK else 1)
