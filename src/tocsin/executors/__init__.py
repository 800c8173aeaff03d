"""Starts, watches and kills the processes that execute blocks. It decides nothing."""
