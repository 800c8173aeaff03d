"""Putting a run's approvals to the person at the terminal, when the command itself executes the run."""

import os
import select
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from tocsin.cli import output
from tocsin.cli.output import Data
from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.model.access import Caller
from tocsin.model.approval import Verdict
from tocsin.model.errors import ConflictError
from tocsin.model.run import Attempt
from tocsin.operations.approvals import decide, decide_in_scratch
from tocsin.rules.runs.approvals import approval_of, denial
from tocsin.store.runs import approvals

_LOOK_SECONDS = 0.25
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}
_NOBODY = "there was nobody to ask; answer at a terminal, or pipe in y or n"


class Asker:
    """With the project's database, `approvers` hold and another command may decide instead."""

    def __init__(self, context: Context, caller: Caller | None) -> None:
        """`caller` is who answers. Scratch state has no users."""
        self._context, self._caller = context, caller
        self._seen: set[tuple[int, str, int]] = set()

    def prompts(self) -> Iterator[Data]:
        """News for `show_progress`: one item for each approval that has begun to wait."""
        for attempt in self._waiting():
            if (key := (attempt.run_id, attempt.block, attempt.number)) not in self._seen:
                self._seen.add(key)
                yield {"type": "prompt", "lend": partial(self._ask, attempt)}

    def _waiting(self) -> Iterable[Attempt]:
        with self._context.db.read() as connection:
            return approvals.waiting(connection, owner=self._context.node_id)

    def _ask(self, attempt: Attempt) -> None:
        approval = approval_of(attempt)
        output.say(output.text(f"{attempt.block}: {approval['question']}", "bold"), stderr=True)
        if self._caller is None:
            answer = self._answer(attempt)
            decide_in_scratch(
                self._context, attempt, bool(answer), Verdict(note=_NOBODY if answer is None else None)
            )
            return
        if (
            os.isatty(0)
            and self._may_answer(attempt, self._caller)
            and (answer := self._answer(attempt)) is not None
        ):
            with suppress(ConflictError):  # The run's progress shows what became of it.
                decide(self._context, self._caller, attempt.run_id, attempt.block, answer, Verdict())
        elif attempt in self._waiting():
            who = " or ".join(approval["approvers"]) or "a decision"
            command = f"tocsin runs approve {attempt.run_id} {attempt.block}"
            output.say(f"Waiting for {who}: `{command}`, or `reject`", stderr=True)

    def _may_answer(self, attempt: Attempt, caller: Caller) -> bool:
        with self._context.db.read() as connection:
            run = require_run(connection, attempt.run_id, with_event=False)
        return not (approval_of(attempt)["approvers"] or denial(caller, run.pipeline, attempt))

    def _answer(self, attempt: Attempt) -> bool | None:
        """None at the end of the input, or once the block no longer waits."""
        while True:
            print("Approve? [y/n] ", end="", file=sys.stderr, flush=True)
            line = self._line(attempt)
            if line is None or not os.isatty(0):
                print(file=sys.stderr)
            if line is None or line in _ANSWERS:
                return _ANSWERS.get(line or "")

    def _line(self, attempt: Attempt) -> str | None:
        """Byte by byte: what follows may be for a debugger in another process."""
        line = b""
        with suppress(OSError):
            while not line.endswith(b"\n"):
                if not select.select([0], [], [], _LOOK_SECONDS)[0]:
                    if attempt not in self._waiting():
                        return None
                elif byte := os.read(0, 1):
                    line += byte
                else:
                    break
        return line.decode(errors="replace").strip().lower() if line else None
