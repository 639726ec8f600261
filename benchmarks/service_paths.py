"""Each way that a study comes to the service, timed until its report is in Orthanc."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median_low

from inputs import StudyCopy, any_size_model, phantoms
from measure import Cost, Meter
from parts import AT_TWO_SIZES, table_head, table_row
from servers import PHANTOM_SITE, QUIET_SECONDS, hospital_in, program

from soak.hospital import Hospital
from support.dask_cluster import dask_cluster
from support.orthanc import Orthanc, orthanc
from support.running_service import probabilities
from support.service_cases import MODEL

FROM_CONTOUR = "From the masks, with the images received"
FROM_FIRST_IMAGE = "From the first image, less the quiet period"
ROUNDS = 3
Settings = dict[str, object]


def to_reports(live: Hospital, paths: list[Path], studies: list[StudyCopy]) -> Cost:
    """From the start of the sender."""
    with Meter(live.service.process.pid) as meter:
        assert live.send(paths) == len(paths)
        for study in studies:
            live.await_report(study.uid)
    for study in studies:
        (report,) = live.pacs.datasets(Modality="SR", StudyInstanceUID=study.uid)
        assert probabilities(report), "it was not scored"
    live.await_idle()
    return meter.total


def from_contour(live: Hospital, study: StudyCopy) -> Cost:
    assert live.send(study.images) == len(study.images)
    time.sleep(QUIET_SECONDS + 0.5)
    live.await_idle()
    return to_reports(live, study.masks, [study])


def from_first_image(live: Hospital, study: StudyCopy) -> Cost:
    cost = to_reports(live, [*study.images, *study.masks], [study])
    return replace(cost, seconds=cost.seconds - QUIET_SECONDS)


def from_archive(live: Hospital, study: StudyCopy) -> Cost:
    live.pacs.upload(study.images)
    return to_reports(live, study.masks, [study])


def to_node(node: Orthanc, live: Hospital, study: StudyCopy) -> Cost:
    with Meter(live.service.process.pid) as meter:
        assert live.send(study.images) == len(study.images)
        while len(node.find(StudyInstanceUID=study.uid)) < len(study.images):
            time.sleep(0.05)
    live.await_idle()
    return replace(meter.total, seconds=meter.total.seconds - QUIET_SECONDS)


def ways(folder: Path) -> Iterator[tuple[str, Callable[[Hospital, StudyCopy], Cost], Settings]]:
    yield FROM_CONTOUR, from_contour, {}
    yield "The same, to DICOMweb", from_contour, {"link": "dicomweb"}
    with dask_cluster(program, folder / "dask") as cluster:
        yield "The same, on two Dask workers", from_contour, {"cluster": cluster.settings}
    yield FROM_FIRST_IMAGE, from_first_image, {}
    yield "The same, with TLS both ways", from_first_image, {"link": "tls"}
    for retrieve in ("get", "move"):
        title = f"From the mask, fetching by C-{retrieve.upper()}"
        yield title, from_archive, {"retrieve": retrieve}
    with orthanc(program, folder / "node", Plugins=[]) as node:
        routes = [{"model": MODEL, "contour_with": node.address}]
        title = "Images to a contouring node, less the quiet period"
        yield title, partial(to_node, node), {"routes": routes}


def sizes(folder: Path) -> Iterator[str]:
    site = PHANTOM_SITE | {"model": str(any_size_model(folder))}
    studies = [
        [StudyCopy({"t1": it}, folder / "sent", ROUNDS * size + run) for run in range(ROUNDS)]
        for size, it in enumerate(phantoms(folder))
    ]
    yield f"A phantom of 2 million voxels, to its report in Orthanc. Median of {ROUNDS}.\n"
    yield table_head(AT_TWO_SIZES)
    for number, (title, way, settings) in enumerate(ways(folder)):
        with hospital_in(folder / str(number), **site, **settings) as live:
            costs = [median_low([way(live, it) for it in copies]) for copies in studies]
        yield table_row((title, *costs))
