"""Turning raw data into a model, or into faults that name the field and the fix."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError

from tocsin.model.errors import Fault, InvalidError, KeyPath, suggestion
from tocsin.model.fields import Section

S = TypeVar("S", bound=Section)

# Each fault costs a search for its line and its nearest spelling, and nobody reads thousands.
MAX_FAULTS = 50
_DEEPEST_KEY = 50  # A section that holds its own kind refuses far less, so there is nothing to warn of below.

_MAPPING = "must be a mapping of keys to values"
_PLAIN_WORDS = {
    "missing": "is required",
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "model_attributes_type": _MAPPING,
    "list_type": "must be a list",
    "tuple_type": "must be a list",
    "string_type": "must be text; put it in quotes",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
}


def check(model: type[S], data: object) -> tuple[S | None, list[Fault]]:
    """The model, unless the data has errors, and every fault. Unknown keys are warnings."""
    warnings = list(islice(_unknown_keys(model, data, ()), MAX_FAULTS))
    try:
        return model.model_validate(data), warnings
    except ValidationError as error:
        errors = (fault for detail in error.errors() for fault in faults_of(detail))
        return None, [*islice(errors, MAX_FAULTS), *warnings]


def require(model: type[S], data: object) -> S:
    """The model for a request, where an unknown key is an error: nobody would read the warning."""
    value, faults = check(model, data)
    if value is None or faults:
        raise InvalidError(faults)
    return value


def faults_of(detail: Mapping[str, Any]) -> list[Fault]:
    """Reword one of pydantic's errors. Its input is left out, since that may be a secret."""
    path = tuple(detail["loc"])
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, FieldError):
        return [fault._replace(path=path + fault.path) for fault in cause.faults]
    if isinstance(cause, ValueError):
        return [Fault(path, str(cause))]
    return [Fault(path, _PLAIN_WORDS.get(detail["type"]) or detail["msg"].replace("Input should", "must"))]


class FieldError(ValueError):
    """Lets a validator of a whole section blame the keys inside it."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__("; ".join(map(str, faults)))
        self.faults = faults


def _unknown_keys(model: type[Section], data: object, path: KeyPath) -> Iterator[Fault]:
    if len(path) > _DEEPEST_KEY:
        return
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from _unknown_keys(model, item, (*path, index))
    elif isinstance(data, dict):
        sections = _sections(model)
        for key, value in data.items():
            if (inner := sections.get(key)) and _is_by_name(model, key):
                for name, section in value.items() if isinstance(value, dict) else ():
                    yield from _unknown_keys(inner, section, (*path, key, str(name)))
            elif inner:
                yield from _unknown_keys(inner, value, (*path, key))
            elif key not in sections and key not in model.ignored_keys:
                yield Fault((*path, str(key)), f"unknown key{_hint(key, model)}", "warning")


def _hint(key: object, model: type[Section]) -> str:
    if advice := model.mistaken_keys.get(str(key)):
        return f"; {advice}"
    sections = _sections(model)
    for name, inner in sections.items():
        if inner and key in inner.model_fields and not _is_by_name(model, name):
            return f" here; it belongs under '{name}'"
    return suggestion(key, sections)


@cache
def _is_by_name(model: type[Section], key: str) -> bool:
    """Whether the key holds several sections, under names that the user chooses."""
    return get_origin(model.model_fields[key].annotation) is dict


@cache
def _sections(model: type[Section]) -> dict[str, type[Section] | None]:
    """Each key of a model, with the section that it holds, if any."""
    return {name: _section_in(field.annotation) for name, field in model.model_fields.items()}


def _section_in(annotation: Any) -> type[Section] | None:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
