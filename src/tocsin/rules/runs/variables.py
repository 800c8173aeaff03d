"""A run's variables: its pipeline's, then its trigger's, then its request's, checked against `parameters`."""

from collections.abc import Mapping
from typing import Any

from tocsin.model.errors import Fault
from tocsin.model.parameters import Checked, checked
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Run
from tocsin.model.trigger import TriggerDefinition, TriggerType
from tocsin.model.webhook import Scheme
from tocsin.rules.triggers.signatures import GITHUB_VARIABLES

MISMATCH = "its variables do not fit the pipeline's parameters"
FIT_AGAIN = "its variables fit the pipeline's parameters again"


def variables_of(
    pipeline: Pipeline, definition: TriggerDefinition | None, requested: Mapping[str, Any]
) -> Checked:
    given = {**(definition.variables if definition else {}), **requested}
    values, faults = checked(pipeline.parameters, pipeline.variables, given)
    return Checked(pipeline.variables | values, faults)


def variables_of_retry(run: Run, pipeline: Pipeline) -> Checked:
    """It keeps its own, and gets the default of a parameter that is new since."""
    values, faults = checked(pipeline.parameters, pipeline.variables, run.variables)
    defaults = {name: value for name, value in pipeline.variables.items() if name in pipeline.parameters}
    return Checked(values | {name: defaults[name] for name in defaults if name not in values}, faults)


def trigger_faults(pipeline: Pipeline, definition: TriggerDefinition | None) -> list[Fault]:
    """Within its entry. It may leave out only what a request to it can give."""
    if not (pipeline.parameters and definition):
        return []
    signature, given = definition.signature, dict(pipeline.variables)
    if signature and signature.scheme is Scheme.GITHUB:
        given |= dict.fromkeys(GITHUB_VARIABLES)
    is_complete = definition.type is not TriggerType.API or signature is not None
    return checked(pipeline.parameters, given, definition.variables, is_complete).located


def mismatch(pipeline: Pipeline, definition: TriggerDefinition | None) -> str | None:
    """Why the trigger cannot make a run by itself."""
    faults = trigger_faults(pipeline, definition)
    return f"{MISMATCH}: {'; '.join(map(str, faults))}" if faults else None
