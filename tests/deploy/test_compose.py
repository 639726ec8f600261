"""The Compose example's files agree, and work as plain processes with a real Orthanc."""

import json
import re
import subprocess
import sys
from ipaddress import ip_address, ip_network
from pathlib import Path

import httpx
import yaml

from radscore_service.config import SiteConfig
from radscore_service.demo import DEMO_MODEL
from support.manual import ROOT
from support.orthanc import Orthanc, free_port
from support.running_service import eventually, probabilities
from support.service_cases import new_study

FOLDER = ROOT / "deploy" / "compose"
COMPOSE = yaml.safe_load((FOLDER / "compose.yaml").read_text())
OURS, THEIRS = COMPOSE["services"]["radscore"], COMPOSE["services"]["orthanc"]
ORTHANC = json.loads((FOLDER / "orthanc.json").read_text())
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def mounts(service):
    """Each source by its target, with variables at their defaults."""
    volumes = (re.sub(r"\$\{\w+:-(.*?)\}", r"\1", it).split(":") for it in service["volumes"])
    return {target: source for source, target, *_ in volumes}


def test_addresses_agree():
    site = SiteConfig.load(FOLDER / "site.yaml")
    (network,) = COMPOSE["networks"]["dicom"]["ipam"]["config"]
    (sender,) = site.senders
    assert sender.ae_title == ORTHANC["DicomAet"]
    assert sender.address == ip_network(THEIRS["networks"]["dicom"]["ipv4_address"])
    for service in (OURS, THEIRS):
        address = ip_address(service["networks"]["dicom"]["ipv4_address"])
        assert address in ip_network(network["subnet"])
    assert site.web.proxy == (ip_network(network["gateway"]),)
    pacs = f"{ORTHANC['DicomAet']}@orthanc:{ORTHANC['DicomPort']}"
    assert str(site.archive) == str(site.destinations["pacs"]) == pacs
    known = {"AET": site.ae_title, "Host": "radscore", "Port": site.port}
    assert ORTHANC["DicomModalities"] == {"radscore": known}
    assert site.listen.is_unspecified
    assert site.web.listen.is_unspecified
    ports = site.web.port, ORTHANC["DicomPort"], ORTHANC["HttpPort"]
    assert OURS["ports"] + THEIRS["ports"] == [f"127.0.0.1:{it}:{it}" for it in ports]
    assert f"EXPOSE {site.port} {site.web.port}\n" in DOCKERFILE


def test_paths_agree():
    site, ours, theirs = SiteConfig.load(FOLDER / "site.yaml"), mounts(OURS), mounts(THEIRS)
    assert (FOLDER / OURS["build"]).resolve() == ROOT.resolve()
    assert ours[re.search(r"RADSCORE_CONFIG=(\S+)", DOCKERFILE)[1]] == "./site.yaml"
    assert (FOLDER / ours[str(site.model)]).samefile(DEMO_MODEL)
    assert ours[str(site.data_dir.parent)] in COMPOSE["volumes"]
    assert theirs[ORTHANC["StorageDirectory"]] in COMPOSE["volumes"]
    assert [theirs[it] for it in ORTHANC["LuaScripts"]] == ["./forward.lua"]
    assert ORTHANC["RegisteredUsers"] == {"admin": "${PACS_PASSWORD}"}
    assert THEIRS["environment"]["PACS_PASSWORD"].startswith("${PACS_PASSWORD:?")


def test_an_upload_to_orthanc_gains_a_report_and_the_health_check_follows(
    program, tmp_path, monkeypatch
):
    monkeypatch.setenv("PACS_PASSWORD", "for-this-test")
    monkeypatch.setenv("RADSCORE_CONFIG", str(config := tmp_path / "site.yaml"))
    pacs, port = Orthanc(program("Orthanc"), tmp_path, {}), free_port()
    pacs.http.auth = "admin", "for-this-test"
    moved = {
        "StorageDirectory": str(tmp_path / "storage"),
        "DicomPort": pacs.port,
        "HttpPort": pacs.http_port,
        "RemoteAccessAllowed": False,
        "LuaScripts": [str(FOLDER / "forward.lua")],
        "DicomModalities": {"radscore": ["RADSCORE", "127.0.0.1", port]},
    }
    (tmp_path / "orthanc.json").write_text(json.dumps(ORTHANC | moved))
    text = (FOLDER / "site.yaml").read_text().replace("orthanc:4242", f"127.0.0.1:{pacs.port}")
    text = re.sub(r"172\.29\.104\.\d|0\.0\.0\.0", "127.0.0.1", text)
    config.write_text(text.replace("8104", str(free_port())) + "quiet_seconds: 0.2\nworkers: 1")

    def health():
        command = [sys.executable, ROOT / "deploy" / "health_check.py"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    serve = [Path(sys.executable).with_name("radscore"), "serve", f"--model={DEMO_MODEL}"]
    with subprocess.Popen([*serve, f"--port={port}", f"--data-dir={tmp_path / 'data'}"]) as service:
        try:
            pacs.start()
            assert httpx.get(f"{pacs.url}/system", trust_env=False).status_code == 401
            images, mask, _ = new_study()
            pacs.upload(images)
            eventually(lambda: health().returncode == 0)
            pacs.upload([mask])
            (report,) = eventually(lambda: pacs.datasets(Modality="SR"))
            assert len(probabilities(report)) == 1
        finally:
            service.terminate()
            pacs.stop()
            pacs.http.close()
    assert service.returncode == 0
    stopped = health()
    assert stopped.returncode == 1
    assert stopped.stderr.startswith("The service cannot be asked")
