"""From a real study's arrival to its report in Orthanc, against a plain script."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low

import numpy as np
import SimpleITK as sitk
import yaml
from inputs import StudyCopy
from measure import Cost, Meter
from parts import compared, table_head, table_row
from real_data import data
from servers import hospital_in
from service_itk import FEATURES
from service_paths import FROM_CONTOUR, FROM_FIRST_IMAGE, from_contour, from_first_image, to_reports

from radscore.case.select import select_case
from radscore.dicom.study import read_folder
from radscore.model.bundle import checksums, open_bundle
from radscore.model.imaging import Imaging
from radscore.model.scope import Scope
from radscore.pipeline.features import Extractor
from radscore.pipeline.selfcheck import reference_case
from radscore.runtime.cache import StepCache
from radscore.runtime.cores import usable_cores
from radscore.tables.write import write_csv
from soak.hospital import radscore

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


def script_cost(folder: Path, shares: list[list[StudyCopy]], ours: dict[str, float]) -> Cost:
    """With a process for each share of the studies."""
    script = [sys.executable, Path(__file__).with_name("service_itk.py"), folder]
    with Meter(os.getpid()) as meter:
        running = [
            subprocess.Popen([*script, *(it.folder for it in share)], stdout=subprocess.PIPE)
            for share in shares
        ]
        lines = [line for it in running for line in it.communicate()[0].splitlines()]
    assert len(lines) == sum(map(len, shares))
    for name, value in json.loads(lines[0]).items():
        assert np.isclose(value, ours[name], SAME_FEATURE), (name, value, ours[name])
    return meter.added


def measure(folder: Path, rounds: int) -> Iterator[str]:
    features = build_model(folder)
    sources = {name: data("sarcoma-t1-t2") / series for name, series in SERIES.items()}
    copies = (StudyCopy(sources, folder / "sent", number) for number in range(1, 1000))
    script, after_masks, at_once = [], [], []
    with hospital_in(folder, model=str(folder / "model")) as live:
        for _ in range(rounds):
            after_masks.append(from_contour(live, study := next(copies)))
            at_once.append(from_first_image(live, next(copies)))
            script.append(script_cost(folder, [[study]], features))
            shutil.rmtree(folder / "sent")
        batch = [next(copies) for _ in range(BATCH)]
        ours = to_reports(live, [path for it in batch for path in (*it.images, *it.masks)], batch)
    shares = [batch[it :: usable_cores()] for it in range(min(usable_cores(), BATCH))]
    theirs = script_cost(folder, shares, features)

    yield f"sarcoma-t1-t2, 13 features of two sequences with N4. Median of {rounds}.\n"
    yield table_head(("To the report in Orthanc", "radscore", "Plain script", "Times as fast"))
    for title, costs in ((FROM_CONTOUR, after_masks), (FROM_FIRST_IMAGE, at_once)):
        yield table_row(compared(title, median_low(costs), median_low(script)))
    rate = 3600 * BATCH / ours.seconds
    yield table_row(compared(f"{BATCH} studies at once: {rate:,.0f} an hour", ours, theirs))
