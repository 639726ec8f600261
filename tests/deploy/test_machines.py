"""The systemd unit, the health check and the cluster, as the manual has them."""

import http.server
import operator
import os
import runpy
import shlex
import signal
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from radscore.runtime.executor import open_executor
from radscore_service.config import SiteConfig
from support.certificates import make_authority
from support.manual import ROOT, Page, commands, mentioned
from support.orthanc import free_port

BIN = Path(sys.executable).parent


def test_systemd_finds_no_fault_in_the_unit(program, tmp_path):
    text = (ROOT / "deploy" / "radscore.service").read_text()
    (unit := tmp_path / "radscore.service").write_text(text.replace("/opt/radscore/bin", str(BIN)))
    command = [program("systemd-analyze"), "verify", "--recursive-errors=no", unit]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    # An unknown key or value is only a warning.
    assert "radscore.service" not in result.stderr


@pytest.mark.parametrize(("status", "exit_code"), [(200, 0), (503, 1)])
def test_the_health_check_speaks_https(program, tmp_path, monkeypatch, status, exit_code):
    class Console(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status if self.path == "/health" else 404)
            self.end_headers()

    keys = make_authority(program("openssl"), tmp_path, "web")["web"]
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(keys["certificate"], keys["key"])
    with http.server.HTTPServer(("127.0.0.1", 0), Console) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        config = tmp_path / "site.yaml"
        config.write_text(f"web: {{listen: 0.0.0.0, https: true, port: {server.server_port}}}")
        monkeypatch.setenv("RADSCORE_CONFIG", str(config))
        with pytest.raises(SystemExit) as end:
            runpy.run_path(ROOT / "deploy" / "health_check.py", run_name="__main__")
    assert end.value.code == exit_code


def test_the_manuals_cluster_runs_a_job(program, tmp_path):
    page, port = Page("docs/deployment.md"), str(free_port())

    def here(text):
        for address in ("192.0.2.40", "192.0.2.41"):
            text = text.replace(address, "127.0.0.1")
        return text.replace("8786", port)

    make_authority(program("openssl"), tmp_path, "scheduler", "worker", "client")
    (tmp_path / "site.yaml").write_text(here(*page.blocks("yaml")))
    (_, *variables), *servers = map(shlex.split, commands("docs/deployment.md", "export DASK"))
    servers[-1] += mentioned("docs/deployment.md", "--worker-port", worker_port := free_port())
    environment = os.environ | dict(it.split("=") for it in variables)
    with ExitStack() as stack:
        for name, *words in servers:
            process = subprocess.Popen(
                [BIN / name, *map(here, words)],
                cwd=tmp_path,
                env=environment,
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        with open_executor(1, cluster=SiteConfig.load(tmp_path / "site.yaml").cluster) as executor:
            assert executor.submit(operator.neg, 7).result(60) == -7
            assert executor.slots == 2
        socket.create_connection(("127.0.0.1", worker_port)).close()
