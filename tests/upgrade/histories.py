"""Long histories in the released schema, of the shapes that could make a migration quadratic."""

from sqlalchemy import MetaData

from tocsin.store.db.migrate import upgrade

_MINUTE = 60 * 10**6


def _file(path):
    return {"path": path, "url": f"/landing/{path}", "size": 1, "modified_at": "2026-01-01T00:00:00+00:00"}


def _with_files(*paths, **more):
    return {"origin": "file_arrival", "event": {"files": list(map(_file, paths))}, **more}


def ordinary(count):
    for number in range(count):
        slot = {"origin": "schedule", "execution_date": number * _MINUTE, "next_slot": (number + 1) * _MINUTE}
        run = slot if number % 2 else _with_files(f"{number}.csv")
        yield run | {"status": "completed" if number % 25 else "failed"}


def one_name_that_loads(count):
    return (_with_files("orders.csv") for _ in range(count))


def one_name_that_fails_until_the_last(count):
    yield from (_with_files("orders.csv", status="failed") for _ in range(count - 1))
    yield _with_files("orders.csv")


def one_date_with_many_payloads(count):
    return ({"origin": "api", "execution_date": 0, "event": {"order": number}} for number in range(count))


def many_files_loaded_by_a_second_run(count):
    paths = [f"{number}.csv" for number in range(count)]
    return [_with_files(*paths, status="failed"), _with_files(*paths)]


SHAPES = [
    ordinary,
    one_name_that_loads,
    one_name_that_fails_until_the_last,
    one_date_with_many_payloads,
    many_files_loaded_by_a_second_run,
]


def store(connection, runs):
    upgrade(connection, "0002")
    (schema := MetaData()).reflect(connection)

    def insert(name, rows):
        required = (each for each in schema.tables[name].c if not (each.nullable or each.primary_key))
        kinds = {each.name: str(each.type).split()[0] for each in required}
        blank = {key: {"TEXT": "", "JSON": {}, "BOOLEAN": False}.get(kind, 0) for key, kind in kinds.items()}
        connection.execute(schema.tables[name].insert(), [blank | row for row in rows])

    insert("graphs", [{"id": "", "definition": "{}"}])
    insert("triggers", [{"id": 1}])
    usual = {"trigger_id": 1, "status": "completed", "created_at": 1, "execution_date": 1, "next_slot": None}
    insert("runs", (usual | run for run in runs))
