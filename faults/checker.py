"""Holds the evidence against the promises. No check has a time limit: lateness is for `figures` to report."""

import math
from collections import Counter, defaultdict

_BLOCKS = ("first", "second")
_MOST_INTERRUPTIONS = 4
_HARMLESS = {"deploy", "rename", "restart", "upgrade"}

_LIMITS = [
    ("the pool", 2, {("ticks", "first"), ("files", "first")}),
    ("the run limit", 3, {("rows", "first"), ("rows", "second")}),
]


def violations(evidence):
    """Each is a kind and a sentence."""
    checks = (_requests, _slots, _handovers, _accounts, _treatments, _edits, _decisions, _endings)
    checks += (_executions, _versions, _harm, _overlaps, _limits, _orphans)
    return [found for check in checks for found in check(evidence)]


def outstanding(evidence):
    """What more time may still put right."""
    checks = (_slots, _handovers, _edits, _endings)
    return [found for check in checks for found in check(evidence) if found[0] in _LATE]


_LATE = ("undecided slot", "lost file", "lost row", "lost edit", "stuck run")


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


def _handovers(evidence):
    """Each input goes to one run. Rows go on to another only from a run that completed no block."""
    holders, begun = (
        _holders(evidence),
        {each.run_id for each in evidence.attempts if each.status == "completed"},
    )
    for name, corrections in _delivered(evidence).items():
        runs = holders.pop(name, [])
        if not (runs or corrections):
            yield f"lost {_kind(name)}", f"{name} is in no run"
        if any(_kind(name) == "file" or run.status != "failed" or run.id in begun for run in runs[:-1]):
            yield f"doubled {_kind(name)}", f"{name} is in runs {[run.id for run in runs]}"
    for name, runs in holders.items():
        yield f"invented {_kind(name)}", f"{name} never came, but is in runs {[run.id for run in runs]}"


def _accounts(evidence):
    """Each input was read by exactly one completed run, or else is shown as owed, once, by its last run.

    Nothing is owed for what was dismissed, or for a file of which a correction has been loaded.
    """
    holders, readers, owing = _holders(evidence), _readers(evidence), defaultdict(list)
    dismissed = {each.run for each in evidence.noted("dismiss")}
    for each in evidence.noted("owed"):
        for name in _names({"files" if each.kind == "file" else "tables": [each.details]}):
            owing[name].append(each.run)
    for name, corrections in _delivered(evidence).items():
        read_by, last = readers[name], [run.id for run in holders[name][-1:]]
        is_settled = read_by or dismissed.intersection(last) or any(readers[each] for each in corrections)
        due, shown = [] if is_settled else last, owing.pop(name, [])
        if len(read_by) > 1:
            yield f"doubled {_kind(name)}", f"{name} was read by the completed runs {read_by}"
        if due and not shown:
            yield f"forgotten {_kind(name)}", f"{name} of run {due[0]} is in no completed run, and not owed"
        elif shown != due:
            yield "wrongly owed", f"{name} is shown as owed by runs {shown}, and not by {due}"
    for name, shown in owing.items():
        yield "wrongly owed", f"{name} never came, but is shown as owed by runs {shown}"


def _treatments(evidence):
    """A retry is refused if the run is superseded, or if an earlier try of it got through unanswered."""
    for action, statuses in (("retry", (200, 409)), ("dismiss", (200,))):
        for each in evidence.noted(action):
            if each.status not in statuses:
                yield "wrong answer", f"the {action} of run {each.run} got {each.status}"


def _delivered(evidence):
    """The name of each row and each delivery of a file, with those of its later corrections."""
    found = {f"row {each.id}": [] for each in evidence.noted("row")}
    for versions in _grouped(evidence.noted("file"), lambda file: file.path).values():
        names = _names({"files": map(vars, versions)})
        found |= {name: names[place + 1 :] for place, name in enumerate(names)}
    return found


def _holders(evidence):
    """By input, the runs whose events have it, oldest first."""
    found = defaultdict(list)
    for run in evidence.runs:
        for name in _names(run.event):
            found[name].append(run)
    return found


def _readers(evidence):
    """By input, the completed runs in which the last execution of each block read it."""
    last, found = {(start.run, start.block): start.read for start in _starts(evidence)}, defaultdict(list)
    for run in evidence.runs:
        if run.status == "completed":
            for name in set.intersection(*(set(last.get((run.id, block), ())) for block in _BLOCKS)):
                found[name].append(run.id)
    return found


def _names(event):
    names = [f"file {each['path']} of {each['size']} bytes" for each in event.get("files", ())]
    for table in event.get("tables", ()):
        names += [f"row {number + 1}" for number in range(table["previous_cursor"] or 0, table["cursor"])]
    return names


def _kind(name):
    return name.split()[0]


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
    retried = {each.run for each in evidence.noted("retry") if each.status == 200}
    for run in evidence.runs:
        statuses = Counter((each.block, each.status) for each in attempts[run.id] if not each.superseded)
        if run.status in ("queued", "running"):
            if run.origin != "schedule" or run.execution_date < calm_at:  # Schedules go on to the very end.
                yield "stuck run", f"run {run.id} is {run.status}: {run.reason}"
        elif any(status in ("running", "waiting") for _, status in statuses):
            yield "open attempt", f"run {run.id} is {run.status}, but has {dict(statuses)}"
        elif run.status == "completed":
            if not all(statuses[block, "completed"] for block in _BLOCKS):
                yield "skipped block", f"run {run.id} is completed with {dict(statuses)}"
        elif not (
            any(statuses[block, "interrupted"] >= _MOST_INTERRUPTIONS for block in _BLOCKS)
            or ("fails by design" in (run.reason or "") and run.id not in retried)
            or (_has_filled_the_disk(evidence) and "No space left on device" in (run.reason or ""))
        ):
            yield "failed run", f"run {run.id} is {run.status}: {run.reason}"


def _executions(evidence):
    starts = _grouped(_starts(evidence), lambda start: (start.run, start.block))
    attempts = _grouped(evidence.attempts, lambda attempt: (attempt.run_id, attempt.block))
    ended = {entry.execution for entry in evidence.journal if entry.what == "end"}
    afresh = _begun_afresh(evidence)
    for run, block in sorted(starts.keys() | attempts.keys()):
        name, executions = f"block {block} of run {run}", [each.execution for each in starts[run, block]]
        statuses = [
            "void" if each.superseded and run in afresh else each.status for each in attempts[run, block]
        ]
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
            is_void = run in afresh and start.read != afresh[run]
            if not is_void and [start.given] != evidence.outputs.get((run, "first")):
                yield "wrong input", f"{name} was given {start.given}, which is not the stored output"


def _versions(evidence):
    """Only a retry by hand takes other code."""
    runs = {start.execution: start.run for start in _starts(evidence)}
    ends = _grouped(
        (each for each in evidence.journal if each.what == "end"), lambda end: runs[end.execution]
    )
    for run in ends.keys() - {each.run for each in evidence.noted("retry")}:
        if len(versions := {tuple(end.versions) for end in ends[run]}) > 1:
            yield "mixed versions", f"run {run} executed the versions {sorted(versions)}"


def _harm(evidence):
    """Where nothing failed, and there were only deploys, renames, restarts and upgrades."""
    if not {fault.kind for fault in evidence.noted("fault")} <= _HARMLESS:
        return
    for each in evidence.attempts:
        if each.status == "interrupted":
            yield "block executed twice", f"block {each.block} of run {each.run_id}: {each.error}"
    for each in evidence.noted("no answer"):
        if "Timeout" not in each.error:  # A request may have to wait.
            yield "refused request", f"{each.key} met a {each.error}"
    for each in evidence.noted("answer"):
        if not each.run:
            yield "refused request", f"{each.key} got {each.status}"


def _begun_afresh(evidence):
    """The runs whose retry left out files, and so ran every block again. With the files that stayed."""
    retried = {each.run for each in evidence.noted("retry")}
    kept = {run.id: _names(run.event) for run in evidence.runs if run.id in retried}
    return {
        each.run: kept[each.run] for each in _starts(evidence) if each.read != kept.get(each.run, each.read)
    }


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


def _limits(evidence):
    """By the order of the lines, too: an execution lasts from its first to its last."""
    pipelines = {run.id: run.pipeline for run in evidence.runs}
    last_lines = {entry.execution: entry for entry in evidence.journal}
    for name, size, counted in _LIMITS:
        alive = set()
        for entry in evidence.journal:
            if entry.what == "start" and (pipelines.get(entry.run), entry.block) in counted:
                alive.add(entry.execution)
                if len(alive) > size:
                    yield "limit passed", f"{name} had {len(alive)} executions with run {entry.run}"
            if entry is last_lines[entry.execution]:
                alive.discard(entry.execution)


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
