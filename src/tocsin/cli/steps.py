"""Showing the steps of a repair, or of a backfill with its dependants."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from tocsin.cli import output
from tocsin.cli.output import Data

if TYPE_CHECKING:
    from tocsin.cli.api import Api

_STEPS_SHOWN = 20


def show_plan(plan: Data, all_steps: bool, stderr: bool) -> None:
    from tocsin.rules.words import counted

    causes = ", ".join(f"{count:,} {cause}" for cause, count in plan["causes"].items())
    whole = f"{counted(plan['total'], 'step')} in {counted(len(plan['pipelines']), 'pipeline')}"
    output.say(whole + (f": {causes}" if causes else ""), stderr=stderr)
    shown = plan["first_steps"] if all_steps else plan["first_steps"][:_STEPS_SHOWN]
    width = max((len(step["pipeline"]) for step in shown), default=0)
    for step in shown:
        notes = [step["cause"], step["run_id"] and f"retries run {step['run_id']}", _after(step)]
        notes.append(step["reason"] and f"held back: {step['reason']}")
        line = f"{step['number']:>4}  {_slot(step)}  {step['pipeline']:<{width}}  "
        output.say(line + "; ".join(filter(None, notes)), stderr=stderr)
    if plan["total"] > len(shown):
        output.say(f"  and {plan['total'] - len(shown):,} more", stderr=stderr)
    if plan["held_back"]:
        output.say(
            f"Held back, for a slot that is wrong and not in the plan: {counted(plan['held_back'], 'step')}.",
            stderr=stderr,
        )


def show_steps(steps: Sequence[Data]) -> None:
    rows = [
        (
            step["number"],
            _slot(step),
            step["pipeline"],
            step["cause"],
            output.status((step["state"] == "started" and step["run_status"]) or step["state"]),
            step["run_id"],
            step["reason"],
        )
        for step in steps
    ]
    output.table(["Step", "Slot", "Pipeline", "Why", "Status", "Run", "Reason"], rows, "No steps.")


def show_unsuccessful(api: "Api", backfill_id: int) -> None:
    path = f"/backfills/{backfill_id}/steps"
    states = ("failed", "cancelled", "held_back")
    show_steps(
        [step for state in states for step in api.items(path, _STEPS_SHOWN, state=state)][:_STEPS_SHOWN]
    )
    output.say(f"To try these again: tocsin backfills retry {backfill_id}")


def _slot(step: Data) -> str:
    from tocsin.rules.words import moment

    return moment(datetime.fromisoformat(step["execution_date"]), step["timezone"])


def _after(step: Data) -> str:
    numbers = step["after"]
    more = f" and {len(numbers) - 3:,} more" if len(numbers) > 3 else ""
    return f"after {', '.join(map(str, numbers[:3]))}{more}" if numbers else ""
