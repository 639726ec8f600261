"""Senders that stall, send too much or send nonsense, and a disk that fills."""

import os
import random
import resource
import shutil
import socket
import struct
import threading
import tracemalloc
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from radscore_service import listener as listener_module
from radscore_service import network, receiving
from radscore_service.listener import Listener
from radscore_service.spool import Spool
from support.dicom_wire import ACCEPT, DATA, REJECT, BareSender, command, fragment, pdu, request
from support.jobs_to_run import eventually

MEGABYTE = bytes(1_000_000)

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")


@pytest.fixture
def partial_files(tmp_path):
    return lambda: list((tmp_path / "spool" / "partial").iterdir())


@pytest.fixture
def sender(listen, connect):
    sender = connect(listen())
    assert sender.associate()[0] == ACCEPT
    return sender


def test_file_and_folder_are_synced_before_the_answer(sender, spool, monkeypatch):
    synced, fsync = [], os.fsync

    def record(descriptor):
        status = os.fstat(descriptor)
        fsync(descriptor)
        synced.append((status.st_ino, status.st_size, len(spool.incoming())))

    monkeypatch.setattr(os, "fsync", record)
    assert sender.store() == 0
    (path,) = spool.incoming()
    file, folder = path.stat(), path.parent.stat()
    assert synced == [(file.st_ino, file.st_size, 0), (folder.st_ino, folder.st_size, 1)]


def test_uids_and_content_need_not_make_sense(sender, spool, caplog):
    caplog.set_level("DEBUG")
    assert sender.store([b"not DICOM!"], instance=b"../../SECRET" * 20) == 0
    assert sender.store(instance=b"") == 0
    assert [it.read_bytes()[-8:] for it in spool.incoming()] == [b"t DICOM!", b"content."]
    assert "SECRET" not in caplog.text + str(spool.incoming())


def test_a_large_object_takes_little_memory(sender, spool):
    tracemalloc.start()
    try:
        assert sender.store([MEGABYTE] * 100) == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 16_000_000
    (path,) = spool.incoming()
    assert path.stat().st_size > 100_000_000
    path.unlink()


def test_an_object_over_the_limit_fails_alone(sender, spool, partial_files, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_OBJECT_BYTES", 2_000_000)
    assert sender.store([MEGABYTE] * 3) == 0xC000
    assert sender.store([MEGABYTE] * 3, sop_class=uid.VLWholeSlideMicroscopyImageStorage) == 0
    assert not spool.incoming() + partial_files()
    assert sender.store([MEGABYTE] * 2) == 0


def test_a_nearly_full_disk_is_out_of_resources(listen, connect, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)

    def small_disk(_):
        used = sum(it.stat().st_size for it in tmp_path.rglob("*.dcm"))
        return usage._replace(free=10_000_000 - used)

    monkeypatch.setattr(shutil, "disk_usage", small_disk)
    spool = Spool(tmp_path / "small", reserve_bytes=5_000_000)
    (sender := connect(listen(spool))).associate()
    assert [sender.store([MEGABYTE] * size) for size in (8, 4, 2, 0)] == [0xA700, 0, 0xA700, 0]
    assert len(list(tmp_path.rglob("*.dcm"))) == len(spool.incoming()) == 2
    with pytest.raises(OSError, match="kept for the ledger"):
        spool.store(MEGABYTE)


@pytest.mark.parametrize("pieces", [1, 3])
def test_a_failed_write_is_out_of_resources(sender, spool, partial_files, pieces):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, limits[1]))
    try:
        assert sender.store([MEGABYTE] * pieces) == 0xA700
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not spool.incoming() + partial_files()
    assert sender.store([MEGABYTE]) == 0


def test_an_error_in_storing_is_a_failure_that_quotes_nothing(listen, connect, caplog):
    def store(content):
        raise ValueError(content)

    (sender := connect(listen(store))).associate()
    assert sender.store([b"SECRET"]) == 0x0110
    assert "ValueError" in caplog.text
    assert "SECRET" not in caplog.text


def test_another_operation_is_answered(sender, spool):
    assert sender.store(operation=0x0020) == 0x0211
    assert not spool.incoming()


def test_answers_fit_a_senders_short_pdus(listen, connect):
    (sender := connect(listen())).associate(longest=32)
    sender.send(command() + fragment(2, b"content."))
    parts = [sender.answer()[1]]
    while not parts[-1][5] & 2:
        parts.append(sender.answer()[1])
    assert max(map(len, parts)) == 32
    assert b"".join(it[6:] for it in parts).endswith(b"1.2.3.44")


def test_an_object_arrives_whole_however_it_is_cut_into_pdus_and_packets(sender, spool):
    @settings(max_examples=25)
    @given(st.lists(st.integers(0, 70_000), max_size=8), st.integers(1, 3), st.integers(50, 99_999))
    def converse(sizes, per_pdu, packet):
        pieces = [random.Random(number).randbytes(size) for number, size in enumerate(sizes)]
        items = [fragment(0, it)[6:] for it in pieces] + [fragment(2, b"end.")[6:]]
        stream = command() + b"".join(
            pdu(DATA, b"".join(items[at : at + per_pdu])) for at in range(0, len(items), per_pdu)
        )
        for at in range(0, len(stream), packet):
            sender.send(stream[at : at + packet])
        assert sender.status() == 0
        assert spool.incoming()[-1].read_bytes().endswith(b"".join([b"RADSCORE", *pieces, b"end."]))

    converse()


def test_an_object_that_is_cut_off_in_its_last_pdu_is_not_kept(sender, spool, partial_files):
    sender.send(command() + fragment(2, b"nearly whole")[:-1])
    sender.socket.shutdown(socket.SHUT_WR)
    assert sender.answer()[0] is None
    eventually(lambda: not partial_files())
    assert not spool.incoming()


@pytest.mark.parametrize(
    "nonsense",
    [
        struct.pack(">BxI", 4, 2**32 - 1),
        b"GET / HTTP/1.1\r\n\r\n",
        fragment(2, b"data with no command"),
        fragment(3, b"SECRET, and no command"),
        fragment(1, bytes(20_000)),
        command() + pdu(DATA, struct.pack(">IBB", 99, 1, 2) + b"shorter than it says"),
        command() + pdu(DATA, struct.pack(">IBB", 1, 1, 2)),
        command() + pdu(DATA, fragment(0, b"and a stub")[6:] + b"\0"),
        command() + fragment(0, b"half") + command(),
        command() + fragment(2, b"another context", context_id=3),
    ],
    ids=lambda it: str(len(it)),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_nonsense_ends_the_association(sender, spool, partial_files, caplog, nonsense):
    sender.send(nonsense)
    assert sender.is_cut_off()
    eventually(lambda: not partial_files())
    assert not spool.incoming()
    assert "SECRET" not in caplog.text


@pytest.mark.parametrize("stall", ["at once", "in the request", "idle", "in an object"])
def test_a_stalled_sender_is_cut_off(listen, connect, partial_files, monkeypatch, stall):
    greeting = stall in ("at once", "in the request")
    monkeypatch.setattr(network, "GREETING_SECONDS" if greeting else "SILENCE_SECONDS", 0.3)
    sender = connect(listen())
    if not greeting:
        assert sender.associate()[0] == ACCEPT
    if stall == "in the request":
        sender.send(request()[:40])
    if stall == "in an object":
        sender.send(command() + fragment(0, MEGABYTE)[:5000])
    assert sender.is_cut_off()
    eventually(lambda: not partial_files())


def test_silent_connections_take_no_slots(listen, connect):
    listener = listen()
    silent = [connect(listener) for _ in range(listener_module.MAX_NEWCOMERS + 5)]
    assert (sender := connect(listener)).associate()[0] == ACCEPT
    assert sender.store() == 0
    assert all(it.is_cut_off() for it in silent[:5])


def test_when_slots_are_full_the_longest_idle_gives_way(listen, connect, monkeypatch):
    listener = listen()
    first, second, *_ = held = [connect(listener) for _ in range(64)]
    assert {it.associate()[0] for it in held} == {ACCEPT}
    monkeypatch.setattr(listener_module, "IDLE_SECONDS", 600)
    assert connect(listener).associate() == (REJECT, bytes([0, 2, 3, 2]))
    assert listener.rejections == 1
    monkeypatch.setattr(listener_module, "IDLE_SECONDS", 0)
    assert first.store() == 0
    assert connect(listener).associate()[0] == ACCEPT
    assert second.is_cut_off()
    assert first.store() == 0


def test_closing_drops_half_an_object_and_leaves_no_thread(spool, connect, partial_files):
    before = set(threading.enumerate())
    with closing(Listener("RADSCORE", ("127.0.0.1", 0), spool)) as listener:
        silent, busy = connect(listener), connect(listener)
        busy.associate()
        busy.send(command() + fragment(0, MEGABYTE))
        eventually(partial_files)
    assert busy.is_cut_off()
    assert silent.is_cut_off()
    assert not spool.incoming() + partial_files()
    eventually(lambda: set(threading.enumerate()) <= before, seconds=10)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_damaged_conversation_harms_the_listener(listen, partial_files):
    listener = listen()
    threads = set(threading.enumerate())
    parts = request(), command() + fragment(0, b"half") + fragment(2, b"rest")

    @settings(max_examples=150)
    @given(st.integers(0, 1), st.dictionaries(st.integers(0, 190), st.integers(0, 255), max_size=3))
    def converse(which, changes):
        damaged = bytearray(parts[which])
        for place, value in changes.items():
            damaged[place % len(damaged)] = value
        with closing(BareSender(listener.port)) as sender, suppress(OSError):
            if which:
                sender.associate()
            sender.send(damaged)
            sender.socket.shutdown(socket.SHUT_WR)
            while sender.answer()[0]:
                pass

    converse()
    eventually(lambda: set(threading.enumerate()) <= threads, seconds=10)
    assert not partial_files()
    with closing(BareSender(listener.port)) as sender:
        sender.associate()
        assert sender.store() == 0
