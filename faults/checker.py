"""Holds the evidence against the promises. No check has a time limit: lateness is for `figures` to report."""

import math
from collections import Counter, defaultdict

_BLOCKS = ("first", "second")
_MOST_INTERRUPTIONS = 4


def violations(evidence):
    """Each is a kind and a sentence."""
    checks = (_requests, _slots, _files, _edits, _decisions, _endings, _executions, _overlaps, _orphans)
    return [found for check in checks for found in check(evidence)]


def outstanding(evidence):
    """What more time may still put right."""
    checks = (_slots, _files, _edits, _endings)
    return [found for check in checks for found in check(evidence) if found[0] in _LATE]


_LATE = ("undecided slot", "lost file", "lost edit", "stuck run")


def _requests(evidence):
    """By the variable in the body, so that it does not depend on how the server keeps the key."""
    made = _grouped(evidence.runs, lambda run: run.variables.get("request"))
    answers = _grouped(evidence.noted("answer"), lambda answer: answer.key)
    for request in evidence.noted("request"):
        stored = [run.id for run in made[request.key]]
        told = {answer.run for answer in answers[request.key] if answer.run}
        if len(stored) > 1:
            yield "doubled run", f"{request.key} has runs {stored}"
        if lost := told.difference(stored):
            yield "lost run", f"{request.key} was answered with run {min(lost)}, but has {stored}"
        if not told:
            yield "unanswered request", f"{request.key} was never accepted"
        for status in {answer.status for answer in answers[request.key] if not answer.run} - {503}:
            yield "wrong answer", f"{request.key} got {status}"


def _slots(evidence):
    decisions = _grouped(evidence.decisions, lambda decision: decision.trigger_id)
    runs = _grouped(evidence.runs, lambda run: (run.trigger_id, run.execution_date))
    for trigger in evidence.triggers:
        if not trigger.name.startswith("every "):
            continue
        step = int(trigger.name.removeprefix("every "))
        may_miss = _has_downtime(evidence) and trigger.definition["settings"]["catch_up"] == "none"
        outcomes = defaultdict(list)
        for each in decisions[trigger.id]:
            slots = range(int(each.first_slot or 0), int(each.last_slot or -1) + 1, step)
            if len(slots) != each.count:
                yield (
                    "miscounted slots",
                    f"'{trigger.name}' counts {each.count} for {len(slots)}: {each.reason}",
                )
            for slot in slots:
                outcomes[slot].append(each.outcome)
        due = range((math.floor(trigger.first_enabled_at / step) + 1) * step, int(_calm_at(evidence)), step)
        for slot in sorted({*due, *outcomes, *(date for owner, date in runs if owner == trigger.id)}):
            name, made = f"slot {slot:.0f} of '{trigger.name}'", [run.id for run in runs[trigger.id, slot]]
            if slot % step:
                yield "invented slot", f"{name} is not on its schedule"
            if len(made) > 1:
                yield "doubled run", f"{name} has runs {made}"
            if not outcomes[slot]:
                yield "undecided slot", f"{name} has no decision"
            elif len(outcomes[slot]) > 1:
                yield "slot decided twice", f"{name} is {outcomes[slot]}"
            elif outcomes[slot] == ["fired"] and not made:
                yield "lost run", f"{name} fired, but has no run"
            elif outcomes[slot] != ["fired"] and not (may_miss and outcomes[slot] == ["missed"]):
                yield "missed slot", f"{name} is {outcomes[slot][0]}"


def _files(evidence):
    runs = defaultdict(list)
    for run in evidence.runs:
        for file in run.event.get("files", ()):
            runs[file["path"]].append(run.id)
    for delivery in evidence.noted("file"):
        if not (given_to := runs.pop(delivery.path, None)):
            yield "lost file", f"{delivery.path} is in no run"
        elif len(given_to) > 1:
            yield "doubled file", f"{delivery.path} is in runs {given_to}"
    for path, given_to in runs.items():
        yield "invented file", f"{path} was never delivered, but is in runs {given_to}"


def _edits(evidence):
    [trigger] = [each for each in evidence.triggers if each.name == "deadline"]
    stored, written = trigger.definition["description"], evidence.noted("edit")[-1].description
    if stored != written:
        yield "lost edit", f"'{trigger.name}' is at {stored}, and its file at {written}"
    runs = [run for run in evidence.runs if run.trigger_id == trigger.id]
    if not runs:
        yield "undecided slot", f"'{trigger.name}' has no run"
    for slot, made in _grouped(runs, lambda run: run.execution_date).items():
        if len(made) > 1:
            yield "doubled run", f"slot {slot:.0f} of '{trigger.name}' has runs {[run.id for run in made]}"


def _decisions(evidence):
    fired = Counter(each.run_id for each in evidence.decisions if each.outcome == "fired")
    for run in evidence.runs:
        if (times := fired.pop(run.id, 0)) != 1:
            yield "unexplained run", f"run {run.id} has {times} decisions"
    for run_id in fired:
        yield "lost run", f"a decision names run {run_id}, which does not exist"


def _endings(evidence):
    attempts, calm_at = _grouped(evidence.attempts, lambda attempt: attempt.run_id), _calm_at(evidence)
    for run in evidence.runs:
        statuses = Counter((each.block, each.status) for each in attempts[run.id])
        if run.status in ("queued", "running"):
            if run.origin != "schedule" or run.execution_date < calm_at:  # Schedules go on to the very end.
                yield "stuck run", f"run {run.id} is {run.status}: {run.reason}"
        elif any(status in ("running", "waiting") for _, status in statuses):
            yield "open attempt", f"run {run.id} is {run.status}, but has {dict(statuses)}"
        elif run.status == "completed":
            if not all(statuses[block, "completed"] for block in _BLOCKS):
                yield "skipped block", f"run {run.id} is completed with {dict(statuses)}"
        elif not (
            any(statuses[block, "interrupted"] == _MOST_INTERRUPTIONS for block in _BLOCKS)
            or (_has_filled_the_disk(evidence) and "No space left on device" in (run.reason or ""))
        ):
            yield "failed run", f"run {run.id} is {run.status}: {run.reason}"


def _executions(evidence):
    starts = _grouped(_starts(evidence), lambda start: (start.run, start.block))
    attempts = _grouped(evidence.attempts, lambda attempt: (attempt.run_id, attempt.block))
    ended = {entry.execution for entry in evidence.journal if entry.what == "end"}
    for run, block in sorted(starts.keys() | attempts.keys()):
        name, executions = f"block {block} of run {run}", [each.execution for each in starts[run, block]]
        statuses = [each.status for each in attempts[run, block]]
        if len(executions) > len(statuses):
            yield "unrecorded execution", f"{name} executed {len(executions)} times, with attempts {statuses}"
        if "completed" in statuses[:-1]:
            yield "finished block executed again", f"{name} has attempts {statuses}"
        elif "completed" in statuses:
            stored = evidence.outputs.get((run, block), [])
            if len(stored) != 1 or stored[0] not in ended.intersection(executions):
                yield "wrong output", f"{name} has outputs {stored}, and executions {executions}"
            elif stored != executions[-1:]:
                yield "finished block executed again", f"{name} executed after {stored[0]}, its result"
        for start in starts[run, block] if block == "second" else ():
            if [start.given] != evidence.outputs.get((run, "first")):
                yield "wrong input", f"{name} was given {start.given}, which is not the stored output"


def _overlaps(evidence):
    """By the order of the lines: an execution that writes after its successor has begun was still alive."""
    starts, newest, reported = {start.execution: start for start in _starts(evidence)}, {}, set()
    for entry in evidence.journal:
        start = starts[entry.execution]
        if entry is start:
            newest[start.run, start.block] = start
        elif newest[start.run, start.block] is not start and entry.execution not in reported:
            reported.add(entry.execution)
            yield "two executions at once", f"block {start.block} of run {start.run} went on on {start.node}"


def _orphans(evidence):
    for process in evidence.processes:
        yield "orphan process", f"{process.pid}: {process.command}"


def _starts(evidence):
    return [entry for entry in evidence.journal if entry.what == "start"]


def _calm_at(evidence):
    return evidence.noted("calm")[0].at


def _has_downtime(evidence):
    return any(fault.kind in ("kill at a commit", "full disk") for fault in evidence.noted("fault"))


def _has_filled_the_disk(evidence):
    return any(fault.kind == "full disk" for fault in evidence.noted("fault"))


def _grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
