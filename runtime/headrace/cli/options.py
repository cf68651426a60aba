"""kubectl's flags, which go before or after any command, and the options that commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import click

from headrace.language.json import loads


@dataclass
class Options:
    namespace: str | None = None
    all_namespaces: bool = False
    context: str | None = None
    kubeconfig: str | None = None
    output: str = "table"


pass_options = click.make_pass_decorator(Options, ensure=True)


def common_options() -> list[click.Parameter]:
    def option(*names: str, **settings: Any) -> click.Option:
        return click.Option(names, expose_value=False, callback=_remember, **settings)

    return [
        option("-n", "--namespace", metavar="NAME", help="The namespace. Default: the context's."),
        option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace."),
        option("--context", metavar="NAME", help="The kubeconfig's context."),
        option("--kubeconfig", type=click.Path(), help="Default: $KUBECONFIG, or ~/.kube/config."),
        option("-o", "--output", type=click.Choice(["table", "json", "yaml"]), help="Default: table."),
    ]


def _remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
    if value:
        setattr(ctx.ensure_object(Options), str(option.name), value)


def refuse_repeats(command: click.Command) -> None:
    """Makes it an error to give two values to an option that takes one. click would drop the first."""
    for option in command.params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            option.multiple = True
            if option.to_info_dict()["default"] is not None:
                option.default = [option.default]
            option.callback = partial(_only_value, option.callback)


def _only_value(
    then: Callable[..., Any] | None, ctx: click.Context, option: click.Parameter, values: tuple[Any, ...]
) -> Any:
    if any(value != values[0] for value in values):
        raise click.BadParameter("it is given twice, and takes one value")
    value = values[0] if values else None
    return then(ctx, option, value) if then else value


def parse_json(text: str) -> Any:
    """A JSON argument's value, or a usage error."""
    try:
        return loads(text.encode(errors="surrogateescape"))
    except ValueError as error:
        raise click.BadParameter(f"{error}; text needs quotes, as in '\"text\"'") from None


def parse_assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise click.BadParameter(f"write NAME=VALUE, not {text!r}")
    return name, value


input_option = click.option(
    "--input",
    metavar="JSON",
    callback=lambda _ctx, _option, text: None if text is None else parse_json(text),
    help="The job's message.",
)
# The values stay text here: only the flow knows each parameter's type.
param_option = click.option(
    "--param",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    callback=lambda _ctx, _option, texts: dict(map(parse_assignment, texts)),
    help="Overrides a parameter, which keeps the type of its default.",
)
