"""The secrets in a project's settings and files, and the variables among them that are Tocsin's own."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tocsin.model.alert import AlertSettings
from tocsin.model.errors import TocsinError
from tocsin.model.pipeline import Pipeline
from tocsin.model.placeholders import VARIABLE
from tocsin.model.settings import Settings
from tocsin.project import env_file
from tocsin.project.mage.settings import notifications
from tocsin.runner import masking
from tocsin.runner.mage.io_config import IO_CONFIG, read_profiles
from tocsin.runner.mage.templating import TemplateError, Templates
from tocsin.runner.secret_values import (
    PREFIX,
    is_secret_field,
    is_secret_name,
    passwords_in,
    secrets_under,
    with_parts,
)
from tocsin.runner.secrets import variable_for
from tocsin.runner.spellings import is_trivial

# Their keys are the user's names for things, or their `${...}` is for a block's shell.
_WITHOUT_CREDENTIALS: dict[str, Any] = {
    "task_commands": True,
    "calendars": True,
    "catalog": {"volumes", "views", "external_locations", "grants"},
}
_ADDRESS_KEYS = ("urls", "webhook_url")  # The whole address is the credential.
_KEY_ID = re.compile(r"key[_-]id$", re.IGNORECASE)  # A client that finds half of a pair refuses to work.


class Credentials:
    """Whatever it is shown is masked from then on."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self._root = root
        self._own: dict[str | None, set[str]] = {}  # By pipeline. None is the project.
        self._stamps: dict[str, int] = {}  # By file.
        self._secret_variables = {  # Not a proxy's address, without which nothing could be reached.
            name
            for name, value in os.environ.items()
            if any(secrets_under(name, value)) and not name.lower().endswith("_proxy")
        }
        masking.known.add(secrets_under("", os.environ))
        self.note_settings(settings)

    def note_settings(self, settings: Settings) -> None:
        data = settings.model_dump(exclude=_WITHOUT_CREDENTIALS, warnings=False)
        data["destinations"] = {"urls": list(settings.destinations.values())}
        own = {*_variables_in("", data), *self._of_channels("", settings.alerts)}
        own |= {*_of_database(settings.db), *_of_database(settings.db_direct)}
        if settings.secrets_from:  # Whatever opens the store would get round a pipeline's `secrets`.
            own.update(VARIABLE.findall(str(settings.secrets_from.options)))
        self._own[None] = own | ({"RAY_AUTH_TOKEN"} if settings.ray.address else set())
        self._note_files()

    def note_pipeline(self, name: str, pipeline: Pipeline) -> None:
        for key in filter(is_secret_field, pipeline.variables):
            masking.known.add(secrets_under(key, pipeline.variables[key]))
        alerts = pipeline.alerts
        urls = [url for route in (alerts, *alerts.also) for url in route.urls]
        if own := {*_variables_in("urls", urls), *self._of_channels(name, alerts)}:
            self._own[name] = own
        else:
            self._own.pop(name, None)

    def for_job(self, pipeline: Pipeline) -> dict[str, Any]:
        """A pipeline's `secrets` may name a variable of Tocsin's own too, and then gets it."""
        self._note_files()
        withheld = set[str]().union(*self._own.values())
        if (listed := pipeline.secrets) is not None:
            withheld |= self._secret_variables | {name for name in os.environ if name.startswith(PREFIX)}
            withheld -= {*listed, *map(variable_for, listed)}
        return {"secrets": listed, "withheld": sorted(withheld)}

    def _of_channels(self, pipeline: str, alerts: AlertSettings) -> set[str]:
        """Templates fill these in, so their variables are known by their values."""
        if not alerts.channels.counts:
            return set()
        try:
            config = notifications(self._root, pipeline).model_dump(warnings=False)
        except TocsinError:
            return set()  # Loading the file reports that.
        secrets = set(secrets_under("", config))
        masking.known.add(secrets)
        return {
            name
            for name, value in os.environ.items()
            if value.strip() in secrets and (is_secret_name(name) or not is_trivial(value))
        }

    def _note_files(self) -> None:
        """Blocks read these for themselves, so an edit counts at once."""
        if self._has_changed(env_file.ENV_FILE):
            env_file.mask_secrets(self._root)
        if self._has_changed(IO_CONFIG):
            with suppress(OSError, TemplateError, RecursionError):  # A block that reads it reports those.
                read_profiles(self._root / IO_CONFIG, Templates(in_run=False))

    def _has_changed(self, file: str) -> bool:
        try:
            stamp = os.stat(self._root / file).st_ctime_ns
        except OSError:
            return False
        before, self._stamps[file] = self._stamps.get(file), stamp
        return stamp != before


def _variables_in(key: str, value: object) -> Iterator[str]:
    """Those whose `${...}` stands for a credential. The credentials become known on the way."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _variables_in(str(name), inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _variables_in(key, inner)
    elif isinstance(value, str):
        filled = VARIABLE.sub(lambda found: os.environ.get(found[1], ""), value)
        is_address = key in _ADDRESS_KEYS
        masking.known.add(with_parts(filled) if is_address else secrets_under(key, filled))
        as_passwords = VARIABLE.findall(" ".join(passwords_in(value)))
        for name in VARIABLE.findall(value):
            given = os.environ.get(name, "")
            if name in as_passwords:
                masking.known.add([given])
            if (
                name in as_passwords
                or is_secret_name(key)
                or _KEY_ID.search(key)
                or any(secrets_under(name, given))
                or (is_address and not is_trivial(given))
            ):
                yield name


def _of_database(url: str | None) -> Iterable[str]:
    """libpq takes from the environment what the URL leaves out."""
    if not url or not url.startswith("postgres"):
        return ()
    passwords = set(map(unquote, passwords_in(url)))
    if not passwords:
        return ("PGPASSWORD", "PGPASSFILE", "PGSSLPASSWORD")
    return ("PGPASSWORD",) if os.environ.get("PGPASSWORD") in passwords else ()
