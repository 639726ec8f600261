"""Outcomes as they become known, and how two versions compare on the same cases."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session, selectinload

from radscore.errors import Refusal, naming
from radscore.model.estimate import Estimate
from radscore.model.roc import auc_interval, delong_test
from radscore.tables.read import read_table
from radscore_service.clinical.keys import candidates, key_columns, study_keys
from radscore_service.ledger.audit import audit
from radscore_service.ledger.state import Role
from radscore_service.ledger.tables import Identity, KnownOutcome, ModelVersion, Study
from radscore_service.registry.cases import single_lesion_cases
from radscore_service.registry.lookup import find_version
from radscore_service.site import Site
from radscore_service.studies import identity

MAX_COMPARED = 2000


@dataclass(frozen=True)
class Pair:
    study_id: int
    live: float
    shadow: float
    outcome: bool | None


@dataclass(frozen=True)
class Comparison:
    live: str
    shadow: str
    # The studies that both scored.
    pairs: list[Pair]
    same_class: int
    with_outcome: int
    events: int
    # Outcomes that are left out, as their patients were exported before a version came.
    exported: int
    # None until both classes have occurred twice. The difference is shadow less live.
    live_auc: Estimate | None = None
    shadow_auc: Estimate | None = None
    difference: Estimate | None = None
    p: float | None = None


def import_outcomes(
    site: Site, who: str, name: str, path: Path, column: str = "outcome"
) -> tuple[int, list[int]]:
    """Gives how many studies got one, and the numbers of the rows that match no study."""
    table = read_table(path)
    keys, patient_column = study_keys(table), key_columns(table)["patient_id"]
    found: dict[int, tuple[int, bool]] = {}
    unmatched = []
    with site.ledger.read() as session:
        wording = site.bundles.open(find_version(session, name, None).digest).manifest.outcome
        outcomes = table.outcomes(column, wording.positive, wording.negative)
        filled = np.flatnonzero(~np.isnan(outcomes)).tolist()
        nearest = candidates(session, [keys[it] for it in filled], selectinload(Study.identities))
        for row, near in zip(filled, nearest, strict=True):
            with naming(table.cell(row, patient_column)):
                studies = keys[row].among(near)
                unmatched += [] if studies else [table.row_numbers[row]]
                for study in studies:
                    known = (identity.current(study).id, bool(outcomes[row]))
                    if found.setdefault(study.id, known) != known:
                        raise Refusal("An earlier row gives this study the other outcome.")
    with site.ledger.begin() as session:
        earlier = select(Identity.study_id, KnownOutcome).join_from(KnownOutcome, Identity)
        rows = dict(session.execute(earlier.where(KnownOutcome.model_name == name)).all())
        for study_id, known in found.items():
            session.add(outcome := rows.get(study_id) or KnownOutcome(model_name=name))
            outcome.identity_id, outcome.positive = known
        audit(session, who, "imported outcomes", f"{len(found)} for {name} from {path.name}")
    return len(found), unmatched


def outcomes_of(
    session: Session, name: str, *which: ColumnElement[bool]
) -> dict[int, KnownOutcome]:
    """By study. An outcome lapses if its study turns out to be another patient's."""
    query = select(Identity.study_id, KnownOutcome).join_from(KnownOutcome, Identity)
    query = query.where(KnownOutcome.model_name == name, Identity.standing.in_(identity.IN_USE))
    return dict(session.execute(query.where(*which)).all())


def compare(site: Site, name: str) -> Comparison:
    with site.ledger.read() as session:
        roles = {it.role: it for it in session.scalars(select(ModelVersion).filter_by(name=name))}
        if not {Role.LIVE, Role.SHADOW} <= set(roles):
            raise Refusal(f"{name} needs a live and a shadow version to compare.")
        live, shadow = (
            single_lesion_cases(session, roles[it], MAX_COMPARED) for it in (Role.LIVE, Role.SHADOW)
        )
        both = sorted(set(live) & set(shadow))
        outcomes = outcomes_of(session, name, Identity.study_id.in_(both))
        newest = max(roles[it].installed_at for it in (Role.LIVE, Role.SHADOW))
        taught = select(Identity.patient_id).join_from(KnownOutcome, Identity)
        taught = taught.where(KnownOutcome.model_name == name, KnownOutcome.exported_at < newest)
        learned = set(session.scalars(taught))
    # Validation data teaches nothing, so what may have taught does not validate.
    fair = {it: outcomes[it].positive for it in both if it in outcomes}
    exported = {it: fair.pop(it) for it in list(fair) if live[it].patient_id in learned}
    pairs = [Pair(it, live[it].probability, shadow[it].probability, fair.get(it)) for it in both]
    known = [it for it in pairs if it.outcome is not None]
    truth = [bool(it.outcome) for it in known]
    same_class = sum(live[it].positive == shadow[it].positive for it in both)
    counts = (
        str(roles[Role.LIVE]),
        str(roles[Role.SHADOW]),
        pairs,
        same_class,
        len(known),
        sum(truth),
        len(exported),
    )
    if min(sum(truth), len(truth) - sum(truth)) < 2:
        return Comparison(*counts)
    patients = [live[it.study_id].patient_id for it in known]
    old, new = [it.live for it in known], [it.shadow for it in known]
    test = delong_test(truth, new, old, patients)
    aucs = auc_interval(truth, old, patients), auc_interval(truth, new, patients)
    return Comparison(*counts, *aucs, test.estimate, test.p)
