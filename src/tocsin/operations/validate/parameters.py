"""The variables that a project's files give to pipelines, against those pipelines' parameters."""

from collections.abc import Iterator, Mapping

from tocsin.model.errors import Fault
from tocsin.model.pipeline import Pipeline
from tocsin.project.triggers import TriggersFile
from tocsin.rules.runs.variables import trigger_faults, variables_of


def in_triggers(file: TriggersFile, pipeline: Pipeline | None) -> Iterator[Fault]:
    for entry in file.entries.values():
        for fault in trigger_faults(pipeline, entry.definition) if pipeline else ():
            yield fault._replace(path=entry.path + fault.path)


def in_pipeline(pipeline: Pipeline, others: Mapping[str, Pipeline | None]) -> Iterator[Fault]:
    for index, block in enumerate(pipeline.blocks):
        if child := others.get(block.run_pipeline or ""):
            for fault in variables_of(child, None, block.variables).located:
                message = f"{fault.message} (a parameter of '{block.run_pipeline}')"
                yield Fault(("blocks", index, *fault.path), message)
