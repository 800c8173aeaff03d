"""Conditions that the project's own files show can never be met."""

from collections.abc import Collection, Iterator

from tocsin.model.conditions import RunAfter
from tocsin.model.data_trigger import FileArrival
from tocsin.model.errors import Fault, no_such_pipeline
from tocsin.model.trigger import TriggerDefinition
from tocsin.rules.arrivals import takes_nothing


def never_met(definition: TriggerDefinition, pipelines: Collection[str]) -> Iterator[Fault]:
    for path, source in definition.sources.items():
        if isinstance(source, FileArrival) and takes_nothing(source):
            yield Fault(path, "can never be met: ignore leaves out every file that it would take")
        for name in source.pipelines if isinstance(source, RunAfter) else ():
            if name not in pipelines:
                yield Fault(path, f"can never be met: {no_such_pipeline(name, pipelines)}")
