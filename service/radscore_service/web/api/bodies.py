"""What the API's calls take, and its few answers that are not the ledger's views."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StringConstraints, field_validator

from radscore_service.accounts.roles import UserRole
from radscore_service.accounts.tokens import DEFAULT_DAYS
from radscore_service.clinical.keys import StudyKey

Words = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
# As long as DICOM lets an ID or a UID be.
Identifier = Annotated[str, StringConstraints(strip_whitespace=True, max_length=64)]


class Body(BaseModel):
    # A misspelt key is never ignored.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ClinicalValues(Body):
    """The patient, and an accession number, UID or date. All that are given must fit the study."""

    patient_id: Identifier = Field(min_length=1, examples=["PHANTOM-1001"])
    accession: Identifier = Field("", examples=["P1001"])
    study_uid: Identifier = ""
    study_date: Identifier = Field("", description="YYYY-MM-DD or YYYYMMDD.")
    values: dict[Words, Words | StrictFloat | None] = Field(
        min_length=1,
        max_length=200,
        description="By name, which a unit may follow in brackets. Null clears a value.",
        examples=[{"T stage": "T3"}],
    )

    @field_validator("study_date")
    @classmethod
    def _as_in_dicom(cls, text: str) -> str:
        return text and f"{date.fromisoformat(text):%Y%m%d}"

    @property
    def key(self) -> StudyKey:
        return StudyKey(self.patient_id, self.study_uid, self.accession, self.study_date)


class OfModel(Body):
    model: Words | None = Field(None, description="By default, each of the study's models.")


class Withdrawal(OfModel):
    reason: Words = Field(description="The report says it.")


class ToDestination(Body):
    destination: Words | None = Field(None, description="By default, those that they went to.")


class FormerDestination(Body):
    destination: Words


class ChosenIdentity(Body):
    identity_id: int


class RuledOut(Body):
    uids: list[Identifier] = Field(description="Of series and contour files. All others count.")


class Promotion(Body):
    override: Words = Field("", description="Why it is to go live despite its objections.")


class NewUser(Body):
    name: Words
    role: UserRole = UserRole.READER


class NewRole(Body):
    role: UserRole


class Disabled(Body):
    disabled: bool


class NewToken(Body):
    user: Words
    label: Words
    role: UserRole = UserRole.READER
    days: int = DEFAULT_DAYS


@dataclass(frozen=True)
class Problem:
    detail: str


@dataclass(frozen=True)
class Applied:
    """How many studies that have arrived it applies to."""

    studies: int


@dataclass(frozen=True)
class Secret:
    """It is shown only this once."""

    secret: str
