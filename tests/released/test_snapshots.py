"""What each release stored opens whole today. snapshot.py says what a snapshot holds."""

import io
import json
import shutil
from types import SimpleNamespace

import pytest
from pydicom import dcmread

from radscore.pipeline.selfcheck import load_model
from radscore_service.accounts import credentials
from radscore_service.accounts.sessions import log_in
from radscore_service.config import SiteConfig
from radscore_service.ledger.state import Kind
from radscore_service.site import open_site
from radscore_service.studies.actions import retry
from radscore_service.studies.views import document_of, study_view
from released.snapshot import HERE, USER, contents, on_loopback, send, settle
from support.running_service import probabilities

SNAPSHOTS = sorted(HERE.glob("*.tar.xz"))
ALL_SCORED = ["scored"] * 4


@pytest.fixture(params=SNAPSHOTS, ids=lambda it: it.name.removesuffix(".tar.xz"))
def expected(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def as_known_then(now, then):
    """Without the fields that later releases have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_known_then(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_known_then, now, then))
    return now


def test_the_first_release_is_kept():
    assert HERE / "0.1.0.tar.xz" in SNAPSHOTS


def test_settings_ledger_and_bundles_say_what_they_said(expected, tmp_path):
    then = expected["contents"]
    assert as_known_then(contents(tmp_path), then) == then
    # Loading checks the files, and scores the bundle's own phantom.
    bundle, *installed = map(load_model, [tmp_path / "bundle", *tmp_path.glob("data/models/*")])
    assert bundle.digest in [it.digest for it in installed]


def test_the_password_and_the_token_still_work(expected, tmp_path, monkeypatch):
    with open_site(SiteConfig.load(tmp_path / "site.yaml")) as site:
        session = log_in(site, USER, expected["password"], "127.0.0.1")
        assert credentials.visitor_with(site, session, is_token=False).role == "physicist"
        # Every token expires some day.
        monkeypatch.setattr(credentials, "time", SimpleNamespace(time=lambda: expected["made_at"]))
        visitor = credentials.visitor_with(site, expected["token"], is_token=True)
    assert (visitor.who, visitor.role) == (f"{USER} via Tumour board", "reader")


def test_the_service_goes_on_where_it_stopped(expected, tmp_path):
    def arrivals(name, modality="SR"):
        objects = (dcmread(io.BytesIO(it)) for it in received[name])
        return [it for it in objects if it.Modality == modality]

    def as_then(name):
        return [pytest.approx(expected["probabilities"][name], abs=1e-6)]

    with open_site(SiteConfig.load(tmp_path / "site.yaml")) as site:
        stored = dcmread(io.BytesIO(document_of(site, 1, Kind.SR)))
    with on_loopback(tmp_path) as (service, received):
        # The PACS is owed the first study's report. The second study's contour is in the spool.
        settle(service.site, *ALL_SCORED, reports=2)
        pending, late = sorted(arrivals("pacs"), key=lambda it: it.PatientID)
        assert pending == stored
        assert len(arrivals("pacs", "OT")) == 2
        assert arrivals("research") == [late]
        assert probabilities(late) == as_then("late")

        # Known objects are not kept twice, and scoring them again gives no new report.
        send(service, sent := list(map(dcmread, tmp_path.glob("sent/*"))))
        retry(service.site, USER, 1)
        settle(service.site, *ALL_SCORED, reports=2)
        assert sum(it.objects for it in study_view(service.site, 1).series) == len(sent)

        send(service, list(map(dcmread, tmp_path.glob("next/*"))))
        settle(service.site, *ALL_SCORED, reports=3)
    (second,) = arrivals("pacs")[2:]
    assert (second.SeriesInstanceUID, second.InstanceNumber) == (stored.SeriesInstanceUID, 2)
    (cited,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert cited.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == stored.SOPInstanceUID
    assert probabilities(second) == as_then("next")
