"""MLflow's tracking server with three runs. Its pages are drawn by scripts, which read by POST and GraphQL."""

import json
import urllib.request
from contextlib import contextmanager

from tests.support.apps.app import App, scratch
from tests.support.programs import free_port, need

RUNS = ["cast-1", "cast-2", "cast-3"]


class Mlflow(App):
    name = "mlflow"
    start_timeout_s = 150

    @property
    def environment(self):
        quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        return super().environment | quiet | {"MLFLOW_MODEL_CATALOG_URI": ""}

    def call(self, path, **values):
        url, fields = f"{self.url}/api/2.0/mlflow/{path}", {"Content-Type": "application/json"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(url, json.dumps(values).encode(), fields)) as reply:
            return json.load(reply)

    def notes(self):
        runs = self.call("runs/search", experiment_ids=["1"])["runs"]
        tags = ((run["info"]["run_name"], tag) for run in runs for tag in run["data"]["tags"])
        return {name: tag["value"] for name, tag in tags if tag["key"] == "mlflow.note.content"}


@contextmanager
def mlflow(folder, address):
    """It has to be told the address at which browsers find it."""
    app = Mlflow(scratch(folder), free_port())
    options = f"server --backend-store-uri sqlite:///runs.db --host 127.0.0.1 --port {app.port} --workers 1"
    hosts = f"127.0.0.1:{app.port},{address.partition('//')[2]}"
    program = need("mlflow", "mlflow (from pip)")
    with app.serving(program, *options.split(), "--allowed-hosts", hosts, "--cors-allowed-origins", address):
        experiment = app.call("experiments/create", name="calibration")["experiment_id"]
        for name in RUNS:
            run = app.call(
                "runs/create", experiment_id=experiment, run_name=name, start_time=1_700_000_000_000
            )
            app.call(
                "runs/log-parameter", run_id=run["run"]["info"]["run_id"], key="depth", value=f"{name[-1]}00"
            )
        yield app
