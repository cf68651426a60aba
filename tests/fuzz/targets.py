"""Each target feeds one damaged input to a parser. It must not raise, and returns whether it parsed."""

import json
import random
import re
from decimal import Decimal
from functools import cache
from pathlib import Path
from unittest.mock import patch

from headrace.formats.csv.read import read_csv
from headrace.formats.json import read as json_reading
from headrace.formats.rows import FormatError
from headrace.formats.xlsx.read import read_xlsx
from headrace.language.errors import CompileError, EvaluationError
from headrace.language.expression import Expression
from headrace.language.template import PathTemplate, Template, TextTemplate, UrlTemplate
from headrace.spec.manifests import parse
from tests.fuzz.mutation import mutate
from tests.support.tables import read_bytes
from tests.support.workbooks import ordinary_parts, workbook_with

ROOT = Path(__file__).parents[2]
MESSAGE = {"id": 7, "name": "Ann", "total": Decimal("1.50"), "items": [{"sku": "a"}, {}], "note": None}
SCOPE = {"params": {"rate": 0.5}, "job": {"id": "j1"}, "origin": None}

EXPRESSIONS = [
    "message.id * 2 + 1 > 3 && !(message.name in ['a', \"b\"]) || message.total % 2 == -1.5e3",
    "message.items.filter(x, has(x.sku)).map(x, {'k': x.sku + r'\\d', 1: b'\\x00', true: 0x1Fu})[0]",
    "message.?note.orValue(1) == null ? size(message.items) : int('12') / params.rate // remark",
    "[1, 2u, 3.0].exists(n, n >= double(message.id)) ? '''a\\u00e9''' : string(type(job.id))",
    "formatTime(timestamp('2027-01-31T08:00:00Z') + duration('1h30m'), '%d.%m.%Y %H', 'Europe/Berlin')",
    "parseTime('31.01.2027 8', '%d.%m.%Y %-H').getDayOfWeek('+01:00') - decimal('1.234,50', ',')",
    "regexReplace(message.name.trim().substring(0, 2), '(a+)|\\\\b', '$1').split('n').join('-')",
    "default(message.missing[0], math.greatest([1, 2])) < 3 && '%s %.2f'.format(['a', 1.5]).matches('^a')",
]
TEMPLATES = [
    "Dear {{message.name}}, {{{message.total}}} {{&params.rate}} {{! remark }}",
    "{{#message.items}}\n  {{sku}} {{.}}\n{{/message.items}}{{^message.note}}none{{/message.note}}",
    "https://example.com/{{message.items.0.sku}}/../x?id={{job.id}}#{{message.id}}",
    "{{=<% %>=}}<% message.id %><%={{ }}=%>{{message}}",
]
DOCUMENTS = [
    '[{"id": 1, "tags": ["a", "\\ud83d\\ude00\\n"], "total": -1.50e3},\n null, true, [[], {}], "x"]',
    '{"items": [1, 2.5, {"a": false}]}\n',
    "[1,\n22,\n333]",
]
TABLES = [
    'sku,name,price\r\n007,"Nail, ""long""",1.50\r\n008,"two\nlines",2\r\nTotal,,3.50\r\n',
    "Prices;;\n\nsku;name;name;\n007;M\\;r;1,50;\n008;NA;2,75;\n",
    "sep=|\nAccount|Main\nOwner|Ann\n\nDate|Text|2027\n2027-01-31|'a'|-1\n",
    'id\tname\n1\t"Big\n2\t24"\n',
]
ANCHORS = """apiVersion: v1
kind: List
items:
  - &base {apiVersion: headrace.dev/v1alpha1, kind: Queue, metadata: {name: a}, spec: {workers: 0x2}}
  - {<<: [*base], metadata: {name: !!str b}}
  - {apiVersion: v1, kind: Secret, metadata: {name: s}, data: {url: YQ==}}
"""


@cache
def _manifests() -> list[str]:
    texts = [path.read_text() for path in sorted(ROOT.glob("examples/*/*.yaml"))]
    return [ANCHORS, *(part for text in texts for part in re.split(r"(?m)^---\n", text) if "kind:" in part)]


def expression(rng: random.Random) -> bool:
    source = mutate(rng, EXPRESSIONS)
    try:
        Expression(source).evaluate(MESSAGE, SCOPE)
    except (CompileError, EvaluationError):
        return False
    return True


def template(rng: random.Random) -> bool:
    kind, source = rng.choice([Template, TextTemplate, UrlTemplate, PathTemplate]), mutate(rng, TEMPLATES)
    try:
        kind(source).render(MESSAGE, SCOPE)
    except (CompileError, EvaluationError):
        return False
    return True


def json_document(rng: random.Random) -> bool:
    """What is accepted must be what Python's own parser reads, wherever a block ends."""
    source = mutate(rng, DOCUMENTS)
    try:
        with patch.object(json_reading, "BLOCK", rng.choice([1, 7, 1000])):
            rows = read_bytes(json_reading.read_json, source)
    except FormatError:
        return False
    if (document := source.removeprefix("\ufeff").strip()) and not rows.bad:
        expected = json.loads(document, parse_float=Decimal)
        assert rows.messages == (expected if isinstance(expected, list) else [expected])
    return True


def csv_table(rng: random.Random) -> bool:
    source = mutate(rng, TABLES)
    choices = {"quote": ["", "'"], "escape": ["\\", '"'], "header_row": [1, 3], "footer_rows": [0, 2]}
    choices |= {"delimiter": [";", " "], "columns": [["a"], ["a", "b", "c"]]}
    options = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.2}
    try:
        rows = read_bytes(read_csv, source, **options)
    except FormatError:
        return False
    assert rows.lines == sorted(set(rows.lines)) and len(rows.lines) == len(rows.messages)
    return True


def workbook(rng: random.Random) -> bool:
    name, part = rng.choice([each for each in ordinary_parts().items() if "docProps" not in each[0]])
    if rng.random() < 0.7:  # Damage one value, so that the XML stays well-formed more often.
        values = list(re.finditer(r'(?<==")[^"]+|(?<=>)[^<\n]+', part))
        chosen = rng.choice(values)
        damaged = part[: chosen.start()] + mutate(rng, [chosen[0]]) + part[chosen.end() :]
    else:
        damaged = mutate(rng, [part])
    content = bytearray(workbook_with({name: damaged}))
    if rng.random() < 0.2:
        content[rng.randrange(len(content))] = rng.randrange(256)
    try:
        read_bytes(read_xlsx, bytes(content))
    except FormatError:
        return False
    return True


def manifest(rng: random.Random) -> bool:
    source = mutate(rng, _manifests())
    return not parse(source, "fuzz.yaml").errors


TARGETS = {
    each.__name__: each for each in (expression, template, json_document, csv_table, workbook, manifest)
}
