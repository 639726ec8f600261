"""The image and the Compose example, with the Docker of Debian 13.

No image is pulled: the two that the files name are made here, from Debian 12's packages.
"""

import json
import re
import subprocess

import pytest
import yaml
from pydicom import dcmread

from support.debian import machine
from support.deployed import (
    SETTINGS,
    assert_scores,
    edit_configuration,
    send_study,
    start_pacs,
)
from support.manual import commands, mentioned
from support.running_service import eventually, probabilities
from support.service_cases import variant_of_demo

PACKAGES = "systemd-sysv dbus docker.io docker-cli docker-buildx docker-compose curl dcmtk openssl"
ORTHANC = """\
FROM {base}
RUN apt-get update && apt-get install --yes --no-install-recommends orthanc
CMD ["Orthanc", "/etc/orthanc/orthanc.json"]
"""


@pytest.fixture(scope="module")
def host(debian, tmp_path_factory):
    with machine(debian("trixie"), tmp_path_factory.mktemp("docker"), PACKAGES) as running:
        base = re.search(r"ARG BASE=(\S+)", (running.checkout / "Dockerfile").read_text())[1]
        packed = running.root / "srv/base.tar"
        subprocess.run(["tar", "-cf", packed, "-C", debian("bookworm"), "."], check=True)
        compose = yaml.safe_load((running.checkout / "deploy/compose/compose.yaml").read_text())
        (running.root / "srv/orthanc").write_text(ORTHANC.format(base=base))
        running.run(
            f"docker import /srv/base.tar {base}",
            f"docker tag {base} own-debian",
            f"docker build --tag {compose['services']['orthanc']['image']} - < /srv/orthanc",
        )
        yield running


def becomes_healthy(host, container):
    ask = f"docker inspect --format '{{{{.State.Health.Status}}}}' {container}"
    eventually(lambda: host.attempt(ask)[1] == "healthy\n", 300, lambda: host.attempt(ask))


def test_the_image_runs_the_demo_and_the_service(host, tmp_path):
    start_pacs(host)
    assert "The PACS received" in host.run(*commands("docs/deployment.md", "docker build"))
    config = edit_configuration(host)
    assert "The configuration is valid" in host.run(
        *commands("docs/deployment.md", "docker run --detach")
    )

    config.write_text(config.read_text() + SETTINGS)
    host.run(
        "cp --recursive models/phantom-demo/1 /etc/radscore/model",
        "docker exec radscore radscore models install /etc/radscore/model",
        "docker exec radscore radscore models promote phantom-demo 1 --override Test",
        "docker restart radscore",
    )
    assert_scores(host, 11112, tmp_path)
    becomes_healthy(host, "radscore")
    assert host.run("docker exec radscore id --user") == "10001\n"
    host.run("docker exec radscore python -c 'import distributed, radiomics'")
    host.run("docker stop radscore")
    assert host.run("docker wait radscore") == "0\n"
    assert "Traceback" not in host.run("docker logs radscore")
    option = " ".join(mentioned("docs/deployment.md", "--build-arg BASE=IMAGE", "own-debian"))
    assert "own-debian" in host.run(f"docker build {option} .")


def test_compose_scores_a_study_that_is_sent_to_orthanc(host, tmp_path):
    assert "one-time password of admin" in host.run(
        *commands("docs/deployment.md", "cd deploy/compose")
    )
    password = (host.checkout / "deploy/compose/.env").read_text().strip().partition("=")[2]
    curl = "curl --silent --show-error --fail"
    pacs = f"{curl} --user admin:{password} http://localhost:8042"
    patient, expected = send_study(host, "ORTHANC", 4242, tmp_path)

    query = json.dumps({"Level": "Instance", "Query": {"Modality": "SR"}})
    (found,) = eventually(
        lambda: json.loads(host.attempt(f"{pacs}/tools/find --data '{query}'")[1]),
        300,
        lambda: host.attempt("cd deploy/compose", "docker compose logs")[1],
    )
    host.run(f"{pacs}/instances/{found}/file --output report.dcm")
    report = dcmread(host.checkout / "report.dcm")
    assert (report.PatientID, probabilities(report)) == (patient, expected)
    assert 'name="password"' in host.run(f"{curl} --location http://localhost:8104")
    assert "401" in host.attempt(f"{curl} http://localhost:8042/system")[1]
    becomes_healthy(host, "radscore-radscore-1")

    variant_of_demo(host.root / "srv/own-model", name="own-model")
    host.run("cd deploy/compose", "echo MODEL=/srv/own-model >> .env", "docker compose up --detach")
    eventually(lambda: "own-model 1 (live)" in host.attempt("docker logs radscore-radscore-1")[1])
