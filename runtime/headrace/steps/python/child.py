"""The program of a child process: loads a user's function and serves calls of it."""

import ctypes
import signal
import sys
from importlib import import_module
from inspect import isasyncgenfunction, iscoroutinefunction, signature, unwrap
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from types import ModuleType

from headrace.steps.python.connection import WorkerConnection
from headrace.steps.python.execution import SOURCE, Execution, Function, describe, printable
from headrace.steps.python.outages import is_outage
from headrace.steps.python.protocol import Cancel, Command, End, Load, Loaded, Part, Resume, Start

_PR_SET_PDEATHSIG = 1


def main() -> None:
    # The connection notices the worker's death too, but not while C code holds the interpreter.
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    connection = WorkerConnection(int(sys.argv[1]))
    while not (commands := connection.receive()):
        pass
    assert isinstance(commands[0], Load)
    try:
        function = _load(commands[0])
    except (Exception, SystemExit) as error:
        connection.send(Loaded(False, printable(describe(error)), is_outage(error)))
        return
    concurrent = any(
        test(one)
        for test in (iscoroutinefunction, isasyncgenfunction)
        for one in (function, unwrap(function))
    )
    connection.send(Loaded(concurrent))
    if concurrent:  # Imported here, so that a plain function is spared asyncio's memory.
        from headrace.steps.python.multiplex import Multiplexer

        Multiplexer(function, connection).serve()
    else:
        _serve_plain(function, connection)


def _load(command: Load) -> Function:
    sys.path.append(str(Path.cwd()))  # Last, so that no file there can stand in for a library.
    if command.function:
        path, _, name = command.function.partition(":")
        module = import_module(path)
    else:
        module, name = ModuleType("flow"), "run"
        sys.modules[module.__name__] = module
        exec(compile(command.source or "", SOURCE, "exec"), vars(module))
    function: Function = getattr(module, name)
    try:
        signature(function, follow_wrapped=False).bind("message", "context")
    except TypeError:
        raise TypeError(f"{name} must be a function that can be called as {name}(message, context)") from None
    return function


def _serve_plain(function: Function, connection: WorkerConnection) -> None:
    """One call at a time, on the main thread. The worker ends a running one by killing the process."""
    commands: SimpleQueue[Command] = SimpleQueue()

    def listen() -> None:
        while True:
            for command in connection.receive():
                commands.put(command)

    Thread(target=listen, daemon=True).start()
    while True:
        match commands.get():
            case Start() as start:
                execution = Execution(function, start)
                connection.send(_advance(execution))
            case Resume():
                connection.send(_advance(execution))
            case Cancel(call):
                connection.send(Part(call, End.DROPPED))


def _advance(execution: Execution) -> Part:
    try:
        execution.advance().send(None)
    except StopIteration as finished:
        part: Part = finished.value
        return part
    raise TypeError("a plain function gave something to await; write `async def`")


if __name__ == "__main__":
    main()
