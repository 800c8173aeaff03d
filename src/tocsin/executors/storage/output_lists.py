"""A repeated block's outputs, listed in a file once for all the jobs that take them."""

import os
import pickle
import secrets
import weakref
from collections.abc import Sequence
from contextlib import suppress

from tocsin.executors.storage.run_files import RunFiles
from tocsin.model.run import Attempt
from tocsin.runner.folders import make_folder_for


class OutputList:
    """`runner.outputs.Store.load_all` reads it. It can be made again, so it is not synced and not kept."""

    def __init__(self, files: RunFiles, completed: Sequence[Attempt]) -> None:
        self.file = f"{files.folder}/{completed[0].run_id}/{secrets.token_hex(8)}.list"
        weakref.finalize(self, _delete, self.file, files.bucket is not None)
        entries = [each.output or (each.block, os.path.basename(files.output(each))) for each in completed]
        make_folder_for(self.file)
        with open(self.file, "wb") as file:
            pickle.dump(entries, file, protocol=5)


def _delete(file: str, with_folder: bool) -> None:
    with suppress(OSError):
        os.unlink(file)
        if with_folder:  # The rest has gone to the bucket.
            os.rmdir(os.path.dirname(file))
