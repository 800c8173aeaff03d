"""Which concurrency limits a run is under, and what to say when one is reached."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tocsin.model.pipeline import OnLimit, Pipeline
from tocsin.model.trigger import ALWAYS_ON, TriggerDefinition
from tocsin.rules import words


@dataclass(frozen=True)
class Limit:
    scope: Literal["trigger", "pipeline"]
    size: int
    name: str

    def reached(self, run_ids: Sequence[int]) -> str | None:
        """Why one more run does not fit beside these, if it does not."""
        if len(run_ids) < self.size:
            return None
        return f"{words.runs(run_ids)} {'is' if len(run_ids) == 1 else 'are'} still in progress ({self.name})"


def to_start(pipeline: Pipeline, definition: TriggerDefinition | None) -> list[Limit]:
    """A queued run waits while this many others are running."""
    limits = [limit for limit, _ in _configured(pipeline, definition)]
    if definition and definition.preset == ALWAYS_ON:
        limits.append(Limit("trigger", 1, "an always-on trigger never overlaps"))
    return limits


def to_fire(pipeline: Pipeline, definition: TriggerDefinition) -> list[Limit]:
    """A trigger skips while this many runs are queued or running."""
    limits = [limit for limit, action in _configured(pipeline, definition) if action is OnLimit.SKIP]
    if definition.settings.skip_if_previous_running:
        limits.insert(0, Limit("trigger", 1, "skip_if_previous_running"))
    return limits


def _configured(pipeline: Pipeline, definition: TriggerDefinition | None) -> list[tuple[Limit, OnLimit]]:
    config, limits = pipeline.concurrency_config, []
    if definition and (size := definition.settings.pipeline_run_limit or config.pipeline_run_limit):
        action = definition.settings.on_pipeline_run_limit_reached or config.on_pipeline_run_limit_reached
        limits.append((Limit("trigger", size, f"pipeline_run_limit is {size}"), action))
    if size := config.pipeline_run_limit_all_triggers:
        limit = Limit("pipeline", size, f"pipeline_run_limit_all_triggers is {size}")
        limits.append((limit, config.on_pipeline_run_limit_reached))
    return limits
