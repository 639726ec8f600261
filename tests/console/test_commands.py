"""The demo and the service as commands, and the documents' commands against the demo."""

import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from radscore.cli.main import main
from radscore.errors import Refusal
from radscore_service.config import SiteConfig, Web
from radscore_service.web import server
from support.manual import Page
from support.running_console import Browser
from support.running_service import eventually

PROGRAMS = Path(sys.executable).parent


@contextmanager
def started(folder, last_words, *arguments):
    """Gives a function that reads what the command has printed."""
    log = folder / "log"
    with (
        log.open("w") as file,
        subprocess.Popen(
            [PROGRAMS / "radscore", *arguments],
            stdout=file,
            stderr=file,
            env=os.environ | {"TMPDIR": str(folder)},
        ) as process,
    ):
        try:
            eventually(lambda: last_words in log.read_text(), 120, log.read_text)
            yield log.read_text
        finally:
            process.terminate()
    assert process.returncode == 0
    assert "Traceback" not in log.read_text()


def test_the_demo_says_how_to_get_in_and_the_documents_work_on_it(
    tmp_path, program, monkeypatch, capsys
):
    with started(tmp_path, "Ctrl-C", "demo") as printed:
        url = re.search(r"Open the console at (\S+)", printed())[1]
        browser = Browser(base_url=url, trust_env=False)
        browser.log_in(*re.search(r"Log in as (\S+), with the password (\S+)", printed()).groups())
        for state, patient in (("scored", 1000), ("waiting", 1001), ("not scored", 1002)):
            page = browser.get("/", params={"state": state}).text
            assert re.findall(r"PHANTOM-(\d+)", page) == [str(patient)]

        (data_dir,) = tmp_path.glob("radscore-demo-*")
        (tmp_path / "site.yaml").write_text(f"data_dir: {data_dir}")
        monkeypatch.setenv("RADSCORE_CONFIG", str(tmp_path / "site.yaml"))

        def curl(page):
            words = (it.replace("http://127.0.0.1:8104", url) for it in page.take("curl")[1:])
            command = [program("curl"), "--noproxy", "*", *words]
            command = [it.replace("$TOKEN", token) for it in command]
            return subprocess.run(command, check=True, capture_output=True, text=True).stdout

        api, console = Page("docs/api.md"), Page("docs/console.md")
        api.run_to("users add")
        capsys.readouterr()
        assert main([it.removesuffix(")") for it in api.take("TOKEN=$(radscore")[1:]]) == 0
        token = capsys.readouterr().out.strip()
        assert "PHANTOM-1001" in curl(api)
        assert curl(api) == '{"studies":1}'
        eventually(lambda: "T3 (entered by ris via Tumour board" in printed())
        api.run_to("users tokens")
        number = re.search(r"(\d+) +ris +Tumour board", capsys.readouterr().out)[1]
        assert main([it.replace("NUMBER", number) for it in api.take("radscore")[1:]]) == 0
        headers = {"Authorization": f"Bearer {token}"}
        assert browser.get("/api/v1/status", headers=headers).status_code == 401

        console.run_to("users list")
        assert re.search(r"grace +physicist +never *\n", capsys.readouterr().out)
        assert '"ok"' in curl(console)
        served = set(re.findall(r"^radscore_\w+", curl(console), re.MULTILINE))
        assert served == set(re.findall(r"`(radscore_\w+)`", console.text))
        assert api.left == console.left == []
    assert not data_dir.exists()


def test_serve_starts_the_console_with_nobody_let_in(tmp_path):
    (config := tmp_path / "site.yaml").write_text(
        "{data_dir: data, port: 0, workers: 1, reserve_gb: 0, web: {port: 0}}"
    )
    with started(tmp_path, "Nobody can log in yet", "serve", f"--config={config}") as printed:
        url = re.search(r"The console is at (\S+)\.", printed())[1]
        browser = Browser(base_url=url, trust_env=False)
        assert browser.get("/health").status_code == 200
        assert browser.log_in("admin", "admin").status_code == 401


def test_the_documented_settings_are_valid():
    blocks = Page("docs/console.md").blocks("yaml")
    direct, proxied = (SiteConfig.from_data(yaml.safe_load(it), "docs").web for it in blocks)
    assert direct.https
    assert proxied.proxy


def test_a_taken_port_is_refused_only_if_it_was_asked_for(console, monkeypatch):
    def with_web(**settings):
        config = console.site.config.model_copy(update={"web": Web(**settings)})
        return replace(console.live.service, site=replace(console.site, config=config))

    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(server, "WEB_PORT", port := taken.getsockname()[1])
        with server.serving(with_web()) as url:
            assert not url.endswith(f":{port}")
        with pytest.raises(Refusal, match="in use"), server.serving(with_web(port=port)):
            pass
