"""What a trigger asks of its requests: who signed them, and how many runs one key may have."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from tocsin.model.errors import Fault, UnauthorizedError
from tocsin.model.fields import MAX_NAME_LENGTH, Choice, Count, OneOrMany, Seconds, Section
from tocsin.model.pipeline import OnLimit
from tocsin.model.validation import FieldError

# Whoever edits a trigger can test guesses against the variable that it names, so only these can be named.
SECRET_PREFIX = "TOCSIN_WEBHOOK_"
MAX_SECRETS = 5


class SignatureNeededError(UnauthorizedError):
    """The request has not passed the check that its trigger asks for."""


class Scheme(Choice):
    GITHUB = "github"
    STRIPE = "stripe"
    SLACK = "slack"


def _secret_variable(name: str) -> str:
    if not re.fullmatch(rf"{SECRET_PREFIX}[A-Z0-9_]{{1,100}}", name):  # It may be a secret: do not repeat it.
        raise ValueError(
            f"must be the name of an environment variable, in capitals, that starts with {SECRET_PREFIX}"
        )
    return name


def _some_secrets(names: tuple[str, ...]) -> tuple[str, ...]:
    if not 1 <= len(names) <= MAX_SECRETS:
        raise ValueError(f"takes 1 to {MAX_SECRETS} names")
    return names


def _key_path(key: str) -> str:
    if not re.fullmatch(r"[^\s.]+(\.[^\s.]+)*", key) or not key.isprintable() or key == "event":
        raise ValueError("must be a variable's name, or a path in the payload such as event.repository.id")
    return key


_SecretName = Annotated[str, AfterValidator(_secret_variable)]


class Signature(Section):
    mistaken_keys = dict.fromkeys(("secret", "secrets"), "keep secrets out of files: use secret_env")

    scheme: Scheme
    secret_env: Annotated[tuple[_SecretName, ...], OneOrMany, AfterValidator(_some_secrets)]
    tolerance_seconds: Seconds = 300

    @model_validator(mode="after")
    def _keys_suit_the_scheme(self) -> Self:
        if self.scheme is Scheme.GITHUB and "tolerance_seconds" in self.model_fields_set:
            raise FieldError(Fault(("tolerance_seconds",), "GitHub's signatures hold no time; remove it"))
        return self

    def secrets(self, environment: Mapping[str, str]) -> list[str]:
        """Those that are set. A blank one is no secret."""
        return list(filter(None, (environment.get(name, "").strip() for name in self.secret_env)))

    def unset_in(self, environment: Mapping[str, str]) -> list[str]:
        return [name for name in self.secret_env if not environment.get(name, "").strip()]

    def fault_in(self, environment: Mapping[str, str]) -> str | None:
        if not (unset := self.unset_in(environment)):
            return None
        sequel = "" if self.secrets(environment) else ", so every request is refused"
        return f"the server's environment has no value for {', '.join(unset)} (signature.secret_env){sequel}"


class KeyedConcurrency(Section):
    key: Annotated[str, Field(max_length=MAX_NAME_LENGTH), AfterValidator(_key_path)]
    limit: Count = 1
    on_limit: OnLimit = OnLimit.WAIT
