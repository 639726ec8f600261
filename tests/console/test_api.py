import csv
import io
import json
import time
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from pydicom import dcmread

from radscore.report.assessment import PHANTOM_MODEL
from radscore_service import health
from radscore_service.ledger.tables import Delivery
from support.running_service import probabilities, results
from support.service_cases import cold_probability, edited, new_study


@pytest.fixture(scope="module")
def api(console):
    return console.api("administrator")


@pytest.fixture(scope="module")
def study(console):
    """One that no test changes."""
    return console.scored(PatientName="MÜLLER^Zoë", StudyDescription="=1+1")[-1]


def test_values_that_come_before_the_study_are_in_its_first_report(console, api, tmp_path):
    images, mask, _ = new_study()
    call = {"patient_id": f" {mask.PatientID} ", "study_date": "2020-01-01"}
    assert api.post("/clinical", json=call | {"values": {"T stage": 4}}).json() == {"studies": 0}
    console.live.send([*images, mask])
    view = console.live.settled(mask, "scored")
    (report,) = console.live.held_by_pacs(mask)
    expected = cold_probability([*images, mask], tmp_path, "--set=t_stage=T4")
    assert probabilities(report) == [expected]
    (chain,) = api.get(f"/studies/{view.id}").json()["chains"]
    assert chain["results"][0]["probability"] == expected
    assert "via RIS" in chain["inputs"][0]["source"]


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"values": {"T stage": "T9"}}, "must be one of"),
        ({"values": {"T stage": "T1", "Height": 2}}, "not a clinical value"),
        ({"values": {"T stage": True}}, "valid"),
        ({"values": {"T stage": "T1", "t_stage": "T3"}}, "twice"),
        ({"values": {}}, "at least 1"),
        ({"patient_id": "OTHER"}, "is of patient"),
        ({"accession": ""}, "Name the patient's ID"),
        ({"study_date": "01/02/2020"}, "study_date"),
        ({"acession": "1"}, "acession"),
    ],
)
def test_bad_values_are_refused_with_the_cause_and_change_nothing(api, study, changes, why):
    call = {"patient_id": study.patient_id, "accession": study.accession, "values": {"T stage": 1}}
    answer = api.post("/clinical", json=call | changes)
    assert answer.status_code == 422
    assert why in answer.json()["detail"]
    assert api.get(f"/studies/{study.id}").json()["chains"][0]["inputs"][0]["value"] == "T2"


@pytest.mark.parametrize("search", ["müller", "Müller, zoë", "MÜLLER^Zoë", " ZOË "])
def test_a_name_is_found_as_people_type_it(api, study, search):
    lines = api.get("/studies", params={"search": search, "state": "scored"}).json()
    assert [it["study_id"] for it in lines] == [study.id]


def test_a_search_is_only_text(api, study):
    for search in ("%", "M_LLER", "' OR 1=1 --", "müller nobody"):
        assert api.get("/studies", params={"search": search}).json() == []
    assert api.get("/studies?search=müller&state=waiting").json() == []
    assert "one of" in api.get("/studies?state=done").json()["detail"]


_TEXT = st.text(st.characters(), max_size=12) | st.integers(-(2**70), 2**70).map(str)


@settings(max_examples=40)
@given(_TEXT, st.integers(-(2**70), 2**70))
def test_no_text_or_number_makes_a_request_fail(api, text, number):
    call = json.dumps({"patient_id": text, "accession": text, "values": {text: text}})
    as_json = {"Content-Type": "application/json"}
    quoted = quote(text, safe="", errors="surrogatepass")
    for answer in (
        api.post("/clinical", content=call, headers=as_json),
        api.get(f"/studies?search={quoted}&offset={number % 10**10}"),
        api.get(f"/studies/{number}"),
        api.get(f"/reports/{number}/picture.png"),
        api.get(f"/models/x{quoted}/versions/1/drift"),
        api.post(f"/users/x{quoted}/reset"),
        api.delete(f"/tokens/{-abs(number)}"),
    ):
        assert answer.status_code in (200, 404, 422), answer.url


def test_the_export_keeps_formulas_as_text_and_is_audited(api, study):
    answer = api.get("/studies.csv", params={"search": study.uid})
    (row,) = csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig")))
    assert (row["Patient name"], row["Description"]) == ("MÜLLER^Zoë", "'=1+1")
    assert row["Detail"] == study.chains[0].reports[0].summary
    assert PHANTOM_MODEL in row["Notice"]
    assert "exported the worklist" in [it["action"] for it in api.get("/audit").json()]


def test_the_report_and_its_picture_are_those_that_the_pacs_got(console, api, study):
    number = study.chains[0].reports[0].id
    report = dcmread(io.BytesIO(api.get(f"/reports/{number}/report.dcm").content))
    assert [report] == console.live.held_by_pacs(report)
    picture = Image.open(io.BytesIO(api.get(f"/reports/{number}/picture.png").content))
    assert picture.tobytes() == console.live.held_by_pacs(report, "OT")[0].PixelData


def test_a_score_is_withdrawn_restored_resent_and_held(console, api):
    images, mask, _, view = console.scored()
    live, here = console.live, f"/studies/{view.id}"
    api.post(f"{here}/withdraw", json={"reason": "Wrong lesion"}).raise_for_status()
    live.settled(mask, "withdrawn")
    assert "Wrong lesion" in results(live.held_by_pacs(mask)[-1])
    for action in ("rescore", "retry", "resend"):
        api.post(f"{here}/{action}").raise_for_status()
        live.settled(mask, "scored")
    assert [it.InstanceNumber for it in live.held_by_pacs(mask)] == [1, 2, 3, 1, 2, 3]

    live.send(edited(images[:1], PatientID="OTHER"))
    live.settled(mask, "held")
    held = api.get(here).json()
    assert held["chains"][0]["results"] == []
    api.post(f"{here}/identity", json={"identity_id": held["identities"][0]["id"]})
    live.settled(mask, "scored")
    api.put(f"{here}/ignored", json={"uids": [images[0].SeriesInstanceUID]}).raise_for_status()
    assert live.view(mask).ignored == [images[0].SeriesInstanceUID]


def test_a_stuck_outbox_shows_in_the_health_check_and_the_metrics(console, api, study):
    anybody = console.browser()

    def figures():
        text = anybody.get("/metrics").text
        assert not any(it in text for it in (study.patient_id, study.accession, study.uid, "LLER"))
        samples = (it for family in text_string_to_metric_families(text) for it in family.samples)
        return {(it.name, *it.labels.values()): it.value for it in samples}

    assert anybody.get("/health").json() == {"status": "ok", "problems": 0}
    assert figures()["radscore_chains", "scored"] == len(api.get("/studies?state=scored").json())
    assert figures()["radscore_studies_total",] == len(api.get("/studies").json())
    with console.site.ledger.begin() as session:
        long_ago = time.time() - health.STUCK_SECONDS - 1
        session.add(Delivery(document_id=1, destination="former", created_at=long_ago))
    answer = anybody.get("/health")
    assert (answer.status_code, answer.json()) == (503, {"status": "unhealthy", "problems": 1})
    assert figures()["radscore_outbox_waiting", "former"] == figures()["radscore_problems",] == 1
    assert "'former'" in api.get("/status").json()["problems"][0]
    browser = console.browser("administrator")
    assert "Give up" in browser.get("/status").text
    assert browser.submit("/status/abandon", destination="former").is_redirect
    assert anybody.head("/health").status_code == 200


def test_a_configured_peer_is_echoed(api):
    (peer,) = api.get("/peers").json()
    assert api.post(f"/peers/{peer['number']}/echo").json()["answers"]
    assert api.post("/peers/0/echo").status_code == 404
