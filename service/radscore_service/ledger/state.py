"""Where a chain stands. The values are stored."""

from enum import StrEnum


class State(StrEnum):
    RECEIVING = "receiving"
    WAITING = "waiting"
    SCORED = "scored"
    NOT_SCORED = "not scored"
    HELD = "held"
    FAILED = "failed"
