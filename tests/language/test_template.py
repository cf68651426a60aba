import re
from decimal import Decimal
from posixpath import normpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.language.errors import CompileError, EvaluationError
from headrace.language.template import PathTemplate, Template, TextTemplate, UrlTemplate

SCOPE = {"params": {"base": "https://shop.test/v1", "folder": "/data"}}


@pytest.mark.parametrize("value", ["0042", 3, False, None, ["x"], {"a": Decimal("1.10")}])
def test_a_single_tag_keeps_its_type(value):
    rendered = Template({"v": ["{{message.v}}"], "literal": "2.10"}).render({"v": value}, SCOPE)
    assert rendered == {"v": [value], "literal": "2.10"}
    assert type(rendered["v"][0]) is type(value)


def test_values_in_text_read_as_json_does():
    message = [True, None, Decimal("1.10"), Decimal("1E-8"), {"a": [1]}, '<"&>']
    assert TextTemplate("{{#message}}{{.}} {{/message}}{{message.0}}").render(message, SCOPE) == (
        'true  1.10 0.00000001 {"a":[1]} <"&> true'
    )


@pytest.mark.parametrize("name", ["message.nmae", "message.items", "message.name.upper", "message.__class__"])
def test_a_tag_that_names_nothing_is_named(name):
    with pytest.raises(EvaluationError, match=f"{name} names nothing.*column 4"):
        TextTemplate(f"Hi {{{{{name}}}}}").render({"name": "Ada"}, SCOPE)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{name}}", "unknown name 'name'"),
        ("a {{message.id", "not closed with }}, at column 3"),
        ("{{#message}}", "section 'message' is not closed"),
        ("{{#message}}{{/job}}", "not the section that is open"),
        ("{{#message}}" * 33, "nested more than 32"),
    ],
)
def test_mistakes_are_found_when_compiling(source, words):
    with pytest.raises(CompileError, match=re.escape(words)):
        Template([source])


@pytest.mark.parametrize("inside", ["", "{{message}}"])
def test_work_is_limited(inside):
    with pytest.raises(EvaluationError, match="limit"):
        TextTemplate("{{#message}}" * 4 + inside + "{{/message}}" * 4).render(["x" * 100] * 100, SCOPE)


def test_a_url_encodes_its_values():
    template = UrlTemplate("{{params.base}}/items/{{message.sku}}/{{{message.sku}}}?q={{message.q}}")
    assert template.render({"sku": "a/b c", "q": "&="}, SCOPE) == (
        "https://shop.test/v1/items/a%2Fb%20c/a/b c?q=%26%3D"
    )
    with pytest.raises(EvaluationError, match="would change the URL's path"):
        template.render({"sku": "..", "q": ""}, SCOPE)


@pytest.mark.parametrize("value", [None, ""])
def test_an_empty_value_cannot_stand_for_a_part_of_a_urls_path(value):
    with pytest.raises(EvaluationError, match="message is empty"):
        UrlTemplate("/items/{{message}}").render(value, SCOPE)
    assert UrlTemplate("/a{{message}}/{{{message}}}?q=/{{message}}").render(value, SCOPE) == "/a/?q=/"


def test_a_tag_that_is_written_as_an_expression_says_so():
    with pytest.raises(EvaluationError, match="a tag cannot compute"):
        Template("{{message.lines[0]}}").render({"lines": [1]}, SCOPE)


def test_a_path_takes_its_folder_from_params_only():
    assert PathTemplate("{{params.folder}}/{{message}}.csv").render("2027/a", SCOPE) == "/data/2027/a.csv"
    assert PathTemplate("in/{{message}}*", glob=True).render("*", SCOPE) == "in/[*]*"
    for value in ("/etc/passwd", "s3://bucket/key", "a\0"):
        with pytest.raises(EvaluationError, match="out of its folder"):
            PathTemplate("{{message}}").render(value, SCOPE)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.text("./a", max_size=4), min_size=2, max_size=2))
def test_no_values_climb_out_of_their_folder(values):
    try:
        path = PathTemplate("out/{{message.0}}{{{message.1}}}/file").render(values, SCOPE)
    except EvaluationError:
        assert ".." in "".join(values)
    else:
        assert normpath(path).startswith("out/")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["{{", "}}", "{", "}", "#", "/", "^", "=", "!", ".", "message", " ", "\n"])))
def test_any_template_gives_text_or_one_of_two_errors(parts):
    try:
        assert isinstance(TextTemplate("".join(parts)).render({"a": 1}, SCOPE), str)
    except (CompileError, EvaluationError) as error:
        assert "column" in str(error)


def test_an_index_of_thousands_of_digits_is_only_missing():
    with pytest.raises(EvaluationError):
        TextTemplate("{{message." + "9" * 5000 + "}}").render([1], {})
