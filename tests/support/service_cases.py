"""Phantom studies for the demo's model, and what the service's tests do with them."""

import copy
import json
import shutil
from itertools import count

from pydicom import uid

from radscore.cli.main import main
from radscore.model.bundle import checksums
from radscore.phantom.study import phantom_study, write_study
from radscore_service.demo import DEMO_MODEL

MODEL = "phantom-demo"
_seeds = count(2000)


def new_study(**options):
    """The images, the mask, and a function that contours the same images again."""
    seed = next(_seeds)
    *images, mask = phantom_study(seed, **options)
    return images, mask, lambda **changes: phantom_study(seed, **options | changes)[-1]


def edited(datasets, **attributes):
    copies = copy.deepcopy(list(datasets))
    for dataset in copies:
        for keyword, value in attributes.items():
            setattr(dataset, keyword, value)
    return copies


def transcoded(datasets):
    copies = copy.deepcopy(list(datasets))
    for dataset in copies:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return copies


def cold_probability(datasets, folder, *options, model=DEMO_MODEL):
    """What 'radscore score' makes of them."""
    shutil.rmtree(folder / "cold", ignore_errors=True)
    write_study(datasets, folder / "cold")
    assert main(["score", str(model), str(folder / "cold"), f"--out={folder}", *options]) == 0
    (result,) = json.loads((folder / "result.json").read_text())
    return result["probability"]


def variant_of_demo(folder, **changes):
    """The demo's bundle with another manifest."""
    shutil.copytree(DEMO_MODEL, folder)
    manifest = json.loads((folder / "manifest.json").read_text()) | changes
    (folder / "manifest.json").write_text(json.dumps(manifest))
    files = {it.name: it.read_bytes() for it in folder.iterdir() if it.name != "SHA256SUMS"}
    (folder / "SHA256SUMS").write_bytes(checksums(files))
    return folder
