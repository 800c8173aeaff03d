"""Jinja as Mage's files use it, in a sandbox, and without secrets in its errors."""

from __future__ import annotations

import importlib
import json
import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tocsin.runner.errors import BlockError
from tocsin.runner.mage.libraries import library
from tocsin.runner.secrets import is_withheld, is_withheld_variable, mask, value_of

NOT_YAML = "is not valid YAML once its template is filled in; a value may need quotes, or | tojson"
_VAULTS = {
    "aws_secret_var": "mage_ai.services.aws.secrets_manager.secrets_manager",
    "azure_secret_var": "mage_ai.services.azure.key_vault.key_vault",
}
_SHORTEST_SECRET = 4  # Hiding every "1" would leave no message.


class TemplateError(BlockError):
    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(f"{file}:{line}: {cause}" if line else f"{file}: {cause}")
        self.line = line
        self.cause = cause


class Templates:
    """Renders, and remembers what it took from the environment so that `hidden` can take it out again."""

    def __init__(self, in_run: bool = True) -> None:
        self._in_run = in_run
        self._secrets: set[str] = set()
        self.unset_secrets: list[str] = []

    @property
    def has_secrets(self) -> bool:
        return bool(self._secrets)

    def render(self, file: str, text: str, values: Mapping[str, Any] | None = None) -> str:
        is_plain = not re.search(r"\{[{%#]", text)
        return text if is_plain else "".join(self.pieces(file, text, values or {}))

    def pieces(
        self,
        file: str,
        text: str,
        values: Mapping[str, Any],
        prepare: Callable[[Any], None] | None = None,
        filters: Mapping[str, Callable[..., Any]] | None = None,
        finalize: Callable[[Any], Any] | None = None,
    ) -> Iterator[str]:
        """`prepare` may change the template's syntax tree."""
        environment = library("jinja2.sandbox").SandboxedEnvironment(finalize=finalize)
        environment.filters.update(filters or {})
        try:
            tree = environment.parse(text)
            if prepare:
                prepare(tree)
            yield from environment.from_string(tree).generate({**values, **self._functions()})
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == "<template>"]
            line = lines[-1] if lines else getattr(error, "lineno", None)
            cause = getattr(error, "message", None) or f"{type(error).__name__}: {error}"
            raise TemplateError(file, line, f"its template fails: {self.hidden(cause)}") from None

    def hidden(self, message: str) -> str:
        for secret in sorted(self._secrets, key=len, reverse=True):
            for form in (secret, repr(secret)[1:-1]):
                message = re.sub(re.escape(form), "…", message, flags=re.IGNORECASE)
        return message

    def _functions(self) -> dict[str, Callable[..., Any]]:
        def vault(module: str) -> Callable[[str], Any]:
            def read(name: str) -> Any:
                if self._in_run and value_of(name) is None and not is_withheld(name):
                    if isinstance(value := importlib.import_module(module).get_secret(name), str):
                        mask(value)
                    return self._noted(value)
                return self._secret(name)

            return read

        return {
            "env_var": self._environment_variable,
            "mage_secret_var": self._secret,
            "json_value": lambda text, path: self._noted(_json_value(text, path)),
            **{name: vault(module) for name, module in _VAULTS.items()},
        }

    def _environment_variable(self, key: str, default: Any = None) -> Any:
        if is_withheld_variable(key):
            self.unset_secrets.append(key)
        return self._noted(os.environ[key]) if key in os.environ else default

    def _secret(self, name: str, *_: object, **__: object) -> Any:
        if value_of(name) is None:
            self.unset_secrets.append(name)
        return self._noted(value_of(name))

    def _noted(self, value: Any) -> Any:
        if isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
            self._secrets.add(value)
        return value


def _json_value(text: str | None, path: str | list[str]) -> Any:
    """The part of a JSON text at a path like `hosts[0].name`. Text that is not JSON is its own value."""
    try:
        value = json.loads(text or "")
    except ValueError:
        return text
    for step in path.split(".") if isinstance(path, str) else path:
        key, *indexes = re.split(r"\[(\d+)\]", step.strip())
        value = value.get(key) if key and value else value
        for index in filter(None, indexes):
            value = value[int(index)]
    return value
