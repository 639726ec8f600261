"""The service as a unit, under the systemd of Debian 13."""

import re

import pytest

from support.debian import machine
from support.deployed import SETTINGS, assert_scores, edit_configuration, start_pacs
from support.manual import Page, commands, mentioned
from support.running_service import eventually

PACKAGES = "systemd-sysv dbus sudo python3-venv dcmtk"
COMMAND = "sudo -u radscore /opt/radscore/bin/radscore {} --config /etc/radscore/site.yaml"


@pytest.fixture(scope="module")
def server(debian, tmp_path_factory):
    with machine(debian("trixie"), tmp_path_factory.mktemp("systemd"), PACKAGES) as running:
        start_pacs(running)
        running.run(*commands("docs/deployment.md", "python3 -m venv"))
        config = edit_configuration(running)
        running.run(*commands("docs/deployment.md", "systemctl enable"))

        config.write_text(config.read_text() + SETTINGS)
        running.run(
            "cp --recursive models/phantom-demo/1 /srv/model",
            COMMAND.format("models install /srv/model"),
            COMMAND.format("models promote phantom-demo 1 --override Test"),
            "systemctl restart radscore",
        )
        yield running
        running.run("journalctl --unit radscore")


def shown(server, name):
    return server.run(f"systemctl show radscore --value --property {name}").strip()


def test_it_scores_and_comes_back_when_it_is_killed(server, tmp_path):
    assert_scores(server, 11112, tmp_path)
    assert shown(server, "NRestarts") == "0"
    server.run("systemctl kill --kill-whom main --signal KILL radscore")
    eventually(lambda: shown(server, "NRestarts") == "1")
    assert_scores(server, 11112, tmp_path)
    server.run("systemctl stop radscore")
    assert shown(server, "Result") == "success"
    assert "Traceback" not in server.run("journalctl --unit radscore")
    server.run("systemctl start radscore")


def test_an_upgrade_installs_the_checkout_and_keeps_the_data(server, tmp_path):
    before = server.run(COMMAND.format("jobs list"))
    (server.checkout / "core/radscore/newer.py").touch()
    server.run(
        COMMAND.format("backup /var/lib/radscore/backup"),
        "systemctl stop radscore",
        commands("docs/deployment.md", "python3 -m venv")[1],
        "systemctl start radscore",
        "/opt/radscore/bin/python -c 'import radscore.newer'",
    )
    assert server.run(COMMAND.format("jobs list")) == before
    assert_scores(server, 11112, tmp_path)


def test_it_writes_only_to_its_own_folder_and_cannot_see_home(server):
    server.run("install --directory --owner radscore /srv/own /home/own")
    inside = f"nsenter --mount --target {shown(server, 'MainPID')} runuser --user radscore --"
    server.run(f"{inside} touch /var/lib/radscore/written")
    assert "Read-only file system" in server.attempt(f"{inside} touch /srv/own/written")[1]
    assert "Permission denied" in server.attempt(f"{inside} ls /home/own")[1]
    status = server.run(f"cat /proc/{shown(server, 'MainPID')}/status")
    assert re.search(r"CapBnd:\s+0+\n.*NoNewPrivs:\s+1\n", status, re.DOTALL)


def test_the_additions_allow_another_folder_and_port_104(server, tmp_path):
    additions = re.findall(r"`([A-Z]\w+=\w+)`", Page("docs/deployment.md").text)
    (server.checkout / "additions").write_text(
        "\n".join(["[Service]", *additions, ""]).replace("FOLDER", "/srv/elsewhere")
    )
    config = server.root / "etc/radscore/site.yaml"
    moved = config.read_text().replace("/var/lib/radscore/data", "/srv/elsewhere/data")
    moved = moved.replace("port: 11112", "port: 104").replace("127.0.0.1:104", "127.0.0.1:4242")
    server.run(
        "install --directory --owner radscore /srv/elsewhere",
        COMMAND.format("backup /srv/elsewhere/data"),
        "systemctl stop pacs104",
    )
    start_pacs(server, 4242)
    config.write_text(moved)
    edit = " ".join(mentioned("docs/deployment.md", "systemctl edit radscore"))
    server.run(f"{edit} --stdin < additions", "systemctl restart radscore")
    assert_scores(server, 104, tmp_path)
