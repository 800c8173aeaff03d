"""How nodes divide the project's `concurrency` among themselves, with nobody in charge."""

import math
from datetime import timedelta
from typing import NamedTuple

# A node that has its share leaves a queued run to the others for this long, and then takes it after all.
COURTESY = timedelta(seconds=0.2)


class Load(NamedTuple):
    """That of all the other nodes."""

    executing: int = 0  # Blocks.
    paused_runs: int = 0  # In progress, with no attempt open: such a run may be waiting for a worker.


def share(concurrency: int, here: int, elsewhere: Load, queued: int, servers: int) -> int:
    """Up to how many executing blocks this node takes new runs without a second thought."""
    even = math.ceil(min(concurrency, here + elsewhere.executing + queued) / servers)
    # Otherwise a node with a backlog would refill the last worker for ever.
    return min(even, concurrency - elsewhere.executing - bool(elsewhere.paused_runs))
