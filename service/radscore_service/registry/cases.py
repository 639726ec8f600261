"""The lesions that a model version has scored."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from radscore_service.ledger.state import State
from radscore_service.ledger.tables import Chain, ModelVersion, Study

SCORED = Chain.state.in_((State.SCORED, State.IMAGING_ONLY))


@dataclass(frozen=True)
class ScoredCase:
    study_id: int
    patient_id: str
    probability: float
    positive: bool
    imaging_only: bool


def single_lesion_cases(session: Session, model: ModelVersion, limit: int) -> dict[int, ScoredCase]:
    """The newest, by study. A study's one outcome says nothing about which of several lesions."""
    query = select(Chain.study_id, Study.patient_id, Chain.results).join_from(Chain, Study)
    query = query.where(Chain.model_id == model.id, SCORED).order_by(Chain.id.desc()).limit(limit)
    return {
        study_id: _case(study_id, patient_id, results[0])
        for study_id, patient_id, results in session.execute(query)
        if len(results) == 1
    }


def _case(study_id: int, patient_id: str, result: dict[str, Any]) -> ScoredCase:
    probability, imaging_only = result["probability"], result["status"] == State.IMAGING_ONLY
    positive = probability >= result["threshold"]
    return ScoredCase(study_id, patient_id, probability, positive, imaging_only)
