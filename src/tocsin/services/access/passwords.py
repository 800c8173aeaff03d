"""Hashing passwords. It is slow on purpose: never do it on the event loop or in a write transaction."""

import unicodedata


def hash_password(password: str) -> str:
    from argon2 import PasswordHasher

    return PasswordHasher().hash(_normal(password))


def is_password(password: str, password_hash: str | None) -> bool:
    """It takes as long without a hash as with one, so the time does not tell which names exist."""
    from argon2 import PasswordHasher
    from argon2.exceptions import VerifyMismatchError

    if password_hash is None:
        hash_password(password)
        return False
    try:
        return PasswordHasher().verify(password_hash, _normal(password))
    except VerifyMismatchError:
        return False


def _normal(password: str) -> str:
    """A terminal and a browser may compose the same accented letter differently."""
    return unicodedata.normalize("NFKC", password)
