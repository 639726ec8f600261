from contextlib import closing

import pytest

from radscore.errors import Refusal
from radscore.phantom.study import phantom_study
from radscore_service.listener import Listener
from radscore_service.registry import versions
from radscore_service.routing import Route, routes_for
from support.running_service import eventually, running_service, send
from support.service_cases import DEMO_MODEL, MODEL, new_study, variant_of_demo

FACTS = {
    "called": ["GIST"],
    "calling": ["CT1"],
    "labels": ["gtv 1"],
    "StudyDescription": ["[A] Neck"],
}


@pytest.mark.parametrize(
    ("conditions", "matches"),
    [
        ({}, True),
        ({"called_ae": "GIST", "calling_ae": ["MR*", "CT?"]}, True),
        ({"called_ae": "GIST", "calling_ae": "MR*"}, False),
        ({"segments": "GTV*"}, True),
        ({"segments": "GTV"}, False),
        ({"headers": {"StudyDescription": "[a] *"}}, True),
        ({"headers": {"StationName": "*"}}, False),
    ],
)
def test_every_condition_must_hold(conditions, matches):
    assert Route(model="m", **conditions).matches(FACTS) is matches


def test_a_generic_label_selects_no_model_and_its_own_name_does():
    assert routes_for({"labels": ["gtv"]}, [], ["gist-ki67"]) == []
    assert routes_for({"labels": ["gist-ki67"]}, [], ["GIST-Ki67"]) == [Route(model="GIST-Ki67")]


@pytest.mark.parametrize("keyword", ["StudyDescriptoin", "PixelData", ""])
def test_a_header_that_could_never_match_is_refused(keyword):
    with pytest.raises(Refusal, match="not the keyword"):
        Route.from_data({"model": "m", "headers": {keyword: "x"}}, "test")


@pytest.fixture(scope="module")
def forwarded():
    return []


@pytest.fixture(scope="module")
def live(tmp_path_factory, forwarded):
    folder = tmp_path_factory.mktemp("routing")
    node = Listener("AUTOSEG", ("127.0.0.1", 0), forwarded.append)
    routes = [
        {"model": MODEL, "called_ae": "DEMO"},
        {"model": "second", "headers": {"StudyDescription": "*both*"}},
        {"model": MODEL, "calling_ae": "MR1", "contour_with": f"AUTOSEG@127.0.0.1:{node.port}"},
    ]
    with running_service(None, folder, routes=routes) as it:
        for bundle in (DEMO_MODEL, variant_of_demo(folder / "second", name="second")):
            row = versions.install(it.service.site, "test", bundle)
            versions.promote(it.service.site, "test", row.name, row.version, "a test")
        yield it
    node.close()


def test_an_unrouted_study_is_recorded_and_scored_once_it_is_sent_to_a_route(live, capsys):
    images, mask, _ = new_study()
    live.send([*images, mask])
    assert live.view(mask).chains == []
    assert live.command("jobs", "--state=not routed") == 0
    assert mask.PatientID in capsys.readouterr().out
    send(live.address.model_copy(update={"ae_title": "DEMO"}), [mask])
    live.settled(mask, "imaging only")


def test_a_segment_with_the_models_name_is_scored_without_a_route(live):
    images, mask, _ = new_study(segments=["Phantom-Demo"])
    live.send([*images, mask])
    assert live.settled(mask, "imaging only").chains[0].model == MODEL


def test_two_models_each_have_their_own_chain(live):
    images, mask, _ = new_study(StudyDescription="For both models")
    send(live.address.model_copy(update={"ae_title": "DEMO"}), [*images, mask])
    live.settled(mask, "imaging only", "imaging only")
    reports = live.held_by_pacs(mask)
    assert len({it.SeriesInstanceUID for it in reports}) == len(reports) == 2


def test_a_scanners_images_go_to_the_contouring_node_whose_seg_is_scored(live, forwarded):
    *images, mask = phantom_study(77)
    live.send(images, "MR1")
    eventually(lambda: all(any(it.PixelData in sent for sent in forwarded) for it in images))
    live.send([mask], "AUTOSEG")
    view = live.settled(mask, "imaging only")
    assert "forwarded" in [it.action for it in view.history]
    assert not any(mask.SOPInstanceUID.encode() in sent for sent in forwarded)


def test_a_contour_that_was_routed_before_its_model_went_live_is_answered(tmp_path):
    with running_service(None, tmp_path, routes=[{"model": MODEL, "calling_ae": "MR2"}]) as live:
        (images, mask, _), (others, unrouted, _) = new_study(), new_study()
        live.send([*images, mask], "MR2")
        live.send([*others, unrouted])
        assert live.view(mask).chains == []
        live.command("models", "install", DEMO_MODEL)
        versions.promote(live.service.site, "test", MODEL, "1", "a test")
        live.settled(mask, "imaging only")
        assert live.view(unrouted).chains == []


def test_a_contours_route_decides_the_destinations_though_its_images_came_first(tmp_path):
    with closing(Listener("RESEARCH", ("127.0.0.1", 0), lambda _: None)) as node:
        settings = {
            "destinations": dict.fromkeys(("pacs", "research"), f"RESEARCH@127.0.0.1:{node.port}"),
            "routes": [{"model": MODEL, "segments": "Phantom*", "destinations": "research"}],
        }
        with running_service(DEMO_MODEL, tmp_path, **settings) as live:
            images, mask, _ = new_study()
            live.send(images)
            live.settled(mask, "waiting")
            live.send([mask])
            (report,) = live.settled(mask, "imaging only").chains[0].reports
    assert {it.destination for it in report.deliveries} == {"research"}
