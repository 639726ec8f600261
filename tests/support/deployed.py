"""What an administrator does around the commands of docs/deployment.md, on a throw-away Debian."""

import re

import pytest
from pydicom import dcmread

from radscore.phantom.study import write_study
from support.running_service import eventually, probabilities
from support.service_cases import cold_probability, new_study

DATA_DIR = "data_dir: /var/lib/radscore/data"
# With the demo's model, and no wait for its clinical value.
SETTINGS = "\nroutes: [{model: phantom-demo}]\nclinical: {wait_seconds: 0}\n"


def edit_configuration(machine):
    file = machine.root / "etc/radscore/site.yaml"
    file.write_text(re.sub(r"(?m)^data_dir: .*", DATA_DIR, file.read_text()))
    return file


def start_pacs(machine, port=104):
    """By default where the configuration that 'init' writes sends its reports."""
    serve = f"systemd-run --collect --unit pacs{port} storescp -aet PACS -od /srv/pacs {port}"
    machine.run("mkdir --parents /srv/pacs", serve)
    eventually(lambda: machine.attempt(f"echoscu 127.0.0.1 {port}")[0] == 0)


def send_study(machine, ae_title, port, scratch):
    """Gives its patient's ID, and the probabilities that its report must have."""
    images, mask, _ = new_study()
    files = write_study([*images, mask], machine.checkout / "studies")
    eventually(lambda: machine.attempt(f"echoscu -aec {ae_title} 127.0.0.1 {port}")[0] == 0, 300)
    names = " ".join(it.name for it in files)
    machine.run("cd studies", f"storescu --required -aec {ae_title} 127.0.0.1 {port} {names}")
    return mask.PatientID, [pytest.approx(cold_probability([*images, mask], scratch), abs=1e-6)]


def assert_scores(machine, port, scratch):
    """A study that is sent to the service gains the right report, and its picture, in the PACS."""
    pacs = machine.root / "srv/pacs"
    before = set(pacs.iterdir())
    patient, expected = send_study(machine, "RADSCORE", port, scratch)
    eventually(lambda: set(pacs.glob("SC.*")) - before, 300)
    (report,) = map(dcmread, set(pacs.glob("SR*")) - before)
    assert (report.PatientID, probabilities(report)) == (patient, expected)
