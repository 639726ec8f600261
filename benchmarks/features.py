"""Times feature extraction against pyradiomics, flash-radiomics and pictologics.

Usage: python benchmarks/features.py [--data FOLDER] [--peers FOLDER] [--install PYTHON3.12]

Prints a Markdown table. The data folder holds the unpacked test data. The two fast peers run in
environments of their own, which --install makes once; pictologics then compiles for minutes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import SimpleITK as sitk
from platformdirs import user_cache_path

from radscore.pipeline.extract import extract, open_regions

WORKER = Path(__file__).with_name("features_worker.py")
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


def params(count):
    return {"setting": ONE_MM, "imageType": {name: {} for name in IMAGE_TYPES[count].split()}}


def write_cases(data, folder):
    """Small, medium and large real regions as NIfTI, which every library reads."""
    cases, sarcoma = data / "pyradiomics-cases/data", data / "sarcoma-t1-t2/MR_T1"
    sources = {
        "prostate": (data / "prostate-adc-seg/ADC", data / "prostate-adc-seg/seg", 3),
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


def voxels(image, mask):
    only = {"setting": ONE_MM, "featureClass": {"shape": ["VoxelVolume"]}}
    return round(extract(image, mask, only)["original_shape_VoxelVolume"])


def install(python, peers):
    for name, packages in PEERS.items():
        subprocess.run([python, "-m", "venv", "--clear", peers / name], check=True)
        own = peers / name / "bin/python"
        subprocess.run([own, "-m", "pip", "install", "--quiet", *packages.split()], check=True)
    subprocess.run([peers / "pictologics/bin/python", "-c", "import pictologics"], check=True)


def measure(library, peers, files):
    python = peers / library / "bin/python" if library in PEERS else Path(sys.executable)
    if not python.exists():
        sys.exit(f"{python} is missing: run once with --install and the path of a Python 3.12.")
    keys = [(case, count) for case in files for count in IMAGE_TYPES if count <= REACH[library]]
    jobs = json.dumps([[*files[case], params(count)] for case, count in keys])
    output = subprocess.check_output([python, WORKER, library], input=jobs, text=True)
    return dict(zip(keys, map(json.loads, output.splitlines()), strict=True))


def cell(result, ours):
    if result is None:
        return ""
    notes = [] if result is ours else [f"{result['seconds'] / ours['seconds']:.1f}x"]
    if result["features"] != ours["features"]:
        notes.append(f"{result['features']} features")
    return f"{result['seconds'] * 1000:,.1f} ms" + (f" ({', '.join(notes)})" if notes else "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=user_cache_path("radscore-test-data"))
    parser.add_argument("--peers", type=Path, default=user_cache_path("radscore-peers"))
    parser.add_argument("--install", metavar="PYTHON")
    arguments = parser.parse_args()
    if arguments.install:
        install(arguments.install, arguments.peers)
        return
    with tempfile.TemporaryDirectory() as folder:
        files = write_cases(arguments.data, Path(folder))
        sizes = {case: voxels(*paths) for case, paths in files.items()}
        results = [measure(library, arguments.peers, files) for library in LIBRARIES]
    print("| Region | Voxels | Features | radscore | pyradiomics | flash-radiomics | pictologics |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for (case, count), ours in results[0].items():
        cells = " | ".join(cell(own.get((case, count)), ours) for own in results)
        print(f"| {case} | {sizes[case]:,} | {count:,} | {cells} |")


if __name__ == "__main__":
    main()
