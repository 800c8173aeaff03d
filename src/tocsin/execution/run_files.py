"""Where an attempt's log and output are kept."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from tocsin.model.run import Attempt


@dataclass(frozen=True)
class RunFiles:
    folder: Path

    def log(self, attempt: Attempt) -> str:
        return f"{self._stem(attempt)}.log"

    def output(self, attempt: Attempt) -> str:
        return f"{self._stem(attempt)}.pickle"

    def read_log(self, attempt: Attempt, offset: int, limit: int) -> bytes:
        try:
            with open(self.log(attempt), "rb") as file:
                file.seek(offset)
                return file.read(limit)
        except FileNotFoundError:
            return b""

    def _stem(self, attempt: Attempt) -> str:
        # A block's name is the user's text: only a tame part of it goes into a path.
        tame = re.sub(r"[^A-Za-z0-9_-]", "_", attempt.block)[:60]
        digest = hashlib.sha256(attempt.block.encode()).hexdigest()[:10]
        return f"{self.folder}/{attempt.run_id}/{tame}.{digest}.{attempt.number}"
