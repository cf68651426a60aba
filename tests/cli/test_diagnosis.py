from datetime import UTC, datetime

import pytest

from headrace.cli.commands.diagnosis import about_flow, about_leader, about_pod, about_queue
from headrace.cli.commands.pausing import gitops_owner


def resource(spec=None, **status):
    metadata = {"name": "orders", "generation": 2}
    return {"metadata": metadata, "spec": spec or {}, "status": {"observedGeneration": 2} | status}


NOT_READY = [{"type": "Ready", "status": "False", "reason": "NoPods", "message": "exceeded quota"}]
UNSCHEDULED = [{"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}]
NO_IMAGE = [{"state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such tag"}}}]
OUT_OF_MEMORY = [{"lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]


@pytest.mark.parametrize(
    ("about", "subject", "level", "words"),
    [
        (about_queue, resource(observedGeneration=1), "problem", "operator has not seen"),
        (about_queue, resource(conditions=NOT_READY), "problem", "exceeded quota"),
        (about_queue, resource({"maxWaiting": 5}, jobs={"waiting": 5}), "problem", "is full"),
        (about_queue, resource({"paused": True}), "warning", "headrace resume orders"),
        (about_queue, resource({"active": False}), "warning", "inactive"),
        (about_queue, resource(jobs={"dead": 2}), "warning", "2 dead jobs"),
        (about_flow, resource({"queue": "q"}, phase="Standby"), "warning", "another flow consumes q"),
        (about_flow, resource(phase="Interrupted", lastRun={"error": "no table"}), "warning", "no table"),
        (about_pod, resource(conditions=UNSCHEDULED), "problem", "Insufficient cpu"),
        (about_pod, resource(containerStatuses=NO_IMAGE), "problem", "no such tag"),
        (about_pod, resource(containerStatuses=OUT_OF_MEMORY), "warning", "out of memory"),
    ],
)
def test_findings(about, subject, level, words):
    [(found_level, text)] = about(subject)
    assert (found_level, words in text) == (level, True)


@pytest.mark.parametrize(
    ("renewals", "problems"), [([], 1), (["2027-01-31T11:58:00.000000Z"], 1), (["2027-01-31T11:59:58.5Z"], 0)]
)
def test_an_operator_that_does_not_renew_its_lease_is_a_problem(renewals, problems):
    leases = [{"spec": {"renewTime": time}} for time in renewals]
    assert len(list(about_leader(leases, datetime(2027, 1, 31, 12, tzinfo=UTC)))) == problems


@pytest.mark.parametrize("about", [about_queue, about_flow, about_pod])
def test_nothing_is_found_in_what_is_well(about):
    assert list(about(resource())) == []


@pytest.mark.parametrize(
    ("manager", "field", "applied", "owner"),
    [
        ("kustomize-controller", "f:paused", None, "Flux"),
        ("kustomize-controller", "f:workers", None, None),
        ("argocd-controller", "f:paused", '{"spec": {"paused": false}}', "Argo CD"),
        ("argocd-controller", "f:paused", '{"spec": {}}', None),
        ("headrace", "f:paused", None, None),
    ],
)
def test_who_would_undo_a_pause(manager, field, applied, owner):
    metadata = {
        "managedFields": [{"manager": manager, "fieldsV1": {"f:spec": {field: {}}}}],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": applied},
    }
    assert gitops_owner({"metadata": metadata}) == owner
