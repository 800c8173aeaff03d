"""How often runs finish by their landing time, and how early, under Tocsin's rule and Mage's.

Run with `python benchmarks/landing.py`. The simulation is seeded, so every machine prints the same table.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from math import ceil
from random import Random
from statistics import fmean, stdev
from typing import NamedTuple

from tocsin.rules.triggers.landing import lead_time

PIPELINES = 200
RUNS = 100
TYPICAL_SECONDS = 30 * 60

Rule = Callable[[Sequence[timedelta]], timedelta | None]
Model = Callable[[Random, int], float]

# Each gives the duration of a pipeline's nth run, as a multiple of the typical one.
MODELS: dict[str, Model] = {
    "Normal, 5% deviation": lambda rng, _: rng.gauss(1, 0.05),
    "Normal, 20% deviation": lambda rng, _: max(rng.gauss(1, 0.2), 0),
    "Log-normal, sigma 0.4": lambda rng, _: rng.lognormvariate(0, 0.4),
    "1 run in 10 queues for about 30 min": lambda rng, _: (
        rng.gauss(1, 0.05) + (rng.expovariate(1) if rng.random() < 0.1 else 0)
    ),
    "Each run 0.5% slower": lambda rng, nth: rng.gauss(1, 0.05) * 1.005**nth,
}


class Score(NamedTuple):
    on_time: float
    minutes_early: float  # the mean over runs that were on time


def mage_lead_time(durations: Sequence[timedelta]) -> timedelta:
    """The mean of the last seven runs plus half their standard deviation."""
    seconds = [duration.total_seconds() for duration in durations[:7]]
    spread = stdev(seconds) if len(seconds) > 1 else 0
    return timedelta(seconds=ceil(fmean(seconds)) + ceil(spread / 2))


def score(rule: Rule, model: Model, pipelines: int = PIPELINES) -> Score:
    """Judges every run but a pipeline's first, knowing only the runs before it."""
    rng = Random(0)
    spare_minutes = []
    for _ in range(pipelines):
        history: list[timedelta] = []
        for nth in range(RUNS):
            duration = timedelta(seconds=TYPICAL_SECONDS * model(rng, nth))
            if history and (lead := rule(history)) is not None:
                spare_minutes.append((lead - duration) / timedelta(minutes=1))
            history.insert(0, duration)
    early = [minutes for minutes in spare_minutes if minutes >= 0]
    return Score(len(early) / len(spare_minutes), fmean(early))


def main() -> None:
    from figures import figure  # Not above: a test imports this file from elsewhere.

    for name, model in MODELS.items():
        ours, mage = (score(rule, model) for rule in (lead_time, mage_lead_time))
        measured = "{:.1%} on time, {:.1f} min early; Mage's formula {:.1%}, {:.1f} min".format(*ours, *mage)
        figure(f"Landing time. {name}", measured, 100 * ours.on_time, at_least=95, unit="%")


if __name__ == "__main__":
    main()
