"""`gridtally serve` and `gridtally worker` as real processes, seen as an operator sees them."""

import json
import os
import re
import subprocess
import sys

import urllib3
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.operations.monitoring.panels import DEPLOY
from tests.servers import wait_for

MONITORING = {"listen": 0, "log_format": "json", "sample_seconds": 1}


def rules():
    return yaml.safe_load((DEPLOY / "prometheus/gridtally.rules.yml").read_text())["groups"][0]["rules"]


def named_by_rules():
    """Each metric of Gridtally's that a rule selects, with the labels that it asks to be equal."""
    return {
        (name, frozenset(re.findall(r'(\w+)="([^"]*)"', labels)))
        for rule in rules()
        for name, labels in re.findall(r"\b(gridtally_\w+)(?:\{(.*?)\})?", rule["expr"])
    }


def unexported(*scrapes):
    exported = [key for scrape in scrapes for key in scrape]
    return {
        (name, *sorted(labels))
        for name, labels in named_by_rules()
        if not any(name == exported_name and labels <= has for exported_name, has in exported)
    }


class Scrape(dict):
    def value(self, name, **labels):
        return self.get((f"gridtally_{name}", frozenset(labels.items())))


class Process:
    def __init__(self, log, *arguments, env=None):
        self.log = log
        clean = {name: value for name, value in os.environ.items() if not name.startswith("GRIDTALLY_")}
        with log.open("w") as stream:
            command = [sys.executable, "-m", "gridtally", *map(str, arguments)]
            self.process = subprocess.Popen(command, stderr=stream, env=clean | (env or {}))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def said(self, pattern):
        """Waits for it in the log, and returns its group."""

        def find():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return wait_for(find, what=pattern)[1]

    def entries(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def get(self, path):
        response = urllib3.request(
            "GET", self.said(r"metrics: (http://[\d.:]+)") + path, retries=False, timeout=60
        )
        return response.status, response.data.decode().strip()

    def scrape(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        return Scrape({(sample.name, frozenset(sample.labels.items())): sample.value for sample in samples})

    def scrape_when(self, condition):
        return wait_for(lambda: condition(scrape := self.scrape()) and scrape)

    def ended(self):
        """The exit status."""
        return self.process.wait(60)
