"""Reading the deployment files as Docker and Prometheus would."""

import json
import shlex
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def instructions(target):
    """The Dockerfile's keywords and arguments for a stage, after those of its bases."""
    stages, current = {}, None
    for line in (DEPLOY / "Dockerfile").read_text().splitlines():
        keyword, _, argument = line.partition(" ")
        if keyword == "FROM":
            base, _, name = argument.split()
            current = stages[name] = [*stages.get(base, [])]
        elif keyword.isupper():
            current.append((keyword, argument))
    return stages[target]


def image(target):
    """A stage's command, variables and user."""
    steps = instructions(target)
    pairs = [pair for key, text in steps if key == "ENV" for pair in shlex.split(text)]
    last = dict(steps)
    command = json.loads(last["ENTRYPOINT"]) + json.loads(last["CMD"])
    return command, dict(pair.split("=", 1) for pair in pairs), last["USER"]


def queries():
    """Every PromQL expression of the alerts, the dashboard and the scaler."""
    (alerts,) = read_yaml(DEPLOY / "prometheus/alerts.yml")["groups"]
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    triggers = read_yaml(DEPLOY / "kubernetes/scaling.yaml")["spec"]["triggers"]
    return [
        *(rule["expr"] for rule in alerts["rules"]),
        *(t["expr"].replace("$__rate_interval", "1m") for p in panels for t in p["targets"]),
        *(trigger["metadata"]["query"] for trigger in triggers),
    ]
