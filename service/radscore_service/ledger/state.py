"""The named states in the ledger. Their values are stored."""

from enum import StrEnum


class State(StrEnum):
    """Where a chain stands."""

    RECEIVING = "receiving"
    WAITING = "waiting"
    SCORED = "scored"
    IMAGING_ONLY = "imaging only"
    NOT_SCORED = "not scored"
    WITHDRAWN = "withdrawn"
    HELD = "held"
    FAILED = "failed"
    EXPIRED = "expired"


class Standing(StrEnum):
    """What is made of one of the identities that a study's objects carry."""

    ACCEPTED = "accepted"
    # The same patient under a name that was corrected.
    RENAMED = "renamed"
    DISPUTED = "disputed"
    REJECTED = "rejected"


class Role(StrEnum):
    """What a model version is used for."""

    INSTALLED = "installed"
    SHADOW = "shadow"
    LIVE = "live"


class Kind(StrEnum):
    """The DICOM objects of one report."""

    SR = "report"
    PICTURE = "picture"
    PDF = "pdf"


class Purpose(StrEnum):
    """What an errand is for."""

    FETCH = "fetch"
    CONTOUR = "contour"
