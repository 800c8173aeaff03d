"""Which concurrency limits a run is under, and what to say when one is reached."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from tocsin.model.pipeline import OnLimit, Pipeline
from tocsin.model.settings import Settings
from tocsin.model.trigger import ALWAYS_ON, TriggerDefinition
from tocsin.rules import words

QUEUE_IS_FULL = "the pipeline's queue is full (max_queued_runs)"
Scope = Literal["trigger", "pipeline"]


@dataclass(frozen=True)
class Limit:
    scope: Scope
    size: int
    name: str

    def reached(self, run_ids: Sequence[int]) -> str | None:
        """Why one more run does not fit beside these, if it does not."""
        if len(run_ids) < self.size:
            return None
        return f"{words.runs(run_ids)} {'is' if len(run_ids) == 1 else 'are'} still in progress ({self.name})"


def first_reached(applying: Iterable[Limit], run_ids_in: Callable[[Scope], Sequence[int]]) -> str | None:
    return next(filter(None, (limit.reached(run_ids_in(limit.scope)) for limit in applying)), None)


def every_worker(settings: Settings) -> str:
    return f"every worker is taken (concurrency is {settings.concurrency})"


def workers_all_taken(settings: Settings, demand: Callable[[], int]) -> str | None:
    """A reason to skip. `demand` counts executing blocks, and queued runs that only lack a worker."""
    if settings.on_concurrency_reached is OnLimit.SKIP and demand() >= settings.concurrency:
        return every_worker(settings)
    return None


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
