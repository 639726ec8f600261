"""Times calls in Python, at the usual size and at ten times it.

Usage: python benchmarks/python_calls.py [reading] [preprocessing] [filters] [scoring] [report]

Each figure is the shortest of a few calls, and what a call adds to the process's memory.
"""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from inputs import DEMO, any_size_model, phantoms, write_ct, write_table
from measure import Cost, calls
from parts import SCALES, Row, by_job, run_parts
from reading import mask_job
from real_data import data

import radscore
from features import ONE_MM, write_cases
from radscore.dicom.study import read_folder
from radscore.model.bundle import open_bundle
from radscore.model.recipe import load_recipe
from radscore.pipeline.score import assess
from radscore.preprocess.bias import fit_log_field, remove_field
from radscore.preprocess.register import find_motion
from radscore.report.chain import Link
from radscore.report.pdf import build_pdf
from radscore.report.picture import build_picture
from radscore.report.sr import build_report, encode
from radscore.volume import Volume
from radscore_training.export.bundle import Naming, write_bundle
from radscore_training.options import Options
from radscore_training.outputs.findings import study_findings
from radscore_training.outputs.methods import methods
from radscore_training.report.write import write_report
from radscore_training.study import read_source, run_study

CT_SLICES = 200


def call(job: Callable[[], object]) -> Cost:
    return calls(job)[0]


def reading(scratch: Path) -> Iterator[Row]:
    def series(slices: int) -> Cost:
        folder = write_ct(scratch / "ct", slices)
        cost = call(lambda: read_folder(folder).stacks[0].load())
        shutil.rmtree(folder)
        return cost

    yield f"CT, {CT_SLICES} slices of 512 x 512", *(series(CT_SLICES * it) for it in SCALES)
    for kind in ("seg", "rtstruct"):
        jobs = (
            mask_job(it / "image", next((it / "mask").iterdir()), "Phantom lesion")
            for it in phantoms(scratch, finer=True, mask=kind)
        )
        yield f"{kind.upper()} to a mask of 2 million voxels", *map(call, jobs)


def enlarged(volume: Volume, scale: int) -> Volume:
    """A larger patient at the same spacing: N4 and registration would shrink a finer image."""
    image, factor = volume.to_sitk(), scale ** (1 / 3)
    grid = volume.grid
    image.SetOrigin(np.multiply(grid.origin, factor).tolist())
    image.SetSpacing(np.multiply(grid.spacing, factor).tolist())
    size = [round(it * factor) for it in grid.size]
    place = (image.GetOrigin(), grid.spacing, grid.direction)
    image = sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *place)
    return Volume(sitk.GetArrayFromImage(image), replace(grid, size=tuple(size), origin=place[0]))


@by_job
def preprocessing(scratch: Path, scale: int) -> Iterator[tuple[str, Cost]]:
    stacks = read_folder(data("brain-t1c-t2-seg")).stacks
    stacks = sorted(stacks, key=lambda it: it.sequence != "T1C")
    t1, t2 = (enlarged(it.load(), scale) for it in stacks)
    title = f"N4, brain T1 of {t1.array.size / 1e6:.0f} million voxels"
    yield title, call(lambda: remove_field(t1, fit_log_field(t1, 4.0, [50] * 4), 4.0))
    yield "Registration, its T2", call(lambda: find_motion(t2, t1, 30, 20))


@by_job
def filters(scratch: Path, scale: int) -> Iterator[tuple[str, Cost]]:
    files = write_cases(scratch)["sarcoma"]
    setting = ONE_MM | {"resampledPixelSpacing": [(10 / scale) ** (1 / 3)] * 3}
    for name, options in {"LoG": {"sigma": [3.0]}, "Gabor": {}, "CoLlAGe": {}}.items():
        params = {"setting": setting, "imageType": {name: options}}
        job = partial(radscore.extract, *files, params)
        yield f"`radscore.extract`, {name}, 36,500 voxels", call(job)


def scoring(scratch: Path) -> Iterator[Row]:
    yield "`radscore.load_model`", call(lambda: radscore.load_model(DEMO))
    model = radscore.load_model(any_size_model(scratch))
    jobs = [lambda it=it: assess(model, read_folder(it)) for it in phantoms(scratch)]
    yield "From files to a score, 2 million voxels", *map(call, jobs)
    found = [job() for job in jobs]
    for title, build in {"SR": build_report, "Picture": build_picture, "PDF": build_pdf}.items():
        yield title, *(call(lambda it=it, build=build: encode(build(it, Link()))) for it in found)


@by_job
def report(scratch: Path, scale: int) -> Iterator[tuple[str, Cost]]:
    size = write_table("auto", scale, table := scratch / "made-up.csv")
    recipe, options, bundle = load_recipe("auto"), Options(), scratch / f"bundle-{scale}"
    yield f"Reading a table of {size}", call(lambda: read_source(recipe, options, None, table))
    study = run_study(recipe, read_source(recipe, options, None, table), options)
    write_bundle(study, Naming(), methods(study), bundle)

    def write() -> None:
        write_report(study_findings(study, open_bundle(bundle), methods(study)), scratch / "report")

    yield "The study report of `auto`, alone", *calls(write, repeats=2)


if __name__ == "__main__":
    run_parts(reading, preprocessing, filters, scoring, report)
