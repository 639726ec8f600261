"""From a real study's arrival to its report in Orthanc, against a plain script."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
import yaml
from pydicom.uid import generate_uid
from real_data import data
from receiving import program
from service_itk import FEATURES

from radscore.case.select import select_case
from radscore.dicom.study import read_folder
from radscore.model.bundle import checksums, open_bundle
from radscore.model.imaging import Imaging
from radscore.model.scope import Scope
from radscore.pipeline.features import Extractor
from radscore.pipeline.selfcheck import reference_case
from radscore.runtime.cache import StepCache
from radscore.runtime.executor import usable_cores
from radscore.tables.write import write_csv
from radscore_service.config import SiteConfig
from soak.hospital import Hospital, hospital, radscore
from support.running_service import probabilities

QUIET_SECONDS = SiteConfig().quiet_seconds
SERIES = {"t1": "MR_T1", "t2fs": "MR_T2"}
BATCH = 8
# The script interpolates N4's field otherwise, and computes in single precision.
SAME_FEATURE = 0.05


def build_model(folder: Path) -> dict[str, float]:
    """The head and neck recipe's imaging, with made-up weights. Gives the study's features.

    It also writes the masks that the script is handed.
    """
    recipe = yaml.safe_load((Path(__file__).parents[1] / "models" / "hnscc-ki67.yaml").read_text())
    images = {"t2fs": {"sequence": "T2FS"}, "t1": {"sequence": "T1-UNSTATED"}}
    own = {"images": images, "regions": {"lesion": {"segments": ["GTV_Mass"]}}}
    imaging, scope = Imaging.model_validate(recipe["imaging"] | own), Scope(modality="MR")
    case = select_case(read_folder(data("sarcoma-t1-t2")), scope, imaging)
    for (_, name), mask in (masks := case.lesions[0].masks).items():
        sitk.WriteImage(mask.to_sitk(), folder / f"{name}.nrrd")
    features = Extractor.from_case(imaging, case, StepCache()).features(masks, FEATURES)

    random = np.random.default_rng(0)
    values = [features[it] for it in FEATURES] * random.normal(1, 0.2, (100, len(FEATURES)))
    outcomes = values[:, 0] * random.normal(1, 0.1, 100) > features[FEATURES[0]]
    rows = [(it, int(outcomes[it]), *values[it]) for it in range(100)]
    write_csv(table := folder / "table.csv", ["id", "outcome", *FEATURES], rows)
    fitting = {"selection": [], "signature": {"classifiers": {"svm": {"kernel": "rbf"}}}}
    recipe = {"name": "sarcoma", "outcome": {"name": "Made-up outcome"}, "training": fitting}
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    status, said = radscore("train", folder / "recipe.yaml", "--features", table, "--out", folder)
    assert status == 0, said

    bundle, phantom = folder / "model", reference_case(imaging, FEATURES)
    model = open_bundle(bundle)
    assert len(model.manifest.features) == 13
    expected = {"features": phantom.features}
    manifest = model.manifest.model_dump(mode="json") | {
        "imaging": imaging.model_dump(mode="json"),
        "scope": scope.model_dump(mode="json"),
        "phantom_case": expected | {"probability": model.score(phantom.features).probability},
    }
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    (bundle / "phantom.npz").write_bytes(phantom.archive)
    files = {it.name: it.read_bytes() for it in bundle.iterdir() if it.name != "SHA256SUMS"}
    (bundle / "SHA256SUMS").write_bytes(checksums(files))
    return features


class StudyCopy:
    """With UIDs of its own, and one other voxel in each slice, so that no cache knows it."""

    def __init__(self, folder: Path, number: int) -> None:
        self.folder = folder / str(number)
        self.images: list[Path] = []
        self.masks: list[Path] = []
        for name, series in SERIES.items():
            (self.folder / name).mkdir(parents=True)
            for source in sorted((data("sarcoma-t1-t2") / series).rglob("*.dcm")):
                dataset = pydicom.dcmread(source)
                for element in (*dataset.iterall(), *dataset.file_meta):
                    if element.keyword.endswith("InstanceUID"):
                        element.value = generate_uid(entropy_srcs=[element.value, str(number)])
                if "PixelData" in dataset:
                    dataset.PixelData = number.to_bytes(2, "little") + dataset.PixelData[2:]
                    self.images.append(path := self.folder / name / source.name)
                else:
                    self.masks.append(path := self.folder / f"{name}.dcm")
                dataset.save_as(path)
        self.uid = dataset.StudyInstanceUID


def seconds_to_reports(live: Hospital, paths: list[Path], studies: list[StudyCopy]) -> float:
    """From the start of the sender."""
    start = time.perf_counter()
    assert live.send(paths) == len(paths)
    for study in studies:
        live.await_report(study.uid)
    seconds = time.perf_counter() - start
    for study in studies:
        (report,) = live.pacs.datasets(Modality="SR", StudyInstanceUID=study.uid)
        assert probabilities(report), "it was not scored"
    live.await_idle()
    return seconds


def script_seconds(folder: Path, shares: list[list[StudyCopy]], ours: dict[str, float]) -> float:
    """With a process for each share of the studies."""
    script = [sys.executable, Path(__file__).with_name("service_itk.py"), folder]
    start = time.perf_counter()
    running = [
        subprocess.Popen([*script, *(it.folder for it in share)], stdout=subprocess.PIPE)
        for share in shares
    ]
    lines = [line for it in running for line in it.communicate()[0].splitlines()]
    seconds = time.perf_counter() - start
    assert len(lines) == sum(map(len, shares))
    for name, value in json.loads(lines[0]).items():
        assert np.isclose(value, ours[name], SAME_FEATURE), (name, value, ours[name])
    return seconds


def measure(folder: Path, rounds: int) -> Iterator[str]:
    features = build_model(folder)
    copies = (StudyCopy(folder / "sent", number) for number in range(1, 1000))
    script, after_masks, at_once = [], [], []
    with hospital(program, folder, model=str(folder / "model")) as live:
        for _ in range(rounds):
            study, other = next(copies), next(copies)
            assert live.send(study.images) == len(study.images)
            time.sleep(QUIET_SECONDS + 0.5)
            live.await_idle()
            after_masks.append(seconds_to_reports(live, study.masks, [study]))
            everything = [*other.images, *other.masks]
            at_once.append(seconds_to_reports(live, everything, [other]) - QUIET_SECONDS)
            script.append(script_seconds(folder, [[study]], features))
            shutil.rmtree(folder / "sent")
        batch = [next(copies) for _ in range(BATCH)]
        everything = [path for it in batch for path in (*it.images, *it.masks)]
        ours = 3600 * BATCH / seconds_to_reports(live, everything, batch)
    shares = [batch[it :: usable_cores()] for it in range(min(usable_cores(), BATCH))]
    theirs = 3600 * BATCH / script_seconds(folder, shares, features)

    yield f"sarcoma-t1-t2, 13 features of two sequences with N4. Median of {rounds}.\n"
    yield "| To the report in Orthanc | radscore | Plain script | Times as fast |"
    yield "|---|--:|--:|--:|"
    plain = statistics.median(script)
    for title, times in (
        ("From the masks, with the images received", after_masks),
        ("From the first image, less the quiet period", at_once),
    ):
        own = statistics.median(times)
        yield f"| {title} | {own:.2f} s | {plain:.1f} s | {plain / own:.1f} |"
    yield f"| Studies an hour, {BATCH} at once | {ours:.0f} | {theirs:.0f} | {ours / theirs:.1f} |"
