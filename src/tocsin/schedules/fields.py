"""The grammar that all cron fields share: lists of values, ranges and steps."""

import re
from dataclasses import dataclass

_ITEM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)?(?:/(?P<step>[0-9]+))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Field:
    label: str
    low: int
    high: int
    names: tuple[str, ...] = ()  # from `low` upwards
    also: str = ""  # what else the field takes, for error messages
    quartz: bool = False
    wraps: bool = True
    high_is_low: bool = False  # Unix weekdays: 7 is Sunday again

    def values(self, text: str) -> tuple[int, ...]:
        return tuple(sorted({value for item in self.items(text) for value in self.expand(item)}))

    def items(self, text: str) -> list[str]:
        items = text.split(",")
        if "" in items:
            raise self.error(text, "has an empty item; remove the extra comma")
        return items

    def expand(self, item: str) -> list[int]:
        """The values of one item of a list."""
        match = _ITEM.fullmatch(item)
        # Only Quartz lets a step stand alone, as in "/15".
        if match is None or not item or (item.startswith("/") and not self.quartz):
            raise self.not_allowed(item)
        first, last, step = match.groups()
        size = self.high - self.low + (0 if self.high_is_low else 1)
        top = self.low + size - 1
        start = self.low if first is None else self.value(first)
        if last is not None:
            end = self.value(last)
        else:
            start = self.low if start > top else start
            end = top if first is None or step is not None else start
        if self.quartz and first is not None:
            self._check_quartz_names(item, first, last, step)
        if end < start:
            if not self.wraps:
                raise self.error(item, "runs backwards; put the earlier one first")
            end += size
        stride = 1 if step is None else self._stride(item, int(step))
        return [self.low + (value - self.low) % size for value in range(start, end + 1, stride)]

    def value(self, text: str) -> int:
        if text.isascii():
            if text.isdigit() and self.low <= int(text) <= self.high:
                return int(text)
            if text.upper() in self.names:
                return self.low + self.names.index(text.upper())
        raise self.not_allowed(text)

    def not_allowed(self, text: str) -> ValueError:
        names = f" or {self.names[0]}-{self.names[-1]}" if self.names else ""
        also = f", or {self.also}" if self.also else ""
        return self.error(text, f"is not allowed; use {self.low}-{self.high}{names} (with * , - /){also}")

    def error(self, text: str, problem: str) -> ValueError:
        return ValueError(f"{self.label} field: {text!r} {problem}")

    def _stride(self, item: str, step: int) -> int:
        if self.quartz and not 1 <= step <= self.high:
            raise self.error(item, f"has a step of {step}; use a step from 1 to {self.high}")
        if step == 0:
            raise self.error(item, "has a step of 0; use a step of 1 or more")
        return step

    def _check_quartz_names(self, item: str, first: str, last: str | None, step: str | None) -> None:
        if last is not None and first.isdigit() != last.isdigit():
            raise self.error(item, "mixes a name and a number; use two names or two numbers")
        if step is not None and not first.isdigit():
            raise self.error(item, "has a step after a name, which Quartz would ignore; use numbers")
