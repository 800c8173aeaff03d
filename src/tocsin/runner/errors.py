"""Failures that the runner itself finds."""


class BlockError(Exception):
    """Fails a block with a message that says it all: no traceback is shown."""


class RunPipelineError(RuntimeError):
    """A child run could not start, or did not complete."""
