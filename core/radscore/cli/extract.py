import sys
from pathlib import Path

from radscore.errors import Refusal, WrongUsage
from radscore.text import printable


def extract(
    image: Path | None = None,
    mask: Path | None = None,
    /,
    *,
    roi: str | None = None,
    params: Path | None = None,
    out: Path | None = None,
    cohort: Path | None = None,
    recipe: str | None = None,
    id: str | None = None,
    rules: Path | None = None,
    workers: int | None = None,
) -> None:
    """Compute radiomics features, for one image and mask or for a whole cohort.

    Parameters
    ----------
    image
        A folder of DICOM, or a NIfTI or NRRD file.
    mask
        A SEG or RTSTRUCT file, or a NIfTI or NRRD label map.
    roi
        The region's name or number; by default, all. With --cohort, a pattern for its label.
    params
        A pyradiomics parameter file.
    out
        The CSV file to write; by default, standard output.
    cohort
        A CSV or XLSX file with a row for each case.
    recipe
        With --cohort: a built-in recipe's name, or a YAML file.
    id
        With --cohort: the column that names the cases; by default, id.
    rules
        With --cohort: a YAML file with the site's own sequence rules.
    workers
        With --cohort: how many cases to work on at once.
    """
    inputs = (cohort, image, mask, params, rules, Path(recipe) if recipe else None)
    if out and not out.parent.is_dir():
        raise Refusal(f"The folder {out.parent} does not exist.")
    if out and (out.is_dir() or out.suffix.lower() in (".xlsx", ".xls")):
        raise Refusal(f"--out names a CSV file to write, and {out} is not one.")
    if workers is not None and workers < 1:
        raise WrongUsage("--workers must be 1 or more.")
    if out and out.exists() and any(it and it.exists() and out.samefile(it) for it in inputs):
        raise Refusal(f"{out} is one of the inputs. Give --out another name.")
    if image and mask and not (cohort or recipe or id or rules or workers):
        _extract_one(image, mask, params, roi, out)
    elif cohort and recipe and out and not (image or params):
        _extract_cohort(cohort, recipe, out, id, roi, rules, workers)
    else:
        raise WrongUsage(
            "Use 'extract IMAGE MASK [--params FILE]' "
            "or 'extract --cohort FILE --recipe RECIPE --out FILE.csv'."
        )


def _extract_one(
    image: Path, mask: Path, params: Path | None, roi: str | None, out: Path | None
) -> None:
    from radscore.pipeline.extract import extract_regions
    from radscore.tables.write import write_csv

    regions = extract_regions(image, mask, params, roi)
    names = list(dict.fromkeys(name for features in regions.values() for name in features))
    rows = ([region, *map(features.get, names)] for region, features in regions.items())
    write_csv(out or sys.stdout, ["region", *names], rows)


def _extract_cohort(
    file: Path,
    recipe: str,
    out: Path,
    id_column: str | None,
    roi: str | None,
    rules: Path | None,
    workers: int | None,
) -> None:
    from radscore.dicom.rules import SequenceRules
    from radscore.model.recipe import load_recipe
    from radscore.pipeline.cohort.extract import extract_cohort
    from radscore.pipeline.cohort.feature_table import record_path, write_feature_table

    cohort = extract_cohort(
        file,
        load_recipe(recipe),
        id_column=id_column,
        roi=roi,
        rules=SequenceRules.from_yaml(rules) if rules else None,
        workers=workers,
    )
    write_feature_table(cohort, out)
    for case_id, reason in cohort.left_out:
        print(printable(f"Left out {case_id}: {reason}"), file=sys.stderr)
    print(
        f"Wrote {len(cohort.columns):,} features of {len(cohort.ids)} of {len(cohort.table)} cases "
        f"to {out}. Keep {record_path(out).name} beside it: it records the settings."
    )
