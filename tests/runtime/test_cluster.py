"""A real scheduler and two workers, over TLS. The last tests take the cluster apart."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from radscore.cli.main import main
from radscore.phantom.study import phantom_study, write_study
from radscore.runtime import dask_executor
from radscore.runtime.cache import StepCache
from radscore.runtime.cluster import Cluster, ClusterUnavailable
from radscore.runtime.executor import describe_failure, open_executor, run_each
from support.certificates import make_authority
from support.dask_cluster import dask_cluster
from support.jobs_to_run import (
    MEMORY_BYTES,
    Look,
    act,
    contents,
    eventually,
    look,
    started,
    wait_for,
)

RECIPE = Path(__file__).parents[2] / "tools" / "phantom-demo.yaml"


@pytest.fixture(scope="module")
def cluster(program, tmp_path_factory):
    with dask_cluster(program, tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def executor(cluster):
    settings = Cluster(**cluster.settings)
    with open_executor(1, memory_bytes=MEMORY_BYTES, cluster=settings) as executor:
        eventually(lambda: executor.slots == 2)
        yield executor


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(dask_executor, "PATIENCE_SECONDS", 2.0)


def use_for_cohorts(settings, folder, monkeypatch):
    (folder / "cluster.yaml").write_text(json.dumps(settings))
    monkeypatch.setenv("RADSCORE_CLUSTER", str(folder / "cluster.yaml"))


def leftovers(cluster):
    return list(cluster.folder.rglob("radscore-job-*"))


def test_a_job_carries_its_files_and_leaves_none(executor, cluster, tmp_path):
    for name in ("SECRET/series/1.dcm", "SECRET/2.dcm", "mask.nii", "model/graph.onnx"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(4_000_000))
        os.utime(path, ns=(0, 10**18 + len(name)))
    paths = {"study": tmp_path / "SECRET", "mask": tmp_path / "mask.nii"}
    job = Look(paths, StepCache(tmp_path / "cache"), tmp_path / "model")
    seen = executor.submit(look, job).result(60)
    assert seen["files"] == {name: contents(path) for name, path in paths.items()}
    assert seen["bundle"][1] == contents(tmp_path / "model")
    for place in (*seen["places"], seen["bundle"][0], seen["cache"]):
        assert Path(place).is_relative_to(cluster.folder)
    assert not list(cluster.folder.rglob("*.dcm")) + leftovers(cluster)

    missing = Look({"study": tmp_path / "SECRET" / "3.dcm"}, StepCache())
    error = executor.submit(look, missing).exception(60)
    assert str(error) == f"{missing.paths['study']} does not exist."
    assert "SECRET" not in cluster.log()


def test_a_job_fails_alone(executor, tmp_path):
    neighbour = executor.submit(wait_for, str(flag := tmp_path / "go"))
    (pid,) = started(flag)
    jobs = [executor.submit(act, how) for how in ("crash", "overeat", "refuse", "fine")]
    assert [describe_failure(job.exception(60)) for job in jobs[:3]] == [
        "The computation crashed or ran out of memory.",
        "The computation ran out of memory.",
        "A slice is missing.",
    ]
    assert jobs[3].result(60) != pid
    flag.touch()
    assert neighbour.result(60) == pid


def test_cancelling_stops_the_job_on_its_worker(executor, cluster, tmp_path):
    job = executor.submit(wait_for, str(flag := tmp_path / "never"))
    (pid,) = started(flag)
    job.cancel()
    eventually(lambda: not psutil.pid_exists(pid) and not leftovers(cluster))


def test_a_job_that_hangs_is_stopped(cluster):
    with open_executor(1, timeout=0.5, cluster=Cluster(**cluster.settings)) as executor:
        assert type(executor.submit(act, "hang").exception(60)) is TimeoutError


def test_another_version_of_radscore_runs_nothing(executor, monkeypatch):
    monkeypatch.setattr(dask_executor, "VERSION", "0.0.1")
    with pytest.raises(ClusterUnavailable, match=r"and this is 0\.0\.1"):
        executor.submit(act, "fine").result(60)


@pytest.mark.usefixtures("executor")
def test_a_cohort_gives_the_same_table_as_on_one_machine(cluster, tmp_path, monkeypatch):
    for seed in range(3):
        write_study(phantom_study(seed), tmp_path / str(seed))
    (tmp_path / "cohort.csv").write_text("id,path\na,0\nb,1\nc,2\nd,missing\n")
    command = ["extract", f"--cohort={tmp_path / 'cohort.csv'}", f"--recipe={RECIPE}"]
    assert main([*command, "--workers=1", f"--out={tmp_path / 'here.csv'}"]) == 0
    use_for_cohorts(cluster.settings, tmp_path, monkeypatch)
    monkeypatch.setattr("radscore.runtime.executor.Executor", None)
    assert main([*command, f"--out={tmp_path / 'there.csv'}"]) == 0
    table = (tmp_path / "there.csv").read_text()
    assert table == (tmp_path / "here.csv").read_text()
    assert len(table.splitlines()) == 4
    assert not leftovers(cluster)


@pytest.mark.usefixtures("executor", "impatient")
def test_a_strangers_certificate_ends_a_cohort(cluster, program, tmp_path, monkeypatch):
    stranger = make_authority(program("openssl"), tmp_path, "stranger")["stranger"]
    settings = cluster.settings | stranger | {"trusted": cluster.settings["trusted"]}
    use_for_cohorts(settings, tmp_path, monkeypatch)
    with pytest.raises(ClusterUnavailable, match="The cluster at tls://"):
        list(run_each(act, ["fine"] * 3))


def test_a_killed_workers_job_moves_on_and_its_files_go(executor, cluster, tmp_path):
    job = executor.submit(wait_for, str(flag := tmp_path / "go"))
    (pid,) = started(flag)
    psutil.Process(pid).parent().kill()
    started(flag, count=2)
    flag.touch()
    assert job.result(60) != pid
    eventually(lambda: executor.slots == 2 and not leftovers(cluster))


def test_a_lost_scheduler_is_no_fault_of_the_job_and_is_found_again(
    executor, cluster, tmp_path, monkeypatch
):
    for lose, restore in (
        (lambda it: it.send_signal(signal.SIGSTOP), lambda it: it.send_signal(signal.SIGCONT)),
        (lambda _: cluster.kill("scheduler"), lambda _: restart(cluster)),
    ):
        scheduler = cluster.processes["scheduler"]
        job = executor.submit(wait_for, str(flag := tmp_path / os.urandom(4).hex()))
        started(flag)
        with monkeypatch.context() as patch:
            patch.setattr(dask_executor, "PATIENCE_SECONDS", 1.0)
            lose(scheduler)
            assert type(job.exception(60)) is ClusterUnavailable
            eventually(lambda: not executor.slots)
            with pytest.raises(ClusterUnavailable, match="cannot be reached"):
                executor.submit(act, "fine").result(60)
        restore(scheduler)
        eventually(lambda: executor.slots)
        assert executor.submit(act, "fine").result(60)
        eventually(lambda: not leftovers(cluster))


def restart(cluster):
    """A Dask worker ends with its scheduler, and is for a service manager to start again."""
    cluster.start_scheduler()
    cluster.processes["first"].wait(60)
    cluster.start_worker("first")
