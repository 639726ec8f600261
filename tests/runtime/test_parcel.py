import os
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from radscore.errors import Refusal
from radscore.runtime import parcel
from radscore.runtime.cache import StepCache
from radscore.runtime.cluster import Cluster
from radscore.runtime.executor import open_executor
from support.jobs_to_run import Look, contents, look

TLS = {"certificate": "a.crt", "key": "a.key", "trusted": "ca.crt"}


@pytest.fixture
def shipped(tmp_path_factory):
    kept = tmp_path_factory.mktemp("kept")
    return lambda job: parcel.unpack(parcel.pack(look, job), tmp_path_factory.mktemp("job"), kept)[
        1
    ]


def test_links_and_relative_paths_arrive_as_they_were_seen(shipped, tmp_path, monkeypatch):
    (tmp_path / "far" / "study" / "empty").mkdir(parents=True)
    (tmp_path / "far" / "study" / "1.dcm").write_text("image")
    (tmp_path / "far" / "study" / "loop").symlink_to(tmp_path / "far" / "study")
    (tmp_path / "link").symlink_to(tmp_path / "far" / "study")
    (tmp_path / "far" / "mask").write_text("beside the link's target")
    (tmp_path / "mask").write_text("beside the link")
    monkeypatch.chdir(tmp_path)
    names = ["link", "link/../mask", "mask", "missing"]
    study, far, near, missing = shipped([Path(it) for it in names])
    assert not study.is_relative_to(tmp_path)
    assert sorted(it.name for it in study.iterdir()) == ["1.dcm", "empty"]
    assert (far.read_text(), near.read_text()) == ("beside the link's target", "beside the link")
    assert not missing.exists()


@pytest.mark.parametrize("name", ["a.b.nhdr", "a[1].mhd", "a.hdr", "a.img", "a.img.gz"])
def test_an_image_in_two_files_arrives_whole(shipped, tmp_path, name):
    voxels = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), tmp_path / name)
    (tmp_path / "other.raw").touch()
    path = shipped(tmp_path / name)
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)), voxels)
    assert len(list(path.parent.iterdir())) == 2


def test_a_bundle_keeps_its_path_only_while_its_content_is_the_same(shipped, tmp_path):
    (bundle := tmp_path / "model").mkdir()
    (file := bundle / "graph").write_text("one")
    job = Look({}, StepCache(), bundle)
    first = shipped(job).bundle
    assert contents(first) == contents(bundle)
    assert shipped(job).bundle == first
    modified = file.stat().st_mtime_ns
    file.write_text("two")
    os.utime(file, ns=(modified, modified))
    assert (shipped(job).bundle / "graph").read_text() == "two"
    assert (first / "graph").read_text() == "one"


def test_a_job_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(parcel.MAX_PARCEL_BYTES + 1)
    with pytest.raises(Refusal, match="over the limit of 2,000,000,000 bytes"):
        parcel.pack(look, tmp_path)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"address": "tcp://scheduler.example:8786"}, "unencrypted"),
        ({"address": "tcp://192.0.2.1:8786"}, "unencrypted"),
        ({"address": "tcp://127.0.0.1:8786", **TLS}, "unencrypted"),
        ({"address": "tls://scheduler.example:8786", "key": "a.key"}, "needs 'certificate'"),
        ({"address": "scheduler.example:8786", **TLS}, "not of the form"),
        ({"address": "tls://scheduler.example", **TLS}, "not of the form"),
    ],
)
def test_a_cluster_beyond_this_machine_needs_tls(settings, words):
    with pytest.raises(Refusal, match=words):
        Cluster.from_data(settings, "cluster.yaml")


def test_a_clusters_files_lie_beside_its_settings(tmp_path, monkeypatch):
    settings = Cluster(address="tls://127.0.0.1:8786", **TLS)
    (tmp_path / "cluster.yaml").write_text(settings.model_dump_json())
    monkeypatch.setenv("RADSCORE_CLUSTER", str(tmp_path / "cluster.yaml"))
    with pytest.raises(Refusal, match=f"Cannot read {tmp_path / 'a.crt'}"):
        open_executor(1, cluster=Cluster.of_user())
