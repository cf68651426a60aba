"""The half of `headrace test` that runs a deployed flow."""

from typing import Any

from headrace.cli.options import Options
from headrace.cli.remote import Remote, run_remotely


def try_deployed(
    options: Options, flow: str, input: Any, params: dict[str, str], sample: int, dry_run: bool
) -> dict[str, Any]:
    async def run(remote: Remote) -> dict[str, Any]:
        return await (await remote.client()).trial(flow, input, params=params, sample=sample, dry_run=dry_run)

    return run_remotely(options, run)
