"""The public cases of CEL and Mustache."""

import json
import os
from pathlib import Path
from typing import Any

import pytest

from headrace.language.compiler import Compiler
from headrace.language.errors import CompileError, EvaluationError
from headrace.language.expression import Expression
from headrace.language.template import TextTemplate

DATA = os.environ.get("HEADRACE_TEST_DATA")
pytestmark = pytest.mark.skipif(not DATA, reason="HEADRACE_TEST_DATA does not name the public test data")

NOT_ESCAPED = "Nothing is HTML-escaped"
MISSING = "A variable tag that names nothing is an error"
NO_PARTIALS = "There are no partials"
# Cases that fail on purpose, each with the words of docs/language.md that say why.
DIFFERENCES = {
    "delimiters/Partial Inheritence": NO_PARTIALS,
    "delimiters/Post-Partial Behavior": NO_PARTIALS,
    "interpolation/HTML Escaping": NOT_ESCAPED,
    "interpolation/Implicit Iterators - HTML Escaping": NOT_ESCAPED,
    "sections/Implicit Iterator - HTML Escaping": NOT_ESCAPED,
    "interpolation/Basic Context Miss Interpolation": MISSING,
    "interpolation/Triple Mustache Context Miss Interpolation": MISSING,
    "interpolation/Ampersand Context Miss Interpolation": MISSING,
    "interpolation/Dotted Names - Broken Chains": MISSING,
    "interpolation/Dotted Names - Broken Chain Resolution": MISSING,
    "interpolation/Dotted Names - Context Precedence": MISSING,
    "interpolation/Dotted Names are never single keys": MISSING,
}


def cel_cases() -> list[dict[str, Any]]:
    lines = Path(DATA or "", "cel/conformance.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]


def outcome(source: str) -> str:
    try:
        return json.dumps(Expression(source).evaluate(None, {}), sort_keys=True)
    except (CompileError, EvaluationError):
        return "error"


def failures() -> list[str]:
    cases = cel_cases()
    assert len(cases) > 1000
    return [
        case["name"]
        for case in cases
        if outcome(case["expr"])
        != (json.dumps(case["value"], sort_keys=True) if "value" in case else "error")
    ]


def test_cel_cases_pass():
    assert failures() == []


def test_cel_cases_pass_when_nothing_is_computed_beforehand(monkeypatch):
    """The cases are constants, which would otherwise never reach the generated code."""
    monkeypatch.setattr("headrace.language.compiler._MAX_FOLDED", -1)
    assert failures() == []


def test_cel_cases_pass_when_no_type_is_known_beforehand(monkeypatch):
    monkeypatch.setattr("headrace.language.compiler._MAX_FOLDED", -1)
    constant = Compiler.constant
    monkeypatch.setattr(
        Compiler, "constant", lambda self, value: constant(self, value)._replace(kinds=None, constant=False)
    )
    assert failures() == []


def test_mustache_cases_pass_but_the_documented_differences():
    failed = set()
    for file in Path(DATA or "", "mustache").glob("*.json"):
        for case in json.loads(file.read_bytes())["tests"]:
            data = case["data"]
            try:
                template = TextTemplate(case["template"], names=list(data) if isinstance(data, dict) else [])
                rendered = template.render(data, data)
            except (CompileError, EvaluationError):
                rendered = None
            if rendered != case["expected"]:
                failed.add(f"{file.stem}/{case['name']}")
    assert failed == set(DIFFERENCES)
    manual = (Path(__file__).parents[2] / "docs/language.md").read_text()
    assert all(reason in manual for reason in DIFFERENCES.values())
