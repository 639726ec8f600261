"""Times feature extraction against pyradiomics, flash-radiomics and pictologics.

Usage: python benchmarks/features.py [library] [command] [growth] [--python PYTHON3.12]

Prints a Markdown table for each part: calls on images in memory; whole commands with their peak
memory, and the first compilation; a region of ten times the size. The first run unpacks the data
and gives the two fast peers environments of their own, where pictologics compiles for minutes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import measure
import SimpleITK as sitk
from platformdirs import user_cache_path
from real_data import data

from radscore.pipeline.extract import extract, open_regions

Json = dict[str, Any]
# By name, an image's file and its mask's.
Cases = dict[str, list[str]]
WORKER = Path(__file__).with_name("features_worker.py")
PEER_HOME = user_cache_path("radscore-peers")
PEERS = {
    "flash": "flash-radiomics==1.0.0 numpy h5py SimpleITK pykwalify PyWavelets scipy "
    "scikit-image scikit-learn trimesh",
    "pictologics": "pictologics==0.9.0",
}
LIBRARIES = ("radscore", "pyradiomics", "flash", "pictologics")
# The largest set of features that each library is run on.
REACH = {"radscore": 1688, "pyradiomics": 1688, "flash": 851, "pictologics": 107}
ONE_MM = {"resampledPixelSpacing": [1, 1, 1], "interpolator": "sitkBSpline", "binWidth": 25}
IMAGE_TYPES = {
    107: "Original",
    851: "Original Wavelet",
    1688: "Original Wavelet Square SquareRoot Logarithm Exponential Gradient LBP2D LBP3D",
}


def params(count: int, mm: float = 1) -> Json:
    setting = ONE_MM | {"resampledPixelSpacing": [mm] * 3}
    return {"setting": setting, "imageType": {name: {} for name in IMAGE_TYPES[count].split()}}


def write_cases(folder: Path) -> Cases:
    """Small, medium and large real regions as NIfTI, which every library reads."""
    cases, sarcoma = data("pyradiomics-cases") / "data", data("sarcoma-t1-t2") / "MR_T1"
    sources = {
        "prostate": (data("prostate-adc-seg") / "ADC", data("prostate-adc-seg") / "seg", 3),
        "brain1": (cases / "brain1_image.nrrd", cases / "brain1_label.nrrd", 1),
        "sarcoma": (sarcoma / "image", sarcoma / "mask", "GTV_Mass"),
    }
    files = {}
    for name, (image, mask, roi) in sources.items():
        volume, [region], _ = open_regions(image, mask, None, roi)
        files[name] = [str(folder / f"{name}-{part}.nii") for part in ("image", "mask")]
        sitk.WriteImage(volume.to_sitk(), files[name][0])
        sitk.WriteImage(region.load().to_sitk(), files[name][1])
    return files


def voxels(image: str, mask: str, mm: float = 1) -> int:
    only = params(107, mm) | {"featureClass": {"shape": ["VoxelVolume"]}}
    return round(extract(image, mask, only)["original_shape_VoxelVolume"] / mm**3)


def install(python: str) -> None:
    for name, packages in PEERS.items():
        own, done = PEER_HOME / name / "bin/python", PEER_HOME / name / "installed"
        if not done.exists():
            subprocess.run([python, "-m", "venv", "--clear", PEER_HOME / name], check=True)
            subprocess.run([own, "-m", "pip", "install", "--quiet", *packages.split()], check=True)
            done.touch()


def work(mode: str, jobs: list[list[object]]) -> list[Json]:
    python = PEER_HOME / mode / "bin/python" if mode in PEERS else sys.executable
    jobs = json.dumps(jobs, default=str)
    output = subprocess.check_output([python, WORKER, mode], input=jobs, text=True)
    return list(map(json.loads, output.splitlines()))


def time_library(library: str, files: Cases) -> dict[tuple[str, int], Json]:
    keys = [(case, count) for case in files for count in IMAGE_TYPES if count <= REACH[library]]
    results = work(library, [[*files[case], params(count)] for case, count in keys])
    return dict(zip(keys, results, strict=True))


def command(
    program: str,
    files: list[str],
    settings: Json,
    folder: Path,
    runs: int = 1,
    kernels: Path | None = None,
) -> measure.Cost:
    """Python keeps its bytecode, as it does after an ordinary installation."""
    env = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "pyc")}
    env |= {"RADSCORE_KERNELS": str(kernels)} if kernels else {}
    (folder / "params.json").write_text(json.dumps(settings))
    words = ["extract", *files, "--params"] if program == "radscore" else [*files, "--param"]
    line = [Path(sys.executable).with_name(program), *words, folder / "params.json"]
    return min(measure.command(line, env) for _ in range(runs))


def cell(result: Json | None, ours: Json) -> str:
    if result is None:
        return ""
    notes = [] if result is ours else [f"{result['seconds'] / ours['seconds']:.1f}x"]
    if result["features"] != ours["features"]:
        notes.append(f"{result['features']} features")
    cost = f"{result['seconds'] * 1000:,.1f} ms, {result['megabytes']:,.0f} MB"
    return cost + (f" ({', '.join(notes)})" if notes else "")


def compare_libraries(files: Cases, folder: Path) -> None:
    results = [time_library(library, files) for library in LIBRARIES]
    print("| Region | Voxels | Features | radscore | pyradiomics | flash-radiomics | pictologics |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for (case, count), ours in results[0].items():
        cells = " | ".join(cell(own.get((case, count)), ours) for own in results)
        print(f"| {case} | {voxels(*files[case]):,} | {count:,} | {cells} |")


def compare_commands(files: Cases, folder: Path) -> None:
    print("| Region | Features | radscore extract | pyradiomics |\n|---|--:|--:|--:|")
    rows = [("brain1", 107, 6), ("brain1", 851, 3), *(("sarcoma", n, 1) for n in IMAGE_TYPES)]
    for case, count, runs in rows:
        ours = command("radscore", files[case], params(count), folder, max(runs, 3))
        theirs = command("pyradiomics", files[case], params(count), folder, runs)
        print(f"| {case} | {count:,} | {ours} | {theirs} |")
    everything = params(1688)
    everything["imageType"] |= {"Gabor": {}, "CoLlAGe": {}}
    first = command("radscore", files["brain1"], everything, folder, kernels=folder / "kernels")
    print(f"\nThe first run, which compiles every kernel, takes {first.seconds:.1f} s.")


def show_growth(files: Cases, folder: Path) -> None:
    print("| Voxels | Features | Time | Memory above a tiny region's |\n|--:|--:|--:|--:|")
    for count in IMAGE_TYPES:
        base = command("radscore", files["prostate"], params(count), folder, 2).megabytes
        for mm in (1, 0.1 ** (1 / 3)):
            [timed] = work("radscore", [[*files["sarcoma"], params(count, mm)]])
            peak = command("radscore", files["sarcoma"], params(count, mm), folder).megabytes
            cells = f"{timed['seconds'] * 1000:,.0f} ms | {peak - base:,.0f} MB"
            print(f"| {voxels(*files['sarcoma'], mm):,} | {count:,} | {cells} |")


def main() -> None:
    parts = {"library": compare_libraries, "command": compare_commands, "growth": show_growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--python", default="python3.12", help="for the peers' environments")
    arguments = parser.parse_args()
    if "library" in arguments.parts:
        install(arguments.python)
    with tempfile.TemporaryDirectory() as folder:
        files = write_cases(Path(folder))
        # Compiles before anything is timed.
        extract(*files["brain1"], params(1688))
        for part in arguments.parts:
            parts[part](files, Path(folder))
            print(flush=True)


if __name__ == "__main__":
    main()
