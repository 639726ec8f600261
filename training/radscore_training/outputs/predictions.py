"""Each case's probabilities as CSV, in the order of the user's table."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from radscore.tables.write import write_csv
from radscore_training.fitting.predictor import FUSION, RADIOMICS
from radscore_training.loading.assemble import table_rows
from radscore_training.study import Scored, Study

PREDICTIONS = "predictions.csv"


def write_study_predictions(study: Study, folder: Path) -> None:
    """`probability` is the deployed model's; `validated_probability` never saw its own case."""
    first, main = study.validated[0], study.predictor.main_model
    cross_validated = first.role == "cross-validation"
    parts = []
    for scored in [study.training, *([] if cross_validated else study.validated)]:
        found = scored.predictions
        validated = first if cross_validated else None if scored is study.training else scored
        columns: dict[str, Iterable[object]] = {
            "cohort": [scored.role] * len(scored.cases),
            "probability": found.probabilities[FUSION],
            "imaging_probability": found.probabilities[RADIOMICS],
            "rad_score": found.rad_scores,
            "validated_probability": (
                validated.predictions.probabilities[main] if validated else [""] * len(scored.cases)
            ),
        }
        parts.append((scored, columns))
    write_predictions(folder / PREDICTIONS, parts)


def write_predictions(
    path: Path, parts: Sequence[tuple[Scored, Mapping[str, Iterable[object]]]]
) -> None:
    """A row per case, with its id, its outcome and the given columns."""
    rows: dict[int, Iterable[object]] = {}
    for scored, columns in parts:
        cases = scored.cases
        cells = zip(cases.labels["id"], cases.outcomes.astype(int), *columns.values(), strict=True)
        rows |= dict(zip(table_rows(cases).tolist(), cells, strict=True))
    write_csv(path, ["id", "outcome", *parts[0][1]], (rows[row] for row in sorted(rows)))
