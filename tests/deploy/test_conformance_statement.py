"""The conformance statement says what the code does."""

import hashlib
import re
from contextlib import closing, contextmanager
from importlib.metadata import version

import pytest
from pydicom import uid
from pydicom.sr.coding import Code
from pynetdicom import build_context

from radscore.model.imaging import Imaging
from radscore.report import codes, feature_codes
from radscore_service import listener, network, receiving
from radscore_service.config import SiteConfig
from radscore_service.peers import archive, dimse, outbox
from radscore_service.peers.address import Archive, Peer
from support.manual import Page

TEXT = Page("docs/conformance.md").text


def table(first_heading):
    lines = re.search(rf"^\| {first_heading} \|.*\n.*\n((?:\|.*\n)+)", TEXT, re.MULTILINE)[1]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines.splitlines()]


def classes(scp=None, scu=None):
    return {row[1] for row in table("SOP class") if row[2] == scp or row[3] == scu}


@pytest.fixture
def ours():
    with closing(listener.Listener("RADSCORE", ("127.0.0.1", 0), len)) as running:
        yield Peer(ae_title="RADSCORE", host="127.0.0.1", port=running.port)


def proposed_to_archive(monkeypatch, retrieve):
    @contextmanager
    def record(peer, title, contexts, *_, **__):
        yield [
            build_context(it, list(dimse.PLAIN_SYNTAXES)) if isinstance(it, str) else it
            for it in contexts
        ]

    monkeypatch.setattr(archive, "association_with", record)
    peer = Archive(ae_title="PACS", host="127.0.0.1", port=1, retrieve=retrieve)
    with archive.link_to(peer, SiteConfig(), len) as link:
        return link.association


def test_sop_classes(monkeypatch):
    assert classes(scp="yes") == {dimse.VERIFICATION, *receiving.USED_CLASSES}
    assert classes(scu="creates") == set(outbox._OUR_CLASSES)
    asked = [it for how in ("get", "move") for it in proposed_to_archive(monkeypatch, how)]
    asked = {dimse.VERIFICATION, *(it.abstract_syntax for it in asked)}
    assert classes(scu="yes") | classes(scu="forwards") == asked
    for name, value, *_ in table("SOP class"):
        assert uid.UID(value).name in (name, value)


def test_transfer_syntaxes(monkeypatch):
    rows = table("Transfer syntax")
    assert [value for _, value, _ in rows] == network.TRANSFER_SYNTAXES
    proposed = {it for own in proposed_to_archive(monkeypatch, "get") for it in own.transfer_syntax}
    assert {value for _, value, for_get in rows if for_get} == proposed


def test_the_listener_negotiates_as_stated(ours):
    syntaxes = [row[1] for row in table("Transfer syntax")]
    # Each in turn is the best on offer, and is offered last.
    offers = [build_context(uid.MRImageStorage, syntaxes[at:][::-1]) for at in range(len(syntaxes))]
    with dimse.association_with(ours, "SCANNER", [*classes(scp="yes"), *offers]) as association:
        assert not association.rejected_contexts
        taken = [it.transfer_syntax[0] for it in association.accepted_contexts]
        assert taken[-len(syntaxes) :] == syntaxes
        acceptor = association.acceptor
    stated = dict(table("Parameter"))
    assert stated["Longest PDU received"] == f"{acceptor.maximum_length:,} bytes"
    root, name = re.findall("`(.*?)`", stated["Implementation Class UID and version name"])
    assert acceptor.implementation_class_uid == root + version("pynetdicom")
    assert acceptor.implementation_version_name.startswith(name)


def test_limits_and_statuses():
    entity = network.application_entity("RADSCORE")
    waits = (getattr(entity, f"{it}_timeout") for it in ("connection", "acse", "dimse", "network"))
    assert f"| {'; '.join(f'{it:g} s' for it in waits)} |" in TEXT
    assert f"For radscore {version('radscore')}." in TEXT
    assert f"| {receiving.MAX_OBJECT_BYTES:,} bytes |" in TEXT
    assert re.search(rf"\| {listener.MAX_ASSOCIATIONS}\. .* {listener.IDLE_SECONDS:g} s ", TEXT)
    rejections = {tuple(map(int, it.split(","))) for it, _ in table("Result, source, reason")}
    assert rejections == set(listener._REASONS)
    assert {int(status, 16) for status, _ in table("Sent")} == {
        receiving.SUCCESS,
        receiving.OUT_OF_RESOURCES,
        receiving.CANNOT_UNDERSTAND,
        receiving.PROCESSING_FAILURE,
        receiving.UNKNOWN_OPERATION,
    }


def test_codes():
    used = [it for it in (*vars(codes).values(), *codes.PROCEDURES.values()) if type(it) is Code]
    private = [it for it in used if it.scheme_designator == codes.PRIVATE_SCHEME]
    assert table("Code value") == [[f"`{it.value}`", it.meaning] for it in private]
    schemes = re.findall(r"\w+", TEXT.partition("## Code sets")[2].partition("|")[0])
    assert {it.scheme_designator for it in used} <= set(schemes)

    name = "original_glcm_Contrast"
    code = feature_codes.describe_features(Imaging(), [name])[name].code
    value = f"F-{hashlib.sha256(name.encode()).hexdigest()[:14].upper()}"
    assert (code.value, code.scheme_designator, code.meaning) == (value, "99RADSCORE", name)
