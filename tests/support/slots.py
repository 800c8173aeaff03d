"""Days of runs on the rig, for the tests of the status and the map."""

from datetime import timedelta

DAILY = "0 6 * * *"


def june(day, time="12:00"):
    return f"2027-06-{day:02} {time}"


def after(*pipelines, **keys):
    return {"name": "after", "run_after": {"pipelines": list(pipelines), **keys}}


def play(rig, day, failing=()):
    """Up to that day's noon."""
    rig.advance(june(day))
    end_all(rig, failing)


def end_all(rig, failing=()):
    """Each run ends a minute after the one before it, and those of the `failing` pipelines fail."""
    while rig.executing:
        rig.advance(timedelta(minutes=1))
        run_id, block = rig.executing[0]
        rig.finish(run_id, block, "it broke" if rig.run(run_id).pipeline in failing else None)
