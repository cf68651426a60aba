"""Steps that talk to a database."""

import re
from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from headrace.spec.code import Expression, Sql
from headrace.spec.durations import Duration
from headrace.spec.names import Text
from headrace.spec.query import Query
from headrace.spec.steps.base import Connected

_DRIVERS = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
}
SCHEME_RULE = "a database's address starts with postgresql://, mysql:// or sqlite:///"

# Statements that are meant to act on later ones, by their first words.
_TRANSACTION_CONTROL = re.compile(
    r"(begin|start transaction|commit|end|rollback|abort|savepoint|release|xa|prepare transaction)\b"
)
_SESSION_CONTROL = re.compile(
    r"(use|lock|unlock|reset(?! (master|replica|slave|binary|persist|query)\b)"
    r"|discard|deallocate|set(?! (global|persist|persist_only|password|default role|statement)\b))\b"
)


def driver_for(url: str) -> str | None:
    """Ignores a driver's name after the scheme, as in `postgresql+psycopg://`."""
    scheme = re.match(r"(\w+)(\+\w+)?://", url)
    return _DRIVERS.get(scheme[1].lower()) if scheme else None


class DatabaseStep(Connected):
    at_least_one_of = ("url", "connection")

    url: Text | None = Field(
        None,
        description="A postgresql://, mysql:// or sqlite:/// address. With `connection`, what follows the "
        "Secret's `url`, such as the name of a database.",
    )

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        if self.url and not self.connection and not driver_for(self.url):
            raise ValueError(f"url: {SCHEME_RULE}")
        return self


class QueryStep(DatabaseStep):
    query: Sql = Field(description="One statement, with `:name` for each parameter.")
    parameters: dict[str, Expression] = Field({}, description="The values bound to `:name`.")

    def parsed(self, *, mysql: bool) -> Query:
        query = Query.parse(self.query, mysql=mysql)
        if missing := [name for name in query.names if name not in self.parameters]:
            raise ValueError(f"the query uses :{missing[0]}; add `{missing[0]}` to `parameters`")
        words = " ".join(query.outer_words)
        if found := _TRANSACTION_CONTROL.match(words):
            raise ValueError(
                f"{found[0].upper()} cannot be a step: each step commits by itself, so no transaction spans "
                "steps. Put the changes that belong together in one statement or a stored procedure"
            )
        if found := _SESSION_CONTROL.match(words):
            raise ValueError(
                f"{found[0].upper()} cannot be a step: it acts on one connection, which no other step uses. "
                "Put it in a stored procedure with the statements that need it, or in the user's defaults"
            )
        return query

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        """The Secret may decide the kind of database, so this refuses only what is wrong for every kind."""
        try:
            self.parsed(mysql=False)
        except ValueError:
            self.parsed(mysql=True)
        return self

    def warnings(self) -> list[str]:
        warnings = [
            f"the query does not use the parameter `{name}`; write :{name}, with no quotes around it"
            for name in self.parameters
            if not re.search(rf"(?<!'):{re.escape(name)}\b", self.query)
        ]
        if re.search(r"\{\{\s*(message|params|job)\b", self.query):
            warnings.append(
                "the query is not a template; write :name in it and give the value in `parameters`"
            )
        return warnings


class ReadSql(QueryStep):
    """Emits the rows of a query, as they arrive. The query cannot write."""

    role = "input"

    cursor: list[Text] = Field(
        [],
        description="Columns of the query to order by, of which the first grows with each new or changed "
        "row. Each run then reads only what is new.",
    )
    look_back: Duration = Field(
        timedelta(minutes=5),
        description="How late a row may be committed and still be found by `cursor`. Each run reads the "
        "rows of that span again, and emits none of them twice.",
    )

    @property
    def stateful(self) -> bool:
        return bool(self.cursor)

    def warnings(self) -> list[str]:
        warnings = super().warnings()
        if "look_back" in self.model_fields_set and not self.cursor:
            warnings.append("`lookBack` does nothing without `cursor`")
        if self.cursor and re.search(r"\blimit\s+\S+[\s;]*\Z", self.query, re.IGNORECASE):
            warnings.append("`cursor` chooses among the rows that the query gives, so LIMIT hides new ones")
        return warnings


class RunSql(QueryStep):
    """Runs a look-up or a statement for each message, and commits it at once."""

    into: Text | None = Field(None, description="The field that takes the list of rows, at most 10,000.")


class WriteSql(DatabaseStep):
    """Inserts each message as a row, its fields as columns. What a failed run has written stays."""

    role = "output"

    table: Text = Field(description="The table, which must exist: `name` or `schema.name`.")
    key: list[Text] = Field(
        [], description="The columns of the unique index that identifies a row. By default the primary key."
    )
    on_conflict: Literal["Ignore", "Update", "Fail"] = Field(
        "Ignore",
        description="A message whose key is already there is counted as `ignored`, updates the row, or is "
        "a bad message.",
    )
