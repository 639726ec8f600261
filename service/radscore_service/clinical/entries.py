"""Stores clinical values, and finds those that a model takes for a study."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore.errors import Refusal
from radscore.grouping import group_by
from radscore.model.clinical import ClinicalInput, ClinicalValue, Given
from radscore.text import name_key, plain
from radscore_service.clinical.keys import StudyKey, fits
from radscore_service.ledger.audit import audit
from radscore_service.ledger.tables import ClinicalEntry, ModelVersion, Study
from radscore_service.site import Site
from radscore_service.studies import changes

# How the source of a value starts if no table gave it.
ENTERED_BY = "entered by "
# The inputs that go by each name, in any of the models.
Inputs = Mapping[str, Sequence[ClinicalInput]]


@dataclass(frozen=True)
class Value:
    """A value that a model accepts, in that model's spelling and unit. Empty to clear it."""

    name: str
    text: str
    unit: str = ""


def inputs_of(site: Site, models: Iterable[ModelVersion]) -> Inputs:
    found: dict[str, list[ClinicalInput]] = {}
    for model in dict.fromkeys(models):
        for it in site.bundles.open(model.digest).manifest.clinical:
            if not it.from_mask:
                found.setdefault(name_key(it.name), []).append(it)
    return found


def split_unit(heading: str, inputs: Inputs) -> tuple[str, str]:
    """The name, and the unit where one follows it in brackets."""
    name, bracket, unit = heading.replace("[", "(").partition("(")
    if name_key(heading) in inputs or not bracket:
        return heading, ""
    return name.strip(), unit.strip().rstrip(")]")


def check(inputs: Inputs, name: str, unit: str, given: ClinicalValue | None) -> Value:
    if not (candidates := inputs.get(name_key(name))):
        known = ", ".join(own[0].name for own in inputs.values()) or "none"
        raise Refusal(f"'{name}' is not a clinical value that a model takes ({known}).")
    if given is None or not str(given).strip():
        return Value(name_key(name), "")
    units = " or ".join(sorted({it.unit for it in candidates if it.unit}))
    if unit and units:
        candidates = [it for it in candidates if plain(it.unit or "") == plain(unit)]
        if not candidates:
            raise Refusal(f"{name} is given in {unit}, but must be in {units}.")
    elif len({plain(it.unit or "") for it in candidates}) > 1:
        raise Refusal(f"The models differ in the unit of {name}, so name it: {name} ({units}).")
    refusals = []
    for wanted in candidates:
        try:
            parsed = wanted.parse(given)
        except Refusal as refusal:
            refusals.append(refusal)
        else:
            # Models may group levels differently, so each gets to read what was said.
            said = f"{given:g}" if isinstance(given, float) else str(given).strip()
            return Value(name_key(name), said if wanted.levels else repr(parsed), wanted.unit or "")
    raise refusals[0]


def new_entries(key: StudyKey, values: Iterable[Value], source: str) -> list[ClinicalEntry]:
    return [
        ClinicalEntry(**vars(key), name=it.name, value=it.text, unit=it.unit, source=source)
        for it in values
    ]


def record(
    site: Site, session: Session, who: str, entries: Sequence[ClinicalEntry], studies: list[Study]
) -> None:
    """Rescores the studies that the entries apply to."""
    session.add_all(entries)
    for study in studies if entries else ():
        said = ", ".join(f"{it.name} = {it.value or 'nothing'}" for it in entries)
        audit(session, who, "gave clinical values", f"{said} ({entries[0].source})", study)
        changes.mark_changed(session, site.config, study)


def entries_by_patient(session: Session, patient_ids: set[str]) -> dict[str, list[ClinicalEntry]]:
    """Oldest first."""
    query = select(ClinicalEntry).where(ClinicalEntry.patient_id.in_(patient_ids))
    return group_by(session.scalars(query.order_by(ClinicalEntry.id)), lambda it: it.patient_id)


def entries_for(session: Session, study: Study) -> dict[str, ClinicalEntry]:
    """The newest entry under each name."""
    own = entries_by_patient(session, {study.patient_id}).get(study.patient_id, [])
    return {it.name: it for it in own if fits(it, study)}


def values_for(session: Session, study: Study, inputs: Sequence[ClinicalInput]) -> dict[str, Given]:
    """Leaves out a value that was given for another model's levels or unit."""
    entries = entries_for(session, study) if inputs else {}
    values = {}
    for wanted in inputs:
        entry = entries.get(name_key(wanted.name))
        if entry and entry.value and plain(entry.unit) == plain(wanted.unit or ""):
            source = f"{entry.source} on {datetime.fromtimestamp(entry.entered_at):%Y-%m-%d}"
            with suppress(Refusal):
                values[wanted.name] = Given(wanted.parse(entry.value), source)
    return values
