"""Taking out of Tocsin's own messages what they say about pipelines that a caller may not view."""

import re

from tocsin.model.access import Caller, Level

_CHILD_ENDING = re.compile(r"run \d+ of '(.{1,255}?)' (failed|was cancelled)\b")
_HINT = re.compile(r"(no pipeline is named .{1,100}?); did you mean '(.{1,255}?)'\?")
_CHAIN = re.compile(r"(start each other in a cycle: |a chain holds at most \d+ pipelines: )(.+)")
_PARENT = re.compile(r"run \d+, its parent,")


def redacted(text: str, caller: Caller) -> str:
    def shows(pipeline: str) -> bool:
        return caller.may(Level.CAN_VIEW, pipeline)

    def chain(found: re.Match[str]) -> str:
        return found[1] + " -> ".join(name if shows(name) else "(hidden)" for name in found[2].split(" -> "))

    for ending in _CHILD_ENDING.finditer(text):
        if not shows(ending[1]):  # All that follows is the child's own reason.
            text = f"{text[: ending.start()]}a run that you may not view {ending[2]}"
            break
    text = _HINT.sub(lambda found: found[0] if shows(found[2]) else found[1], text)
    return _CHAIN.sub(chain, text)


def without_parent(reason: str) -> str:
    return _PARENT.sub("its parent", reason)
