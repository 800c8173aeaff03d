"""Plants a secret in every place that holds one, makes every path fail, and searches all that comes out."""

import base64
import json
import re
from textwrap import dedent

import pytest

from tests.support.object_stores import SECRET_KEY
from tests.support.project import command, function
from tests.support.receivers import webhook_receiver
from tests.support.waiting import until

# Each secret begins with this, which every encoding but base64 leaves as it is.
MARK = "Zq9planted"


def planted(name):
    return f"{MARK}-{name}-0123456789"


TRACES = [
    MARK.encode(),
    SECRET_KEY.encode(),
    *(base64.b64encode(bytes(before) + MARK.encode())[4:12] for before in range(3)),
]
STEPS = """
    import base64, json, os, sys, time, tocsin, urllib.parse

    def everything():
        files = [open(name).read() for name in (".env", "io_config.yaml", "tocsin.yaml", "elsewhere.txt")]
        return " ".join([*os.environ.values(), *files])

    def tell():
        secret = tocsin.secret("crm")
        print(everything())
        print(urllib.parse.quote(secret), json.dumps(secret), repr(secret.encode()))
        print("Basic", base64.b64encode(f"user:{secret}".encode()).decode())
        for character in tocsin.secret("pem"):
            os.write(2, character.encode())
            time.sleep(0.001)

    def fail():
        tell()
        raise ValueError(f"refused {tocsin.secret('crm')!r} and {everything()}")

    def cut():
        raise ValueError("." * 1975 + os.environ["SHOP_API_TOKEN"])

    def flood():
        for _ in range(3000):
            print(os.environ["SHOP_API_TOKEN"], end=" " * 20)
        sys.exit(tocsin.secret("crm"))

    def hang():
        tell()
        time.sleep(60)

    def crash():
        tell()
        os.abort()

    def vault():
        from mage_ai.io.config import ConfigFileLoader
        password = ConfigFileLoader("vault.yaml")["API"]
        print(password)
        raise ValueError(password)
"""
VAULT = "mage_ai/services/aws/secrets_manager/secrets_manager.py"


def plant(project, tmp_path, receiver):
    """Returns the server's environment."""
    environment = {
        "TOCSIN_SECRET_CRM": planted("crm") + " /+'\"\\é",
        "TOCSIN_SECRET_PEM": f"{planted('first-line')}\n{planted('second-line')}\n",
        "SHOP_API_TOKEN": planted("named"),
        "WAREHOUSE": f"postgresql://etl:{planted('in-a-url')}@127.0.0.1:9/shop",
        "LOGIN": planted("table"),
        "HOOK": planted("alert"),
        "TOCSIN_WEBHOOK_SHOP": planted("signing"),
        "TOCSIN_ADMIN_TOKEN": planted("admin"),
    }
    # Tocsin's own do not reach blocks, which may still come by them in other ways.
    project.write("elsewhere.txt", " ".join(environment.values()))
    project.write(".env", f"DB_PASSWORD={planted('dotenv')}\nSHOP_API_TOKEN={planted('overridden')}\n")
    project.write("io_config.yaml", f"default:\n  POSTGRES_PASSWORD: {planted('profile')}\n")
    project.write("vault.yaml", "default:\n  API: \"{{ aws_secret_var('api') }}\"\n")
    (vault := tmp_path / "libraries" / VAULT).parent.mkdir(parents=True)
    vault.write_text(f"def get_secret(name): return {planted('vault')!r}")
    (tmp_path / "libraries/mage_ai/__init__.py").touch()
    project.write("steps.py", dedent(STEPS))
    return environment | {"PYTHONPATH": str(tmp_path / "libraries"), "RECEIVER": receiver.address}


def every_answer(server, runs):
    """To each GET route, for each thing that it can be asked about."""
    values = {
        "run_id": [run["id"] for run in runs],
        "trigger_id": [trigger["id"] for trigger in server.items("/triggers")],
        "pipeline": sorted({run["pipeline"] for run in runs}),
    }
    # Routes that name their subject in the query.
    answers = {
        path: server.http.get(server.url + path).content
        for path in ("/api/2.2/jobs/list", "/api/2.2/jobs/runs/list")
    }
    for route, methods in server.http.get(f"{server.url}/api/v1/openapi.json").json()["paths"].items():
        names = re.findall(r"\{(\w+)\}", route)
        for value in values.get(names[0] if names else "", [1]) if "get" in methods else ():
            path = re.sub(r"\{\w+\}", str(value), route)
            with server.http.stream("GET", server.url + path) as answer:
                is_endless = answer.headers.get("content-type", "").startswith("text/event-stream")
                answers[path] = next(answer.iter_bytes()) if is_endless else answer.read()
    return answers


@pytest.mark.parametrize("logs_go_to", ["the state folder", "a bucket"])
def test_no_planted_secret_is_stored_answered_or_sent(project, serve, tmp_path, minio, logs_go_to):
    table = {"format": "sql", "url": "postgresql://u:${LOGIN}@127.0.0.1:9/d", "cursor_query": "select 1"}
    refused = minio.options | {"secret_access_key": planted("bucket")}
    project.settings(
        max_log_bytes=40_000,
        alerts={"urls": ["json://${RECEIVER}/${HOOK}"], "digest_seconds": 0},
        storage=minio.storage | {"s3://refusing": refused},
        catalog={"tables": {"a.b.c": table}},
        **({"storage_url": minio.url} if logs_go_to == "a bucket" else {}),
    )
    failing = {name: function("step", f"steps:{name}") for name in ("fail", "cut", "flood", "crash", "vault")}
    failing["hang"] = function("step", "steps:hang", timeout=2)
    failing["shell"] = command("step", 'set -x; env; cat .env; "$SHOP_API_TOKEN"')
    failing["parent"] = {"uuid": "step", "run_pipeline": "fail"}
    for name, block in failing.items():
        project.pipeline(name, block)
    project.triggers(
        "shell",
        {"name": "files", "status": "active", "file_arrival": {"url": "s3://refusing/in"}},
        {"name": "table", "status": "active", "table_update": {"table_names": ["a.b.c"]}},
    )
    with webhook_receiver() as receiver:
        server = serve(**plant(project, tmp_path, receiver))
        runs = {name: server.ended(run) for name, run in [(n, server.start_run(n)) for n in failing]}
        for trigger in ("files", "table"):
            until(lambda name=trigger: server.trigger(name)["error"], f"the error of {trigger}")
        until(lambda: "refused" in json.dumps(receiver.accepted), "an alert with a cause")
        logs = {name: server.logs(run) for name, run in runs.items()}
        found = every_answer(server, runs.values())
        assert server.stop() == 0
    messages = [each | {"path": None} for each in receiver.accepted]  # The path is its own address.
    found |= {"alerts": json.dumps(messages).encode(), "the server's log": server.log.encode()}
    found |= {path: path.read_bytes() for path in (project.root / ".tocsin").rglob("*") if path.is_file()}
    store = minio._writer
    found |= {each["path"]: bytes(store.get(each["path"]).bytes()) for each in store.list().collect()}

    assert [str(place) for place, content in found.items() if any(each in content for each in TRACES)] == []
    assert {run["status"] for run in runs.values()} == {"failed"}
    assert all("***" in logs[name] for name in runs.keys() - {"parent"})
    assert all("***" in runs[name]["reason"] for name in ("fail", "flood", "vault"))
    assert "bytes left out" in logs["flood"]
    assert b"***" in found["alerts"]
    assert b"***" in found[f"/api/v1/runs/{runs['fail']['id']}/logs"]
    assert any(str(place).endswith(".log") and b"***" in content for place, content in found.items())
