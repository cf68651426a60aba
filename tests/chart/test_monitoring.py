import json
import re
import subprocess
from pathlib import Path

import requests

from hack.cluster import CHART, REPOSITORY
from hack.tools import debian_prefix

ALERTS, DASHBOARD = CHART / "files/alerts.yaml", CHART / "files/dashboard.json"


def promtool(*args):
    subprocess.run([debian_prefix("prometheus") / "usr/bin/promtool", *args], check=True)


def metrics_in(text):
    return {re.sub("_(bucket|count|sum|total)$", "", name) for name in re.findall(r"headrace_\w+", text)}


def test_alerts_fire_for_faults_and_only_for_them():
    cases = Path(__file__).with_name("alerts_test.yaml")

    promtool("test", "rules", cases)


def test_the_dashboards_queries_are_promql(tmp_path):
    queries = [panel["targets"][0]["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"]]
    rules = [{"record": "panel", "expr": query.replace("$__rate_interval", "5m")} for query in queries]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))

    promtool("check", "rules", "--lint=none", tmp_path / "rules")


def test_alerts_dashboard_and_manual_name_only_metrics_that_are_exported(sandbox):
    pages = (f"{sandbox.operator_url}/metrics", sandbox.gateway_metrics_url)
    exported = metrics_in("".join(requests.get(page, timeout=60).text for page in pages))

    for file in (ALERTS, DASHBOARD, REPOSITORY / "docs/monitoring.md"):
        assert metrics_in(file.read_text()) - exported == set()
