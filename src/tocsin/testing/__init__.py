"""Running a pipeline, and simulating its triggers, inside a test."""

from tocsin.model.errors import TocsinError
from tocsin.testing.results import Result
from tocsin.testing.running import run
from tocsin.testing.triggers import Start, starts

__all__ = ["Result", "Start", "TocsinError", "run", "starts"]
