"""`airflow standalone` (SQLite, LocalExecutor). Defaults kept: 32 tasks, 16 runs a DAG at once."""

import json

from common import Driver

APP = """
from datetime import datetime, timezone
from airflow.sdk import DAG, task
import workload

@task
def first(dag_run=None):
    key = (dag_run.conf or {}).get("key")
    return workload.first(key or workload.tick_key(dag_run.dag_id, dag_run.run_after))

@task
def middle(key):
    return workload.middle(key)

@task
def last(key):
    return workload.last(key)

names, cron, not_before = workload.schedules()
for name in ["bench", *names]:
    with DAG(name, schedule=None if name == "bench" else cron,
             start_date=datetime.fromtimestamp(not_before, timezone.utc)):
        last(middle(first()))
"""


class Peer(Driver):
    name, requirements, port, start_budget = "airflow", ["apache-airflow>=3,<4"], 8080, 35

    def configure(self):
        self.write("airflow/dags/app.py", APP)
        self.env.update(
            AIRFLOW_HOME=str(self.work / "airflow"),
            AIRFLOW__API__HOST="127.0.0.1",
            AIRFLOW__CORE__LOAD_EXAMPLES="False",
            AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION="False",
        )

    def start(self):
        self.spawn("airflow", "standalone")

    def ready(self):
        if self.http("/api/v2/monitor/health")["scheduler"]["status"] != "healthy":
            return False
        if not self.headers:  # log in with the password this instance has just generated
            users = json.loads(
                (self.work / "airflow/simple_auth_manager_passwords.json.generated").read_text()
            )
            token = self.http("/auth/token", {"username": "admin", "password": users["admin"]})[
                "access_token"
            ]
            self.headers = {"Authorization": f"Bearer {token}"}
        return self.http("/api/v2/dags/bench")

    def trigger(self, key):
        self.http(
            "/api/v2/dags/bench/dagRuns", {"dag_run_id": key, "logical_date": None, "conf": {"key": key}}
        )

    def states(self):
        return [[r["dag_run_id"], r["state"]] for r in self.http("/api/v2/dags/~/dagRuns")["dag_runs"]]
