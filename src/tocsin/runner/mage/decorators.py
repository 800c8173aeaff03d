"""Mage's decorators, for a block that imports them without asking whether it has them already."""

from tocsin.runner.decorators import DECORATORS

__all__ = list(DECORATORS)
globals().update(DECORATORS)
