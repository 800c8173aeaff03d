"""Tables that deltalake and pyiceberg really write, in a folder or a bucket."""

import io
import json
import os
import shutil
from itertools import count
from pathlib import Path
from urllib.parse import quote

_ids = count(1)

# The writers bring AWS's own clients, which would otherwise ask a metadata service for their defaults.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def _writer_options(bucket):
    if bucket.url.startswith("az://"):
        # Only in emulator mode does deltalake allow for Azurite listing more than it was asked for.
        os.environ["AZURITE_BLOB_STORAGE_URL"] = bucket.endpoint.rpartition("/")[0]
        return {**bucket.options, "use_emulator": "true", "allow_http": "true"}
    names = {"endpoint": "AWS_ENDPOINT_URL"}
    options = {names.get(name, f"AWS_{name.upper()}"): value for name, value in bucket.options.items()}
    return {**options, "AWS_ALLOW_HTTP": "true"}


def rows(*ids, value="new"):
    import pyarrow as pa

    return pa.table({"id": pa.array(ids, pa.int64()), "value": pa.array([value] * len(ids), pa.string())})


def parquet(*ids):
    import pyarrow.parquet as pq

    pq.write_table(rows(*ids), file := io.BytesIO())
    return file.getvalue()


class Delta:
    """`Delta(folder)`, or `Delta("orders", bucket)`. The first `append` creates the table."""

    def __init__(self, path, bucket=None):
        self._path, self._bucket = path, bucket
        self.location = f"{bucket.url}/{path}" if bucket else str(path)
        self.storage = bucket.storage if bucket else {}
        self._options = _writer_options(bucket) if bucket else None

    @property
    def table(self):
        from deltalake import DeltaTable

        return DeltaTable(self.location, storage_options=self._options)

    @property
    def version(self):
        return self.table.version()

    def _write(self, data, mode):
        from deltalake import write_deltalake

        write_deltalake(self.location, data, mode=mode, storage_options=self._options)

    def create(self, mode="error"):
        """Without rows. The mode `overwrite` is CREATE OR REPLACE."""
        from deltalake import DeltaTable

        DeltaTable.create(self.location, rows().schema, mode=mode, storage_options=self._options)

    def append(self, *ids):
        self._write(rows(*ids or [next(_ids)]), "append")

    def append_nothing(self):
        self._write(rows(), "append")

    def append_file(self, content, stats=None):
        """As Spark does with a task's file, even one without rows. deltalake would leave that out."""
        name = f"day=1 %/part-{next(_ids)}.parquet"
        self.put(name, content)
        file = {
            "path": quote(name, safe="/="),
            "size": len(content),
            "partitionValues": {},
            "modificationTime": 1,
        }
        file |= {"dataChange": True, "stats": stats and json.dumps(stats)}
        self.put_commit(self.version + 1, [{"add": file}])

    def overwrite(self, *ids):
        self._write(rows(*ids), "overwrite")

    def merge(self, *ids):
        merger = self.table.merge(rows(*ids, value="merged"), "s.id = t.id", "s", "t")
        merger.when_matched_update_all().when_not_matched_insert_all().execute()

    def update(self, row_id):
        self.table.update(new_values={"value": "updated"}, predicate=f"id = {row_id}")

    def delete(self, row_id):
        self.table.delete(f"id = {row_id}")

    def optimize(self):
        """Commits only if there are two files to join."""
        self.table.optimize.compact()

    def vacuum(self):
        self.table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)

    def set_property(self, name="delta.logRetentionDuration", value="interval 40 days"):
        self.table.alter.set_table_properties({name: value})

    def clean_up_log(self):
        """Makes one commit that changes no data, and removes all commits before it."""
        self.set_property("delta.logRetentionDuration", "interval 0 seconds")
        self.table.create_checkpoint()
        self.table.cleanup_metadata()

    def drop(self):
        if not self._bucket:
            shutil.rmtree(self._path)
            return
        from tocsin.sources.object_stores import open_store

        for found in open_store(self._bucket.url, self._bucket.options).list(self._path).collect():
            self._bucket.delete(found["path"])

    def commit_file(self, version):
        return Path(self._path, "_delta_log", f"{version:020}.json")

    def put_commit(self, version, content):
        """A commit that deltalake would not write: a list of actions, or raw text."""
        if isinstance(content, list):
            content = "".join(json.dumps(action) + "\n" for action in content)
        self.put(f"_delta_log/{version:020}.json", content.encode())

    def put(self, name, content):
        path = Path(self._path, name)
        if self._bucket:
            self._bucket.put(str(path), content)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


class Iceberg:
    """A table of the SQLite catalog `lake` in a folder. The first `append` creates it.

    `properties` is its entry under `iceberg_catalogs`.
    """

    def __init__(self, folder, identifier="silver.orders", bucket=None):
        self.folder, self.identifier = Path(folder), identifier
        self.properties = {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": f"file://{folder}/warehouse"}
        if bucket:
            self.properties |= {
                "warehouse": f"{bucket.url}/warehouse",
                "s3.endpoint": bucket.endpoint,
                "s3.access-key-id": bucket.options["access_key_id"],
                "s3.secret-access-key": bucket.options["secret_access_key"],
                "s3.region": bucket.options["region"],
            }

    @property
    def catalog(self):
        from pyiceberg.catalog import load_catalog

        self.folder.mkdir(parents=True, exist_ok=True)
        return load_catalog("lake", **self.properties)

    @property
    def table(self):
        return self.catalog.load_table(self.identifier)

    @property
    def version(self):
        return self.table.metadata.current_snapshot_id

    def create(self):
        catalog = self.catalog
        catalog.create_namespace_if_not_exists(self.identifier.rpartition(".")[0])
        return catalog.create_table_if_not_exists(self.identifier, rows().schema)

    def append(self, *ids):
        self.create().append(rows(*ids or [next(_ids)]))

    def append_nothing(self):
        self.table.append(rows())

    def append_empty_file(self):
        file = self.folder / f"empty-{next(_ids)}.parquet"
        file.write_bytes(parquet())
        self.table.add_files([str(file)])

    def overwrite(self, *ids):
        self.table.overwrite(rows(*ids))

    def delete(self, row_id):
        self.table.delete(f"id = {row_id}")

    def set_property(self):
        self.table.transaction().set_properties(owner=str(next(_ids))).commit_transaction()

    def optimize(self):
        """pyiceberg cannot compact."""
        counts = {"added-data-files": "1", "deleted-data-files": "1"}
        self.put_snapshot("replace", self.table.current_snapshot().summary.additional_properties | counts)

    def put_snapshot(self, operation, counts):
        """Another writer's summary, over the same files."""
        from pyiceberg.table.snapshots import Operation, Summary
        from pyiceberg.table.update import AddSnapshotUpdate, SetSnapshotRefUpdate

        table = self.table
        current = table.current_snapshot()
        snapshot = current.model_copy(
            update={
                "snapshot_id": table.metadata.new_snapshot_id(),
                "parent_snapshot_id": current.snapshot_id,
                "sequence_number": table.metadata.next_sequence_number(),
                "timestamp_ms": table.metadata.last_updated_ms + 1,
                "summary": Summary(Operation(operation), **counts),
            }
        )
        main = SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=snapshot.snapshot_id)
        table.catalog.commit_table(table, (), (AddSnapshotUpdate(snapshot=snapshot), main))

    def roll_back_to(self, version):
        self.table.manage_snapshots().rollback_to_snapshot(version).commit()

    def expire_history(self):
        table = self.table
        current = table.metadata.current_snapshot_id
        old = [snapshot.snapshot_id for snapshot in table.snapshots() if snapshot.snapshot_id != current]
        table.maintenance.expire_snapshots().by_ids(old).commit()

    def drop(self):
        self.catalog.drop_table(self.identifier)
