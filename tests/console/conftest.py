import pytest
from argon2 import PasswordHasher, profiles

from radscore_service.accounts import passwords
from support.running_console import running_console


@pytest.fixture(scope="package", autouse=True)
def _quick_hashes():
    """These tests make a hundred users. The commands' tests run with the real cost."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(passwords, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
        yield


@pytest.fixture(scope="package")
def console(tmp_path_factory):
    with running_console(tmp_path_factory.mktemp("console")) as console:
        yield console
