from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from radscore.errors import Refusal

if TYPE_CHECKING:
    from radscore.model.bundle import Model
    from radscore.pipeline.score import Clinical
    from radscore.report.assessment import Assessment


def score(
    model: Path,
    dicom_dir: Path,
    /,
    *,
    out: Path,
    values: Annotated[list[str] | None, Parameter(name="--set")] = None,
    rules: Path | None = None,
) -> None:
    """Score the study in a folder, and write the report that the service would send.

    Parameters
    ----------
    model
        A model bundle's folder.
    dicom_dir
        A folder with one study's images and contours.
    out
        The folder for report.dcm, picture.dcm and result.json.
    values
        A clinical value, as NAME=VALUE. Repeat it for each.
    rules
        A YAML file with the site's own sequence rules.
    """
    import json

    from radscore.dicom.rules import SequenceRules
    from radscore.dicom.study import read_folder
    from radscore.pipeline.score import assess
    from radscore.pipeline.selfcheck import load_model
    from radscore.report.chain import Link
    from radscore.report.picture import build_picture
    from radscore.report.sr import build_report, encode
    from radscore.report.text import as_text
    from radscore.runtime.cache import StepCache

    written = [out / name for name in ("report.dcm", "picture.dcm", "result.json")]
    report_file, picture_file, result_file = written
    out.mkdir(parents=True, exist_ok=True)
    # An earlier study's result must not outlive a refusal of this one.
    for file in written:
        file.unlink(missing_ok=True)
    try:
        loaded = load_model(model)
        clinical = _clinical_values(values or [], loaded)
        study = read_folder(dicom_dir, SequenceRules.from_yaml(rules) if rules else None)
        assessment = assess(loaded, study, clinical, StepCache.of_user())
    except Refusal as refusal:
        refused = [{"status": "not scored", "probability": None, "reason": str(refusal)}]
        result_file.write_text(json.dumps(refused, indent=2) + "\n")
        raise
    result_file.write_text(json.dumps(_results(assessment), indent=2) + "\n")
    report = build_report(assessment, link := Link())
    report_file.write_bytes(encode(report))
    picture_file.write_bytes(encode(build_picture(assessment, link)))
    if not assessment.scored:
        raise Refusal(f"Not scored. {assessment.reason}")
    print(as_text(report))


def _clinical_values(settings: list[str], model: "Model") -> "Clinical":
    from radscore.model.clinical import Given
    from radscore.text import name_key

    inputs = {name_key(it.name): it for it in model.manifest.clinical if not it.from_mask}
    values: dict[str, Given] = {}
    for setting in settings:
        name, _, value = setting.partition("=")
        if (wanted := inputs.get(name_key(name))) is None:
            known = ", ".join(it.name for it in inputs.values()) or "none"
            raise Refusal(f"'{name}' is not a clinical value that this model takes ({known}).")
        if not value.strip() or wanted.name in values:
            raise Refusal(f"Give {wanted.name} one value, as --set '{wanted.name}=VALUE'.")
        values[wanted.name] = Given(wanted.parse(value), "given on the command line")
    return values


def _results(assessment: "Assessment") -> list[dict[str, object]]:
    from radscore.pipeline.score import results_of

    manifest = assessment.model.manifest
    return [
        {
            **result,
            "scaling": assessment.case and assessment.case.scaling,
            "features": finding.features,
            "model": {
                "name": manifest.name,
                "version": manifest.version,
                "sha256": assessment.model.digest,
                "population": manifest.scope.population,
            },
            "notices": assessment.notices,
        }
        for finding, result in zip(assessment.findings, results_of(assessment), strict=True)
    ]
