"""The studies that changed last, a line for each, found by words and by state."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, case, func, or_, select
from sqlalchemy.orm import Session

from radscore.errors import Refusal
from radscore_service.ledger.state import State
from radscore_service.ledger.tables import (
    Chain,
    Delivery,
    Document,
    Identity,
    ModelVersion,
    Report,
    Study,
)
from radscore_service.site import Site
from radscore_service.studies.identity import HELD_REASON

NOT_ROUTED = "not routed"
STATES = (*State, NOT_ROUTED)
NO_ROUTE = "No route leads it to a live model."
_FEW = 5000

_LIVE = Chain.shadow.is_(False)
# The newest report's summary, unless the chain has moved on since.
_SUMMARY = (
    select(case((Report.state == Chain.state, Report.summary)))
    .where(Report.chain_id == Chain.id)
    .order_by(Report.number.desc())
    .limit(1)
)
_UNDELIVERED = (
    select(func.count() - func.count(Delivery.delivered_at))
    .join_from(Report, Document)
    .join(Delivery)
    .where(Report.chain_id == Chain.id)
)
# A chain stays with its patient when the study turns out to be another's.
_ANOTHERS = Identity.patient_id != Study.patient_id
_LINES: Select[*tuple[Any, ...]] = (
    select(
        Study.id,
        case((_ANOTHERS, Identity.patient_id), else_=Study.patient_id),
        case((_ANOTHERS, Identity.name), else_=Study.patient_name),
        *(Study.accession, Study.date),
        *(Study.description, Study.changed_at, Study.held, Chain.model_id, Chain.state),
        func.coalesce(_SUMMARY.scalar_subquery(), Chain.reason),
        _UNDELIVERED.scalar_subquery(),
    )
    .outerjoin_from(Study, Chain, (Chain.study_id == Study.id) & _LIVE)
    .outerjoin(Identity, Identity.id == Chain.identity_id)
    .order_by(Study.changed_at.desc(), Study.id.desc(), Chain.id)
)


@dataclass(frozen=True)
class Line:
    """A study under one model, or under none."""

    study_id: int
    patient_id: str
    patient_name: str
    accession: str
    date: str
    description: str
    changed_at: float
    model: str
    state: str
    # The newest report's result, or why there is none.
    summary: str
    undelivered: int
    # The model was trained on phantoms.
    phantom: bool


def worklist(
    site: Site, search: str = "", state: str | None = None, limit: int = 50, offset: int = 0
) -> list[Line]:
    """The studies that changed last. `search` finds part of an ID, name or accession number."""
    return list(lines_of(site, search, state, limit, offset))


def lines_of(
    site: Site, search: str, state: str | None, limit: int, offset: int = 0
) -> Iterator[Line]:
    """The worklist, line by line."""
    if state and state not in STATES:
        raise Refusal(f"The state is one of: {', '.join(STATES)}.")
    found = select(Study.id).where(*map(_mentions, _words(search))).correlate(None)
    with site.ledger.read() as session:

        @cache
        def model_of(model_id: int) -> tuple[str, bool]:
            row = session.get_one(ModelVersion, model_id)
            return str(row), site.bundles.is_phantom(row.digest)

        if state:
            found = found.where(_in_state(session, state))
        found = found.order_by(Study.changed_at.desc()).limit(limit).offset(offset)
        rows = session.execute(_LINES.where(Study.id.in_(found)).execution_options(yield_per=1000))
        for *about, held, model_id, own_state, summary, undelivered in rows:
            model, phantom = model_of(model_id) if model_id else ("", False)
            if model_id is None:
                own_state, summary = NOT_ROUTED, HELD_REASON if held else NO_ROUTE
            if not state or own_state == state:
                fields: list[Any] = [*about, model, own_state, summary, undelivered, phantom]
                yield Line(*fields)


def _words(search: str) -> list[str]:
    """A name is found as DICOM writes it, and as the console does."""
    return re.findall(r"[^\s^,\x00]+", search)[:8]


def _mentions(word: str) -> ColumnElement[bool]:
    # SQLite ignores the case of ASCII letters only.
    spellings = {word} if word.isascii() else {word, word.lower(), word.upper(), word.title()}
    names = (Study.patient_name.contains(it, autoescape=True) for it in spellings)
    numbers = (it.contains(word, autoescape=True) for it in (Study.patient_id, Study.accession))
    with_uid = select(Study.id).filter_by(uid=word).correlate(None).scalar_subquery()
    return or_(*names, *numbers, Study.id == with_uid)


def _in_state(session: Session, state: str) -> ColumnElement[bool]:
    if state == NOT_ROUTED:
        return ~Study.chains.any(_LIVE)
    own = select(Chain.study_id).where(_LIVE, Chain.state == state)
    # A few are quickest sorted, and many are quickest met by going back in time.
    if session.scalar(own.offset(_FEW).limit(1)) is None:
        return Study.id.in_(own)
    return Study.chains.any(_LIVE & (Chain.state == state))
