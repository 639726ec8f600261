"""A phantom DICOM cohort for each paper's recipe, and a new study that its model should score."""

import numpy as np

from radscore.phantom.study import phantom_study, write_study
from radscore.volume import Grid
from support.made_up_tables import write_table

# Only the part of the phantom around its lesion, since recipes resample whole images to 1 mm.
GRID = Grid((40, 40, 13), (1.6, 1.6, 3.2), (-31.2, -31.2, -19.2))
STUDIES = {
    "hnscc-ki67": {"sequences": ("T2FS", "T1C"), "drawn_on": ("T2FS", "T1C")},
    "meningioma-ki67": {
        "sequences": ("T1C", "T1", "T2", "FLAIR", "DWI-0", "DWI-1000", "ADC"),
        "segments": ("Tumour", "Oedema"),
        "drawn_on": ("T1C", "FLAIR"),
    },
    "npc-node-response": {"sequences": ("T2", "T1CFS"), "drawn_on": ("T2", "T1CFS")},
    "gist-ki67": {"sequences": ("CT-VENOUS",)},
    "cervical-node-metastasis": {"sequences": ("T2", "T2FS", "ADC")},
}
LEVELS = {
    "hnscc-ki67": {"t_stage": ("T2", "T3"), "node_status": ("negative", "positive")},
    "gist-ki67": {"margin": ("well-defined", "ill-defined"), "ulceration": ("no", "yes")},
    "cervical-node-metastasis": {"differentiation": ("well", "poor"), "figo_stage": ("IB", "IIB")},
}


def new_study(recipe, seed, positive, **options):
    """The datasets of one patient. Cohorts use the seeds below 1000."""
    return phantom_study(seed, positive=positive, grid=GRID, **(STUDIES[recipe] | options))


def clinical_values(recipe, seed, positive):
    """Each leans towards the outcome three times in four."""
    random = np.random.default_rng(seed)
    return {
        name: levels[int(positive == (random.random() < 0.75))]
        for name, levels in LEVELS.get(recipe, {}).items()
    }


def write_cohort(recipe, folder, patients=24, repeats=0):
    """Gives the cohort file. The first `repeats` patients are contoured again by another reader."""
    rows = []
    for seed in range(patients):
        positive = bool(seed % 2)
        write_study(new_study(recipe, seed, positive), folder / str(seed))
        row = {"id": f"P{seed:02}", "path": str(seed), "outcome": int(positive)}
        if seed < repeats:
            again = new_study(recipe, seed, positive, reading=1)
            write_study([d for d in again if d.Modality == "SEG"], folder / f"{seed}-again")
        if repeats:
            row["path_other_reader"] = f"{seed}-again" if seed < repeats else ""
        row["date"] = str(np.datetime64("2020-01-01") + 30 * seed)
        rows.append(row | clinical_values(recipe, seed, positive))
    table = {column: [row[column] for row in rows] for column in rows[0]}
    return write_table(table, folder / "cohort.csv")
