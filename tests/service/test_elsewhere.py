"""Other engines and other machines give the same score."""

import queue

import pytest

from radscore.model.bundle import open_bundle
from support.dask_cluster import dask_cluster
from support.running_service import probabilities, running_service
from support.service_cases import DEMO_MODEL, cold_probability, new_study, variant_of_demo


def test_a_bundle_on_pyradiomics_is_served(pyradiomics, tmp_path):
    imaging = open_bundle(DEMO_MODEL).manifest.imaging.model_dump(mode="json")
    model = variant_of_demo(tmp_path / "model", imaging=imaging | {"engine": "pyradiomics"})
    images, mask, _ = new_study()
    with running_service(model, tmp_path) as live:
        live.send([*images, mask])
        served = probabilities(live.next_report())
    assert served == [pytest.approx(cold_probability([*images, mask], tmp_path), abs=1e-6)]


def test_one_setting_moves_scoring_to_a_cluster(program, tmp_path):
    images, mask, redraw = new_study()
    with (
        dask_cluster(program, tmp_path) as cluster,
        running_service(DEMO_MODEL, tmp_path, cluster=cluster.settings) as live,
    ):
        live.send([*images, mask])
        first = probabilities(live.next_report())
        cluster.kill("first")
        cluster.kill("second")
        live.send([corrected := redraw(reading=1)])
        with pytest.raises(queue.Empty):
            live.next_report(2)
        cluster.start_worker("third")
        second = probabilities(live.next_report())
    cold = [cold_probability([*images, it], tmp_path) for it in (mask, corrected)]
    assert first + second == cold
