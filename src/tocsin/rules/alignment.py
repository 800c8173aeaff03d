"""Which items of a list are which, before and after an edit."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

_ALIKE = 0.6
_MOST_COMPARISONS = 2500


def aligned(old: Sequence[Any], new: Sequence[Any]) -> dict[int, int]:
    """For each new item that is an old one, changed or not, its old index. Both indexes ascend."""
    before, after = list(map(_text, old)), list(map(_text, new))
    pairs: dict[int, int] = {}
    for tag, first, stop, new_first, new_stop in SequenceMatcher(None, before, after).get_opcodes():
        olds, news = range(first, stop), range(new_first, new_stop)
        if tag == "equal" or len(olds) * len(news) > _MOST_COMPARISONS:
            pairs.update(zip(news, olds, strict=False))
            continue
        found: dict[int, int] = {}
        likeness = {(to, at): _likeness(old[at], new[to]) for to in news for at in olds}
        for to, at in sorted(likeness, key=likeness.__getitem__, reverse=True):
            if likeness[to, at] >= _ALIKE and all((to - i) * (at - j) > 0 for i, j in found.items()):
                found[to] = at
        pairs.update(sorted(found.items()))
    return pairs


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(sorted(f"{key!r}:{_text(inner)}" for key, inner in value.items())) + "}"
    return "[" + ",".join(map(_text, value)) + "]" if isinstance(value, list) else repr(value)


def _likeness(old: Any, new: Any) -> float:
    """Lists are always alike, and so are mappings that share a key: more of them may be the same inside."""
    ratio = SequenceMatcher(None, str(old)[:200], str(new)[:200]).ratio()
    if isinstance(old, dict) and isinstance(new, dict):
        return ratio + bool(old.keys() & new.keys())
    return ratio + (isinstance(old, list) and isinstance(new, list))
