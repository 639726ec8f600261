"""Made-up studies, models and tables, of any size."""

import fnmatch
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from parts import SCALES
from pydicom.uid import generate_uid
from real_data import data

from radscore.model.bundle import checksums, open_bundle
from radscore.model.imaging import Imaging
from radscore.model.recipe import BUILT_IN, load_recipe
from radscore.phantom.study import phantom_study, write_study
from radscore.phantom.volumes import GRID
from radscore.pipeline.features import feature_columns
from radscore.pipeline.selfcheck import reference_case
from radscore.tables.write import write_csv
from radscore.volume import Grid

DEMO = BUILT_IN / "phantom-demo/1"
MATRIX = np.array([256, 256, 30])
# Each paper's number of patients.
PAPERS = {
    "hnscc-ki67": 351,
    "meningioma-ki67": 306,
    "npc-node-response": 145,
    "gist-ki67": 149,
    "cervical-node-metastasis": 124,
    "auto": 200,
}


def phantoms(scratch: Path, *, finer: bool = False, **options: Any) -> Iterator[Path]:
    """Studies of 2 million voxels and of ten times that, each with the folders image and mask.

    They grow in their field of view or, if `finer`, in resolution, so that the contour grows too.
    """
    for scale in SCALES:
        folder = scratch / "-".join(map(str, ("phantom", scale, finer, *options.values())))
        if not folder.exists():
            size = np.round(MATRIX * scale ** (1 / 3)).astype(int)
            spacing = np.multiply(GRID.spacing, GRID.size / size if finer else 1)
            grid = Grid(*(tuple(it.tolist()) for it in (size, spacing, (1 - size) / 2 * spacing)))
            *images, mask = phantom_study(7, grid=grid, **options)
            write_study(images, folder / "image")
            write_study([mask], folder / "mask")
        yield folder


def write_ct(folder: Path, slices: int) -> Path:
    """A new study that repeats one real slice, with its header, along the normal."""
    folder.mkdir(parents=True)
    image = pydicom.dcmread(data("dcmqi-seg") / "segmentations/ct-3slice/01.dcm")
    assert (image.Rows, image.Columns, image.BitsAllocated) == (512, 512, 16)
    image.StudyInstanceUID, image.SeriesInstanceUID = generate_uid(), generate_uid()
    x, y, _ = image.ImagePositionPatient
    for z in range(slices):
        image.SOPInstanceUID = image.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        image.ImagePositionPatient, image.InstanceNumber = [x, y, z], z + 1
        image.save_as(folder / f"{z}.dcm")
    return folder


class StudyCopy:
    """With UIDs of its own, and one other voxel in each slice, so that no cache knows it."""

    def __init__(self, sources: dict[str, Path], folder: Path, number: int) -> None:
        self.folder = folder / str(number)
        self.images: list[Path] = []
        self.masks: list[Path] = []
        for name, series in sources.items():
            (self.folder / name).mkdir(parents=True)
            for source in sorted(series.rglob("*.dcm")):
                dataset = pydicom.dcmread(source)
                for element in (*dataset.iterall(), *dataset.file_meta):
                    if element.keyword.endswith("InstanceUID"):
                        element.value = generate_uid(entropy_srcs=[element.value, str(number)])
                if dataset.Modality in ("CT", "MR"):
                    dataset.PixelData = number.to_bytes(2, "little") + dataset.PixelData[2:]
                    self.images.append(path := self.folder / name / source.name)
                else:
                    self.masks.append(path := self.folder / f"{name}.dcm")
                dataset.save_as(path)
        self.uid = dataset.StudyInstanceUID


def write_model(imaging: Imaging, patterns: str, folder: Path) -> Path:
    """The demo's classifier on these features: its score means nothing, but takes the same work."""
    demo = open_bundle(DEMO)
    features = [fnmatch.filter(feature_columns(imaging), it)[0] for it in patterns.split()]
    features = (features * 3)[: len(demo.manifest.features)]
    manifest = demo.manifest.model_copy(update={"imaging": imaging, "features": tuple(features)})
    case = reference_case(imaging, features)
    probability = replace(demo, manifest=manifest).score(case.features).probability
    document = manifest.model_dump(mode="json") | {
        "scope": {"modality": "MR"},
        "phantom_case": {"features": case.features, "probability": probability},
    }
    files = {
        "manifest.json": json.dumps(document).encode(),
        "cohort.json": json.dumps(demo.cohort.model_dump() | {"outlying_share": 1}).encode(),
        **{path.name: path.read_bytes() for path in demo.path.glob("*.onnx")},
        "phantom.npz": case.archive,
    }
    folder.mkdir()
    for name, content in (files | {"SHA256SUMS": checksums(files)}).items():
        (folder / name).write_bytes(content)
    return folder


def any_size_model(scratch: Path) -> Path:
    """The demo's own would refuse these phantoms as unlike its training cohort."""
    manifest, folder = open_bundle(DEMO).manifest, scratch / "model"
    features = " ".join(manifest.features)
    return folder if folder.exists() else write_model(manifest.imaging, features, folder)


def write_table(recipe_name: str, scale: int, path: Path) -> str:
    """The recipe's own columns, in correlated families, with a moderate signal. Gives its size."""
    recipe, cases = load_recipe(recipe_name), PAPERS[recipe_name] * scale
    random, names = np.random.default_rng(1), feature_columns(recipe.imaging)
    causes = random.normal(size=(cases, 40))
    values = causes[:, random.integers(0, 40, len(names))] + random.normal(size=(cases, len(names)))
    values = np.exp(values / 3) * 10 ** random.uniform(0, 3, len(names))
    columns = {
        "id": range(cases),
        "outcome": (random.logistic(size=cases) < causes[:, :4].sum(axis=1)).astype(int),
        "date": np.datetime64("2015-01-01") + np.arange(cases),
        "skull_base": random.choice(["no", "yes"], cases),
    }
    for it in recipe.clinical:
        columns[it.name] = random.choice(it.levels or np.arange(20, 80), cases)
    write_csv(path, [*columns, *names], zip(*columns.values(), *values.T, strict=True))
    return f"{cases:,} x {len(names):,}"
