"""The parts of a request that routes share, with their limits."""

from typing import Annotated

from fastapi import Form, Query

from radscore_service.studies.worklist import STATES

Search = Annotated[
    str,
    Query(max_length=200, description="Parts of an ID, name or accession number, or a whole UID."),
]
InState = Annotated[str, Query(description=f"One of: {', '.join(STATES)}.")]
Limit = Annotated[int, Query(ge=1, le=500)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Field = Annotated[str, Form()]
PAGE = 50
