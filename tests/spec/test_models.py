"""What the models accept, and how they word a refusal."""

from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from headrace.spec import FlowSpec, QueueSpec, explain
from headrace.spec.durations import format_duration, parse_duration
from headrace.spec.policies import Retry
from headrace.spec.warnings import warnings_for

LOG = {"name": "a", "log": {}}


def flow(**spec):
    return {"queue": "q", "steps": [LOG], **spec}


def then(**step):
    return flow(steps=[LOG, {"name": "b", **step}])


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (then(), "step 'b': needs exactly one of values"),
        (then(log=None), "`log:` with no value counts as left out"),
        (then(log={}, batch={"size": 1}), "step 'b': has batch and log"),
        (
            then(log={}, **{"from": ["c"]}),
            "step 'b': from: 'c' does not exist; choose one of job, a",
        ),
        (then(log={}, **{"from": ["a.else"]}), "only a filter has an `else`"),
        (then(log={}, **{"from": ["a", "a"]}), "names a source twice"),
        (then(log={}, **{"from": ["b.errors"]}), "loop, b -> b"),
        (then(filter={"when": "message.a =="}), "step 'b': filter.when: "),
        (then(filter={"when": "size(message)"}), "step 'b': filter.when: expected bool"),
        (then(map={"fields": {"a": {"b": "1"}}}), "map.fields.a: must be text, not a map"),
        (then(dedupe={"key": "1", "maxMemory": "1GB"}), "such as 512Mi"),
        (flow(steps=[]), "steps: needs at least 1"),
        (then(filter={"when": "response.ok"}), "response"),
        (then(filter={"when": "params.limit > 1"}), "params has no field 'limit'; declare it"),
        (then(log={"text": "{{job.name}}"}), "job has no field 'name'"),
        (then(map={"fields": {"n": 1}}), "map.fields.n: must be text (put it in quotes)"),
        (then(wait={"duration": 5}), "write it like 500ms"),
        (flow(trigger={"cron": {"schedule": "61 * * * *"}}), "bad minute"),
        (flow(trigger={"cron": {"schedule": "* * * * * *"}}), "five fields"),
        (flow(trigger={"cron": {"schedule": "* * * * *", "timeZone": "../x"}}), "not a time zone"),
        (flow(trigger={"every": {"interval": "10ms"}}), "at least 1s"),
        (
            flow(notify=[{"email": {"connection": "m", "to": ["x"], "attach": ["a"]}}]),
            "email.attach: 'a' is not",
        ),
    ],
)
def test_a_refusal_names_the_place_and_the_remedy(spec, words):
    with pytest.raises(ValidationError) as refusal:
        FlowSpec.model_validate(spec)
    assert words in explain(refusal.value, spec)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (flow(trigger={"cron": {"schedule": "30 6 1-7 * 1"}}), "either the day of month or the day of week"),
        (flow(trigger={"manual": {}, "consume": None}), "counts as left out"),
        (
            flow(steps=[{"name": name, "values": {"items": []}} for name in "ab"]),
            "no step takes its messages",
        ),
        (then(wait={"duration": "2h"}), "longer than the flow's `timeout`"),
        (then(publish={"queue": "q"}) | {"trigger": {"consume": {}}}, "endless loop"),
        (then(publish={"queue": "r", "key": "message.id"}), '"{{message.id}}"'),
        (then(http={"url": "https://ann:secret@shop.test"}), "holds a password"),
        (then(http={"connection": "shop", "url": "{{message.id}}/notes"}), "not percent-encoded"),
        (flow(notify=[{"publish": {"queue": "r", "message": "{{message.eror}}"}}]), "did you mean 'error'"),
        (flow(notify=[{"publish": {"queue": "r", "message": "{{message.counts.b.out}}"}}]), "has no 'b'"),
    ],
)
def test_a_likely_mistake_is_warned_of(spec, words):
    assert any(words in warning.text for warning in warnings_for(FlowSpec.model_validate(spec)))


def test_a_sound_flow_is_not():
    spec = then(dedupe={"key": "message.id"}) | {"trigger": {"cron": {"schedule": "0 2 * * 1"}}}
    assert warnings_for(FlowSpec.model_validate(spec)) == []


def test_a_flow_knows_its_secrets_its_state_and_its_restart():
    read = {"name": "a", "readSql": {"connection": "db", "query": "select 1 as id", "cursor": ["id"]}}
    spec = FlowSpec.model_validate(
        flow(steps=[read], notify=[{"http": {"connection": "chat"}}, {"event": {}}])
    )
    assert (spec.connections, spec.stateful, bool(spec.trigger.once)) == ({"db", "chat"}, True, True)
    outage = spec.effective_restart(sent=True)
    assert (outage.attempts, outage.transient_only, outage.delay(1), outage.delay(3)) == (12, True, 5, 20)
    assert spec.effective_restart(sent=False).attempts == 0


def test_a_backoff_stops_growing_at_a_day():
    assert Retry(backoff=100).delay(10_000) == 86_400


@pytest.mark.parametrize(
    ("default", "given", "value"),
    [("01000", "02345", "02345"), (1, "2", 2), (0.5, "2", 2.0), (True, "false", False), ([], '["x"]', ["x"])],
)
def test_an_override_takes_the_type_of_its_default(default, given, value):
    resolved = FlowSpec.model_validate(flow(parameters={"p": default})).resolve_params({"p": given})["p"]
    assert (resolved, type(resolved)) == (value, type(value))


@pytest.mark.parametrize(
    ("default", "given"), [(1, "true"), (1, "x"), ("a", 1), (True, 1), ({}, "[]"), (1, None)]
)
def test_an_override_of_another_type_is_refused(default, given):
    with pytest.raises(ValueError, match="parameter 'p' must be"):
        FlowSpec.model_validate(flow(parameters={"p": default})).resolve_params({"p": given})


@pytest.mark.parametrize(("workers", "per_pod", "replicas"), [(0, 1, 0), (5, 2, 3), (4, 2, 2), (1, 100, 1)])
def test_replicas_are_rounded_up(workers, per_pod, replicas):
    assert QueueSpec(workers=workers, workers_per_pod=per_pod).replicas == replicas


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 3650 * 86_400_000))
def test_a_duration_reads_back_as_written(milliseconds):
    duration = timedelta(milliseconds=milliseconds)
    assert parse_duration(format_duration(duration)) == duration


@pytest.mark.parametrize("text", ["", "5", "-1s", "1 s", "1s\n", "1mm", "1w", "3651d", "9" * 30 + "d"])
def test_anything_else_is_no_duration(text):
    with pytest.raises(ValueError, match=r"duration|too long|out of range"):
        parse_duration(text)
