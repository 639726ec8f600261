"""Writes the cases with known outcomes as a cohort with no names, IDs, UIDs or dates in it."""

import hmac
import secrets
import time
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk
from sqlalchemy import select

from radscore.case.select import select_case
from radscore.dicom.study import read_studies
from radscore.errors import Refusal
from radscore.model.bundle import Model, imaging_of
from radscore.pipeline.cohort.sources import image_column, mask_column
from radscore.pipeline.header_values import header_values
from radscore.tables.write import write_csv
from radscore_service.clinical.entries import values_for
from radscore_service.disk import make_folder, write_synced
from radscore_service.ledger.audit import audit
from radscore_service.ledger.tables import Chain, Study
from radscore_service.registry.lookup import find_version
from radscore_service.registry.outcomes import outcomes_of
from radscore_service.site import Site
from radscore_service.studies.files import files_of

COHORT_FILE = "cohort.csv"


@dataclass(frozen=True)
class Exported:
    cases: int
    # Why each study was left out, by its number.
    left_out: dict[int, str]


def export_cohort(site: Site, who: str, name: str, folder: Path) -> Exported:
    if folder.exists() and any(folder.iterdir()):
        raise Refusal(f"{folder} is not empty. Name a new folder.")
    with site.ledger.read() as session:
        model = site.bundles.open(find_version(session, name, None).digest)
        outcomes = outcomes_of(session, name)
    if not outcomes:
        raise Refusal(
            f"No outcome is known for {name}. Import some with 'radscore models outcomes'."
        )
    make_folder(folder)
    secret, rows, left_out = _secret(site), [], {}
    for study_id, outcome in outcomes.items():
        try:
            row = _write_case(site, model, study_id, secret, folder)
            rows.append(row | {"outcome": int(outcome.positive)})
        except Refusal as refusal:
            left_out[study_id] = str(refusal)
    # In the order of arrival, the rows would tell who is who.
    rows.sort(key=lambda row: str(row["id"]))
    columns = list(dict.fromkeys(column for row in rows for column in row))
    write_csv(folder / COHORT_FILE, columns, ([row.get(it) for it in columns] for row in rows))
    with site.ledger.begin() as session:
        for study_id, outcome in outcomes_of(session, name).items():
            if study_id in outcomes and study_id not in left_out:
                outcome.exported_at = outcome.exported_at or time.time()
        audit(session, who, "exported", f"{len(rows)} cases of {name} to {folder.absolute()}")
    return Exported(len(rows), left_out)


def _write_case(
    site: Site, model: Model, study_id: int, secret: bytes, folder: Path
) -> dict[str, object]:
    manifest, imaging = model.manifest, imaging_of(model)
    with site.ledger.read() as session:
        study = session.get_one(Study, study_id)
        chains = session.scalars(select(Chain).filter_by(study_id=study_id))
        if study.held or any(it.withdrawal and it.model.name == manifest.name for it in chains):
            raise Refusal("Its identity is in doubt, or its score was withdrawn.")
        files = files_of(session, site.spool, study)
        given = values_for(session, study, manifest.clinical)
    try:
        if not (studies := read_studies(files.paths, site.config.sequences)):
            raise Refusal("None of its files can be read.")
        case = select_case(studies[0], manifest.scope, imaging)
    except Refusal as refusal:
        raise Refusal(files.shortfall or str(refusal)) from None
    lesion, *others = case.lesions
    if lesion.refusal or others:
        raise Refusal(lesion.refusal or "It has several lesions, and one outcome.")

    case_id, first = _pseudonym(secret, "study", study.uid), next(iter(case.stacks.values()))
    images = {image_column(imaging, name): it.to_sitk() for name, it in case.images.items()}
    for drawn, mask in lesion.masks.items():
        images[mask_column(imaging, *drawn)] = image = mask.to_sitk()
        # A label may hold anything. One that the model names outright is safe to pass on.
        label = lesion.segments[drawn].label.casefold() if drawn in lesion.segments else ""
        patterns = imaging.regions[drawn[0]].segments
        for named in (it for it in patterns if it.casefold() == label):
            image.SetMetaData("Segment0_Name", named)
            image.SetMetaData("Segment0_LabelValue", "1")
    planes = {stack.plane for stack in case.stacks.values()}
    make_folder(folder / case_id)
    for column, image in images.items():
        sitk.WriteImage(
            image, folder / case_id / f"{column}.nrrd", useCompression=True, compressionLevel=1
        )
    return {
        "id": case_id,
        "patient": _pseudonym(secret, "patient", study.patient_id),
        **{column: f"{case_id}/{column}.nrrd" for column in images},
        "modality": first.modality,
        **({"sequence": first.sequence, "b_value": first.b_value} if len(case.stacks) == 1 else {}),
        "body_part": first.body_part,
        **({"plane": planes.pop()} if len(planes) == 1 else {}),
        "slice_thickness": first.slice_thickness,
        **({"scanner": first.scanner} if manifest.scanners else {}),
        **header_values(manifest.clinical, case.stacks.values()),
        **{name: it.value for name, it in given.items()},
    }


def _pseudonym(secret: bytes, kind: str, identifier: str) -> str:
    return f"{kind}-{hmac.digest(secret, f'{kind} {identifier}'.encode(), 'sha256').hex()[:12]}"


def _secret(site: Site) -> bytes:
    """Kept, so that a patient has the same pseudonym in every export."""
    path = site.config.data_dir / "pseudonym-key"
    if not path.exists():
        write_synced(path, secrets.token_bytes(32))
    return path.read_bytes()
