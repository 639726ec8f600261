"""Makes, judges, hashes and verifies passwords and other secrets."""

import hashlib
import secrets
import threading
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from radscore.errors import Refusal

SHORTEST, LONGEST = 12, 256
_FEWEST_DIFFERENT = 6
# Without those that are misread for each other.
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
_hasher = PasswordHasher()
# A hash takes 64 MB and every core, which a crowd at the log-in page must not take from scoring.
_one_at_a_time = threading.Lock()


def random_password() -> str:
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(4))


def refuse_weak(password: str, name: str) -> None:
    if not SHORTEST <= len(password) <= LONGEST:
        raise Refusal(f"A password has {SHORTEST} to {LONGEST} characters. A few words do well.")
    rest = password.casefold().replace(name, "").replace("radscore", "").replace("password", "")
    if len(set(rest)) < _FEWEST_DIFFERENT or rest.isdigit():
        raise Refusal("That password is too easy to guess. A few unrelated words do well.")


def hashed(password: str) -> str:
    with _one_at_a_time:
        return _hasher.hash(_as_typed_anywhere(password))


def matches(password_hash: str | None, password: str) -> bool:
    """With no hash it takes as long, so that the time does not tell which names exist."""
    if password_hash is None:
        hashed(password)
        return False
    try:
        with _one_at_a_time:
            return _hasher.verify(password_hash, _as_typed_anywhere(password))
    except VerificationError:
        return False


def digest(secret: str) -> str:
    """For random secrets, which need no slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _as_typed_anywhere(password: str) -> str:
    # Keyboards compose accents differently, and a pasted password brings spaces along.
    return unicodedata.normalize("NFKC", password).strip()
