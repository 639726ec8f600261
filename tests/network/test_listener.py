"""The listener and real senders: dcmtk, Orthanc and pynetdicom."""

import io
import os
import ssl
import subprocess

import pytest
from pydicom import Dataset, dcmread, uid
from pydicom.dataset import FileMetaDataset
from pynetdicom import AE, build_role, evt
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelGet as Get

from radscore.errors import Refusal
from radscore_service import network
from radscore_service.listener import Listener
from radscore_service.peers.address import Sender
from support.certificates import make_authority
from support.dicom_wire import ACCEPT, ECHO_CLASS, REJECT
from support.jobs_to_run import eventually
from support.orthanc import orthanc

PRIVATE_CLASS = "1.3.12.2.1107.5.9.1"
PRIVATE_SYNTAX = "1.2.840.113619.5.2"
EXPLICIT, IMPLICIT = uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian


def image(sop_class=uid.CTImageStorage, size=1000):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = EXPLICIT
    dataset.SOPClassUID, dataset.SOPInstanceUID = sop_class, uid.generate_uid()
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = "1.2.3", "1.2.3.4"
    dataset.PatientName, dataset.PatientID = "Secret^Name", "SECRET-ID"
    dataset.add_new("PixelData", "OB", os.urandom(size))
    return dataset


def saved(dataset, folder):
    folder.mkdir(exist_ok=True)
    dataset.save_as(path := folder / dataset.SOPInstanceUID, enforce_file_format=True)
    return path


@pytest.fixture
def dcmtk(program):
    def run(name, listener, *options, files=(), called="RADSCORE"):
        address = ("-aec", called, "127.0.0.1", str(listener.port))
        command = [program(name), *options, *address, *files]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return run


@pytest.mark.parametrize("option", ["-xe", "-xi", "-xb", "-xd"])
def test_what_dcmtk_sends_is_what_is_stored(listen, spool, dcmtk, program, tmp_path, option):
    sent = image(size=3_000_000)
    listener = listen(other_titles=["SARCOMA"])
    options = (option, "-R", "-aet", "CT 1")
    done = dcmtk("storescu", listener, *options, files=[saved(sent, tmp_path)], called="SARCOMA")
    assert done.returncode == 0, done.stderr
    (path,) = spool.incoming()
    stored = dcmread(path)
    assert (stored.PixelData, stored.PatientID) == (sent.PixelData, sent.PatientID)
    assert stored.file_meta.MediaStorageSOPInstanceUID == sent.SOPInstanceUID
    assert stored.file_meta.SendingApplicationEntityTitle == "CT 1"
    assert stored.file_meta.ReceivingApplicationEntityTitle == "SARCOMA"
    assert path.stat().st_mode & 0o777 == 0o600
    dump = subprocess.run([program("dcmdump"), path], capture_output=True, check=True)
    assert not dump.stderr


def test_a_function_gets_whole_files(listen, dcmtk, tmp_path):
    received, sent = [], image(size=300_000)
    listener = listen(received.append)
    assert dcmtk("echoscu", listener).returncode == 0
    assert dcmtk("storescu", listener, "-R", files=[saved(sent, tmp_path)]).returncode == 0
    assert [type(it) for it in received] == [bytes]
    assert dcmread(io.BytesIO(received[0])) == sent


def test_32_senders_at_once_lose_nothing(listen, spool, program, tmp_path):
    listener, sent = listen(), {}
    for number in range(32):
        for dataset in (image(size=200_000) for _ in range(8)):
            saved(dataset, tmp_path / str(number))
            sent[dataset.SOPInstanceUID] = dataset.PixelData
    command = [program("storescu"), "-R", "+sd", "-aec", "RADSCORE", "127.0.0.1"]
    senders = [
        subprocess.Popen([*command, str(listener.port), tmp_path / str(it)]) for it in range(32)
    ]
    assert [sender.wait(120) for sender in senders] == [0] * 32
    stored = [dcmread(path) for path in spool.incoming()]
    assert len(stored) == len(sent)
    assert {it.SOPInstanceUID: it.PixelData for it in stored} == sent
    assert listener.rejections == 0


def negotiated(listener, *contexts):
    entity = AE()
    for context in ((ECHO_CLASS, IMPLICIT), *contexts):
        entity.add_requested_context(*context)
    association = entity.associate("127.0.0.1", listener.port, ae_title="RADSCORE")
    accepted = {it.context_id: it.transfer_syntax[0] for it in association.accepted_contexts}
    association.release()
    return [accepted.get(3 + 2 * number) for number in range(len(contexts))]


def test_lossless_syntaxes_are_preferred_and_all_that_core_decodes_are_accepted(listen):
    lossy = [uid.JPEGBaseline8Bit, uid.JPEG2000, uid.JPEGLSNearLossless]
    alone = ["1.2.840.10008.1.2.4.110", "1.2.840.10008.1.2.1.98", "1.2.840.10008.1.2.8.1", *lossy]
    offers = [
        [IMPLICIT, uid.JPEGLosslessSV1, EXPLICIT],
        [*lossy, IMPLICIT],
        [*lossy, IMPLICIT, uid.JPEG2000Lossless],
        *([it] for it in alone),
    ]
    chosen = negotiated(listen(), *((uid.MRImageStorage, it) for it in offers))
    assert chosen == [EXPLICIT, IMPLICIT, uid.JPEG2000Lossless, *alone]


def test_an_undecodable_syntax_is_refused_only_if_the_sender_has_a_better_one(listen, caplog):
    chosen = negotiated(
        listen(),
        (uid.CTImageStorage, PRIVATE_SYNTAX),
        (uid.CTImageStorage, IMPLICIT),
        (uid.MRImageStorage, PRIVATE_SYNTAX),
        (uid.VideoEndoscopicImageStorage, uid.MPEG4HP41),
        (uid.VideoEndoscopicImageStorage, IMPLICIT),
        (Get, IMPLICIT),
    )
    assert chosen == [None, IMPLICIT, PRIVATE_SYNTAX, uid.MPEG4HP41, IMPLICIT, None]
    assert "'CT Image Storage' (transfer syntax(es) not supported)" in caplog.text
    assert "GET' (abstract syntax not supported)" in caplog.text


@pytest.mark.parametrize(
    "sop_class",
    [PRIVATE_CLASS, "1.2.840.10008.5.1.4.1.1.6", uid.HangingProtocolStorage, uid.RTDoseStorage],
)
def test_objects_of_no_use_do_not_fail_a_transfer(listen, connect, sop_class):
    sender = connect(listen())
    sender.associate(sop_class=sop_class)
    assert sender.store(sop_class=sop_class) == 0


@pytest.mark.parametrize(
    ("network_allowed", "calling", "called", "reason"),
    [
        ("127.0.0.0/8", "STRANGER", "RADSCORE", 3),
        ("127.0.0.2/32", "SCANNER", "RADSCORE", 3),
        ("127.0.0.0/8", "SCANNER", "OTHER", 7),
    ],
)
def test_strangers_are_rejected(listen, connect, caplog, network_allowed, calling, called, reason):
    listener = listen(senders=[Sender(ae_title="SCANNER", address=network_allowed)])
    answer = connect(listener).associate(calling=calling, called=called)
    assert answer == (REJECT, bytes([0, 1, 1, reason]))
    assert listener.rejections == 1
    assert f"Rejected '{calling}' at 127.0.0.1, calling '{called}'" in caplog.text


def test_a_listed_sender_is_accepted(listen, connect):
    listener = listen(senders=[Sender(ae_title="SCANNER", address="127.0.0.1")])
    assert connect(listener).associate()[0] == ACCEPT


def test_a_port_in_use_is_refused_in_words(listen, spool):
    with pytest.raises(Refusal, match=r"Cannot listen on 127\.0\.0\.1:\d+: Address already in use"):
        Listener("RADSCORE", ("127.0.0.1", listen().port), spool)


def test_tls_admits_only_trusted_senders_and_waits_for_none(
    listen, connect, spool, dcmtk, program, tmp_path
):
    ours = make_authority(program("openssl"), tmp_path / "ours", "service", "scanner")
    (stranger,) = make_authority(program("openssl"), tmp_path / "other", "stranger").values()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=ours["service"]["trusted"])
    context.load_cert_chain(ours["service"]["certificate"], ours["service"]["key"])
    context.verify_mode = ssl.CERT_REQUIRED
    listener, sent = listen(tls=context), image(size=2_000_000)
    # A handshake that starts and goes no further.
    (slow := connect(listener)).send(b"\x16\x03\x01\x02\x00\x01")

    def send(who):
        options = ("-R", "+tls", who["key"], who["certificate"], "+cf", ours["service"]["trusted"])
        return dcmtk("storescu", listener, *options, files=[saved(sent, tmp_path)]).returncode

    assert send(ours["scanner"]) == 0
    slow.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        slow.socket.recv(1)
    assert send(stranger) != 0
    assert dcmtk("echoscu", listener).returncode != 0
    eventually(lambda: listener.rejections == 2)
    assert [dcmread(it) for it in spool.incoming()] == [sent]


def test_orthanc_pushes_and_is_pulled_from_alike(listen, spool, program, tmp_path):
    sent, pulled = [image(size=600_000), image(PRIVATE_CLASS)], []
    listener = listen()
    with orthanc(program, tmp_path / "pacs") as pacs:
        ours = {"AET": "RADSCORE", "Host": "127.0.0.1", "Port": listener.port}
        pacs.http.put("/modalities/radscore", json=ours).raise_for_status()
        first = pacs.upload(sent[:1])
        entity = network.application_entity("RADSCORE")
        entity.add_requested_context(Get)
        entity.add_requested_context(uid.CTImageStorage, network.TRANSFER_SYNTAXES)
        keep = (evt.EVT_C_STORE, lambda event: pulled.append(network.file_bytes(event)) or 0)
        association = entity.associate(
            *("127.0.0.1", pacs.port),
            ae_title="ORTHANC",
            ext_neg=[build_role(uid.CTImageStorage, scp_role=True)],
            evt_handlers=[network.NO_DELAY, keep],
        )
        query = Dataset()
        query.QueryRetrieveLevel, query.StudyInstanceUID = "STUDY", "1.2.3"
        assert [status.Status for status, _ in association.send_c_get(query, Get)][-1] == 0
        association.release()
        pacs.send(first + pacs.upload(sent[1:]))
    assert [dcmread(it) for it in spool.incoming()] == sent
    assert pulled == [spool.incoming()[0].read_bytes()]
