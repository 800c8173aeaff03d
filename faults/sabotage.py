"""Taking safeguards out of a copy of the source, to show that the checker notices."""

import shutil
from pathlib import Path

# The safeguard, a file that has a part of it, that part's text, and what takes its place.
CUTS = [
    (
        "lease",
        "engine/dispatcher/dispatcher.py",
        "self._lease.guard(term, self._executor.extend_lease)",
        "pass",
    ),
    ("ownership", "store/runs/claims.py", "(_IDS), _IS_OURS)", '(_IDS), bindparam("node") != "")'),
    ("pool-count", "engine/dispatcher/pools.py", " - len(pools.holders(connection, name)),", ","),
    (
        "source-claim",
        "engine/watcher/files.py",
        "self._claims.require(connection, self._fence)",
        "pass",
    ),
    (
        "unique-key",
        "store/schema/tables.py",
        """where='"key" IS NOT NULL', unique=True""",
        """where='"key" IS NOT NULL'""",
    ),
    ("key-lookup", "core/enqueue.py", "if key and (earlier", "if False and (earlier"),
    (
        "compare-and-set",
        "store/triggers/triggers.py",
        ', _c.version == bindparam("seen_version"))',
        ', bindparam("seen_version") >= 0)',
    ),
    ("compare-and-set", "store/db/bulk.py", 'f" AND {table}.version = "', '" AND 0 <= "'),
    ("row-lock", "store/triggers/triggers.py", ".with_for_update(skip_locked=True, key_share=True)", ""),
    ("owing", "core/ledger_entries.py", "if run.status is not RunStatus.COMPLETED:", "if False:"),
    ("range-end", "rules/triggers/ranges.py", 'cursor | {"previous_cursor": cursor["cursor"]}', "cursor"),
]
SAFEGUARDS = list(dict.fromkeys(name for name, *_ in CUTS))


def copy_without(names, folder):
    """Returns what to put on PYTHONPATH."""
    source = Path(__file__).parents[1] / "src" / "tocsin"
    copy = shutil.copytree(source, folder / "src" / "tocsin")
    for name, file, old, new in CUTS:
        if name in names:
            text = (copy / file).read_text()
            assert text.count(old) == 1, f"{file} has changed: say anew how to take '{name}' out"
            (copy / file).write_text(text.replace(old, new))
    return str(copy.parent)
