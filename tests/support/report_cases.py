"""A model whose answers can be worked by hand, and one assessment for each kind of report."""

import hashlib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from radscore.dicom.study import read_folder
from radscore.errors import Refusal
from radscore.model.bundle import open_bundle
from radscore.model.clinical import ClinicalInput, Given
from radscore.model.imaging import Imaging
from radscore.model.manifest import CohortSummary, TypicalCase
from radscore.model.recipe import BUILT_IN, Outcome
from radscore.model.scope import Scope
from radscore.phantom.study import phantom_study
from radscore.phantom.volumes import GRID, phantom_volumes
from radscore.pipeline.features import feature_columns
from radscore.pipeline.score import assess, not_scored
from radscore.report.chain import Link
from radscore.report.sr import build_report, encode, predecessor_of
from radscore.volume import Volume
from support.dicom_writing import box, change, item, read, rtstruct, save, seg, series

CLINICAL = (
    ClinicalInput(name="t_stage", levels=("T1-T2", "T3-T4")),
    ClinicalInput(name="psa", unit="ng/ml"),
)
GIVEN = {"t_stage": Given("T3-T4", "entered by a reader"), "psa": Given(6.5, "from the lab's file")}
FEATURES = {
    "setting": {"binCount": 16},
    "featureClass": {
        "shape": ["Sphericity", "MeshVolume"],
        "firstorder": ["Skewness", "Kurtosis"],
        "glcm": ["JointEntropy"],
    },
}
# By the end of a feature's name: its weight in the Rad-score, and its typical value.
TERMS = {"Sphericity": (-2, 0.7), "Skewness": (0.2, 0), "JointEntropy": (0.5, 5)}
FUSION = (1, 0.9, -0.05)


@dataclass
class WorkedGraphs:
    weights: np.ndarray
    typical: np.ndarray

    def signature(self, features, scanners):
        rad_score = (features - self.typical) @ self.weights
        return rad_score, expit(rad_score)

    def fusion(self, inputs):
        return expit(inputs @ FUSION)


@cache
def demo_model():
    return open_bundle(BUILT_IN / "phantom-demo" / "1")


def worked_model(*sequences, modality="MR", clinical=CLINICAL, segments=("*",), **imaging):
    """It scores any lesion. With `regions`, it takes those in place of `segments`."""
    defaults = {
        "images": {f"image{n}": {"sequence": it} for n, it in enumerate(sequences or ["T1"])},
        "regions": {"lesion": {"segments": segments}},
        "features": FEATURES,
    }
    imaging = Imaging(**defaults | imaging)
    columns = tuple(feature_columns(imaging))
    weights, typical = np.array([TERMS.get(it.split("_")[-1], (0, 0)) for it in columns]).T
    weights /= len(columns) / 5
    demo = demo_model()
    manifest = demo.manifest.model_copy(
        update={
            "name": "worked",
            "outcome": Outcome(name="Ki-67 of 50% or more", positive="high", negative="low"),
            "scope": Scope(modality=modality, population="Made-up lesions"),
            "imaging": imaging,
            "features": columns,
            "clinical": clinical,
            "threshold": 0.45,
        }
    )
    case = TypicalCase(
        features=tuple(typical),
        clinical={"t_stage": "T1-T2", "psa": 0.0},
        scanner=None,
        rad_score=0,
        imaging_probability=0.5,
        probability=0.5,
    )
    wide = np.full(len(columns), 1e30)
    cohort = CohortSummary(typical=(case,), lowest=-wide, highest=wide, outlying_share=1)
    digest = hashlib.sha256(manifest.model_dump_json().encode()).hexdigest()
    graphs = WorkedGraphs(weights, typical)
    return replace(demo, digest=digest, manifest=manifest, cohort=cohort, graphs=graphs)


def after(assessment, link):
    """The link of the report that follows this one."""
    return Link(link.series_uid, predecessor_of(encode(build_report(assessment, link))))


@cache
def body():
    return phantom_volumes(7, positive=True, sequences=("T1", "T2"))


def blocks(count):
    """So many lesions, apart from each other."""
    corners = [(14 + 11 * (n % 4), 16 + 11 * (n // 4 % 3), 4 + 5 * (n // 12)) for n in range(count)]
    return {
        f"Node {n + 1:02}": box((z, z + 4), (y, y + 6), (x, x + 5 + n % 3), GRID)
        for n, (x, y, z) in enumerate(corners)
    }


def every_kind(folder: Path):
    """By name, an assessment and its link."""
    model, lesion = worked_model(), body().lesion

    def contoured(name, masks=lesion, write=seg, **attributes):
        images = [change(it, **attributes) for it in series(body().images["T1"])]
        mask = write(masks, images)
        mask.SpecificCharacterSet = "ISO_IR 192"
        return read([*images, mask], folder / name)

    plain, two = contoured("plain"), blocks(2)
    scored, imaging_only = assess(model, plain, GIVEN), assess(model, plain)
    both = assess(model, contoured("two", two), GIVEN)
    one_empty = two | {"Node 02": Volume(np.zeros(GRID.shape, bool), GRID)}
    refused = not_scored(model, plain, Refusal("The lesion was deleted from the contour."))
    images = series(body().images["T1"])
    *_, damaged = save([*images, seg(lesion, images)], folder / "damaged")
    damaged.write_bytes(damaged.read_bytes()[:-2000])
    carried = worked_model(
        "T1",
        "T2",
        regions={
            "tumour": {"segments": ["Tumour"], "drawn_on": "image0"},
            "oedema": {"segments": ["Oedema"], "drawn_on": "image0"},
        },
    )
    two_sequences = phantom_study(7, sequences=("T1", "T2"), segments=("Tumour", "Oedema"))
    issuer = item(UniversalEntityID="1.2.3", UniversalEntityIDType="ISO")
    first_reports = {
        "scored": scored,
        "imaging only": imaging_only,
        "not scored": assess(worked_model("T2"), plain),
        "no images": assess(model, read([seg(lesion, images)], folder / "no images")),
        "damaged contour": assess(model, read_folder(folder / "damaged")),
        "ten lesions": assess(model, contoured("ten", blocks(10)), GIVEN),
        "one of two not scored": assess(model, contoured("empty", one_empty), GIVEN),
        "rtstruct": assess(model, contoured("rtstruct", write=rtstruct), GIVEN),
        "label map": assess(model, contoured("map", two, lambda *a: seg(*a, "LABELMAP")), GIVEN),
        "two sequences": assess(carried, read(two_sequences, folder / "two sequences"), GIVEN),
        "no clinical inputs": assess(worked_model(clinical=()), plain),
        "demo": assess(
            demo_model(),
            read(phantom_study(900), folder / "demo"),
            {"t_stage": Given("T3", "typed")},
        ),
        "other scripts": assess(
            model,
            contoured(
                "scripts",
                dict(zip(("Όγκος 腫瘍", "Опухоль ورم خبيث"), two.values(), strict=True)),
                PatientName="Yamada^Tarou=山田^太郎=やまだ^たろう",
            ),
            GIVEN,
        ),
        "odd headers": assess(
            model,
            contoured(
                "odd",
                StudyID="a study ID of 27 characters",
                StudyTime="9:30 am",
                StudyDescription="x" * 80,
                PatientSex="male",
                ReferringPhysicianName=None,
                IssuerOfPatientID="Hospital",
                IssuerOfPatientIDQualifiersSequence=[issuer],
                IssuerOfAccessionNumberSequence=[issuer],
            ),
            GIVEN,
        ),
    }
    return {name: (assessment, Link()) for name, assessment in first_reports.items()} | {
        "replacing": (scored, after(scored, Link())),
        "replacing imaging only": (scored, after(imaging_only, Link())),
        "withdrawn": (refused, after(scored, Link())),
        "not scored again": (refused, after(refused, Link())),
        "lesion dropped": (replace(both, findings=both.findings[:1]), after(both, Link())),
    }
