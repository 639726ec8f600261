import warnings

import pytest

from support.report_cases import every_kind


@pytest.fixture(scope="session")
def kinds(tmp_path_factory):
    """By name, an assessment and its link."""
    # Some of their headers are invalid on purpose.
    with warnings.catch_warnings(action="ignore"):
        return every_kind(tmp_path_factory.mktemp("kinds"))
