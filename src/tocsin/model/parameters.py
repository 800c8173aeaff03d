"""A pipeline's `parameters`: a JSON Schema for each variable.

jsonschema is slow to import, so the two modules that use it are loaded only for a pipeline that has some.
"""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from tocsin.model.errors import Fault, InvalidError
from tocsin.model.fields import Variables
from tocsin.model.unknown_keys import misspelt
from tocsin.model.validation import MAX_FAULTS, FieldError

MAX_PARAMETERS = 200
_SHORTEST_MISSPELT = 4  # Shorter names, such as `x` and `y`, are all one letter apart.
_MAX_NAMES_COMPARED = 200

Schema = dict[str, Any]


class VariablesError(InvalidError):
    """A run's variables do not fit its pipeline's parameters. It never holds a value."""


class Checked(NamedTuple):
    values: dict[str, Any]
    faults: list[Fault]  # Their paths begin with the variable's name.

    @property
    def located(self) -> list[Fault]:
        """The faults, in a request or an entry that has the key `variables`."""
        return [each._replace(path=("variables", *each.path)) for each in self.faults]

    def require(self) -> dict[str, Any]:
        if self.faults:
            raise VariablesError(self.located)
        return self.values


def checked(
    parameters: Mapping[str, Schema],
    defaults: Mapping[str, Any],
    given: Mapping[str, Any],
    is_complete: bool = True,
) -> Checked:
    """`given`, with text turned into what its schema asks for. Unless `is_complete`, more may follow."""
    values, faults = dict(given), list[Fault]()
    if not parameters:
        return Checked(values, faults)
    from tocsin.model.parameter_values import conformed

    for name, schema in parameters.items():
        if name in given:
            values[name], found = conformed(schema, given[name])
            faults += [fault._replace(path=(name, *fault.path)) for fault in found]
        elif is_complete and name not in defaults:
            faults.append(Fault((name,), "is required"))
    unknown = [name for name in given if name not in parameters and name not in defaults and name != "env"]
    faults += _slips(unknown, [name for name in parameters if name not in given])
    return Checked(values, faults[:MAX_FAULTS])


def _slips(unknown: list[str], absent: Collection[str]) -> list[Fault]:
    """A run may have other variables too, but a misspelt one would silently leave the default in force."""
    meant = {name.lower().replace("-", "_"): name for name in absent}
    return [
        Fault((name,), f"is no parameter; did you mean '{meant[near]}'?")
        for name in unknown[:_MAX_NAMES_COMPARED]
        if (near := misspelt(name[:100], meant, most_edits=int(len(name) >= _SHORTEST_MISSPELT)))
    ]


def _valid_schemas(parameters: dict[str, Any], info: ValidationInfo) -> dict[str, Schema]:
    schemas: dict[str, Any] = {name: {} if schema is None else schema for name, schema in parameters.items()}
    if schemas and info.mode == "python":  # A stored graph is JSON, and was checked when it was read.
        from tocsin.model.parameter_schemas import faults_in

        faults = [fault for name, schema in schemas.items() for fault in faults_in(schema, (name,))]
        if faults:
            raise FieldError(*faults[:MAX_FAULTS])
    return schemas


def _with_defaults(variables: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    parameters = info.data.get("parameters") or {}
    defaults = {name: schema["default"] for name, schema in parameters.items() if "default" in schema}
    if not parameters or info.mode != "python":
        return defaults | variables
    own = {name: value for name, value in variables.items() if name in parameters}
    values, faults = checked(parameters, defaults, own, is_complete=False)
    if faults:
        raise FieldError(*faults)
    return defaults | variables | values


def _by_name(parameters: Any) -> Any:
    if isinstance(parameters, list):
        raise ValueError("must give a JSON Schema under each name, as in `limit: {type: integer}`")
    return parameters


Parameters = Annotated[
    Variables, Field(max_length=MAX_PARAMETERS), BeforeValidator(_by_name), AfterValidator(_valid_schemas)
]
# For the field after `parameters`. Their defaults are among its values, so a run's have one source.
VariablesWithDefaults = Annotated[Variables, AfterValidator(_with_defaults), Field(validate_default=True)]
