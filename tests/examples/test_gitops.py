import json
import subprocess

import pytest
import yaml

from hack.cluster import CHART, REPOSITORY
from hack.tools import conda_prefix, tool

EXAMPLE = REPOSITORY / "examples/gitops"


def logged(namespace, flow, message):
    return namespace.headrace("start", flow, "--input", json.dumps(message), "--wait", "-o", "json").stdout


def test_the_overlay_changes_a_parameter(namespace):
    namespace.kubectl("apply", "-k", EXAMPLE / "kustomize/production")
    namespace.wait_ready("flow", "greet")

    assert "Good day, team" in logged(namespace, "greet", {"name": "team"})


def test_helm_waits_for_a_flow_in_a_users_chart_and_leaves_its_tags_alone(sandbox, namespace):
    sandbox.helm("install", "reminders", EXAMPLE / "chart", "-n", namespace.name, "--wait")

    assert namespace.get("flow", "remind")["status"]["observedGeneration"] == 1
    assert "support: ticket 7 is still open" in logged(namespace, "remind", {"ticket": 7})


def test_flux_and_argo_cd_give_values_that_the_chart_takes():
    _, flux, _ = yaml.safe_load_all((EXAMPLE / "flux/headrace.yaml").read_text())
    argo, _ = yaml.safe_load_all((EXAMPLE / "argocd/applications.yaml").read_text())

    for values in (flux["spec"]["values"], argo["spec"]["source"]["helm"]["valuesObject"]):
        command = [tool("helm"), "template", CHART, "--values", "-"]
        subprocess.run(command, input=json.dumps(values).encode(), stdout=subprocess.DEVNULL, check=True)


@pytest.mark.parametrize(
    ("status", "health"),
    [
        ("nil", "Progressing"),
        ("{observedGeneration=1, conditions={{type='Ready', status='True'}}}", "Progressing"),
        ("{observedGeneration=2, conditions={{type='Ready', status='True'}}}", "Healthy"),
        ("{observedGeneration=2, conditions={{type='Ready', status='False'}}}", "Progressing"),
        ("{observedGeneration=2, conditions={{type='Ready'}, {type='Stalled', status='True'}}}", "Degraded"),
    ],
)
def test_the_health_check_for_argo_cd(status, health):
    [check] = set(yaml.safe_load((EXAMPLE / "argocd/health.yaml").read_text())["data"].values())
    script = f"obj = {{metadata={{generation=2}}, status={status}}} print((function() {check} end)().status)"

    printed = subprocess.check_output([conda_prefix("lua") / "bin/lua", "-e", script], text=True)

    assert printed.strip() == health
