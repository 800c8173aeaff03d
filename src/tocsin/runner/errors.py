"""Failures that the runner itself finds, and the endings that a block can ask for."""


class BlockError(Exception):
    """Fails a block with a message that says it all: no traceback is shown."""


class RunPipelineError(RuntimeError):
    """A child run could not start, or did not complete."""


class CommandError(BlockError):
    """A command's exit code was not 0. After a signal it is negative."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class StateError(ValueError):
    """`tocsin.state` cannot hold that, or cannot be used here."""


class Skip(Exception):  # noqa: N818
    """`raise Skip("why")` ends the block, and those after it, without failing the run."""


class Fail(Exception):  # noqa: N818
    """`raise Fail("why")` fails the block with no retry."""
