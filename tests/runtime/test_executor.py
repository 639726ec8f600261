import os
import signal
import subprocess
import sys
from concurrent.futures import wait
from functools import partial
from pathlib import Path

import psutil
import pytest

from radscore.errors import Incomplete, Refusal
from radscore.runtime.executor import describe_failure, open_executor, run_each
from radscore.runtime.workers import Executor
from support.jobs_to_run import MEMORY_BYTES, act, eventually, started, wait_for


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def executor():
    with open_executor(2, memory_bytes=MEMORY_BYTES) as executor:
        yield executor


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("crash", "The computation crashed or ran out of memory."),
        ("overeat", "The computation ran out of memory."),
        ("refuse", "A slice is missing."),
        ("bug", "radscore failed with an internal error (KeyError: 'key')."),
    ],
)
def test_a_job_fails_alone(executor, tmp_path, how, words):
    neighbour = executor.submit(wait_for, str(flag := tmp_path / "go"))
    (pid,) = started(flag)
    failing, following = executor.submit(act, how), executor.submit(act, "fine")
    assert describe_failure(failing.exception(60)) == words
    assert following.result(60) != pid
    flag.touch()
    assert neighbour.result(60) == pid


def test_a_job_that_hangs_in_compiled_code_is_stopped():
    with Executor(1, timeout=0.5) as executor:
        pid = executor.submit(act, "fine").result(60)
        error = executor.submit(act, "hang").exception(60)
        assert describe_failure(error) == "The computation ran past its time limit."
        assert gone(pid)
        assert executor.submit(act, "fine").result(60) != pid


@pytest.mark.parametrize("noticed", [False, True])
def test_the_death_of_an_idle_worker_fails_no_job(executor, noticed):
    os.kill(pid := executor.submit(act, "fine").result(60), signal.SIGKILL)
    eventually(lambda: not psutil.pid_exists(pid) if noticed else gone(pid))
    assert executor.submit(act, "fine").result(60) != pid


def test_a_refusal_keeps_its_kind_and_its_worker(executor):
    pid = executor.submit(act, "fine").result(60)
    assert type(executor.submit(act, "refuse").exception(60)) is Incomplete
    assert executor.submit(act, "fine").result(60) == pid


def test_cancelling_stops_a_running_job(executor, tmp_path):
    job = executor.submit(wait_for, str(flag := tmp_path / "never"))
    (pid,) = started(flag)
    assert job.cancel()
    assert wait([job], 60).done
    assert gone(pid)


def test_closing_cancels_what_is_left_and_ends_the_workers(tmp_path):
    with Executor(1) as executor:
        assert executor.slots == 1
        jobs = [executor.submit(wait_for, str(tmp_path / "never")) for _ in range(3)]
        (pid,) = started(tmp_path / "never")
    assert all(job.cancelled() for job in jobs)
    assert gone(pid)


def test_a_failed_preparation_fails_no_job():
    with Executor(1, prepare=partial(act, "refuse")) as executor:
        assert executor.submit(act, "fine").result(60) != os.getpid()


def test_the_kernel_kills_a_worker_first(executor):
    pid = executor.submit(act, "fine").result(60)
    assert Path(f"/proc/{pid}/oom_score_adj").read_text() == "1000\n"


def test_workers_end_with_a_killed_parent(tmp_path):
    script = (
        "import sys, support.jobs_to_run as jobs, radscore.runtime.executor as it;"
        "it.Executor(1).submit(jobs.wait_for, sys.argv[1]).result()"
    )
    flag, tests = tmp_path / "never", Path(__file__).parents[1]
    with subprocess.Popen([sys.executable, "-c", script, flag], cwd=tests) as parent:
        try:
            (pid,) = started(flag)
        finally:
            parent.kill()
    eventually(lambda: gone(pid))


def test_each_item_gets_its_outcome():
    outcomes = dict(run_each(act, ["fine", "crash", "refuse", "fine"], workers=2))
    assert [type(outcomes[index]) for index in range(4)] == [int, Refusal, Refusal, int]
    assert str(outcomes[2]) == "A slice is missing."
