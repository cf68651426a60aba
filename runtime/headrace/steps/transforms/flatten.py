from typing import Any

from headrace.language.cost import timed
from headrace.spec.steps import pure
from headrace.steps.core.base import Transform
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage
from headrace.steps.core.evaluation import as_object, attempt, spread

Row = dict[str, Any]

_MAX_PREFIX = 1000  # characters; it is copied into the name of every field below it


class Flatten(Transform[pure.Flatten]):
    expands = True

    def apply(self, chunk: Chunk, context: Context) -> Chunk:
        return spread(
            *attempt(lambda index: self._rows(chunk.messages[index]), chunk, context, may_postpone=True)
        )

    def _rows(self, message: Any) -> list[Row]:
        row, explode = self._flatten(as_object(message), "", {}), self.spec.explode
        if explode is None:
            return [row]
        key = explode if explode in row else explode.replace(".", self.spec.separator)
        if not isinstance(items := row.get(key, ""), list | None):
            raise BadMessage(f"the message has no list {explode!r} to explode")
        if not items:
            del row[key]
            return [row]
        return [self._flatten(row | {key: item}, "", {}) for item in timed(items)]

    def _flatten(self, nested: Row, prefix: str, row: Row) -> Row:
        if len(prefix) > _MAX_PREFIX:
            raise BadMessage(f"a field's name would be longer than {_MAX_PREFIX:,} characters")
        for name, value in nested.items():
            key = f"{prefix}{name}"
            if not isinstance(value, dict):
                if key in row:
                    raise BadMessage(f"two fields would both be named {key!r}; choose another `separator`")
                row[key] = value
            elif value:
                self._flatten(value, key + self.spec.separator, row)
            else:
                row.setdefault(key, None)
        return row
