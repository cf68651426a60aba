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

from headrace.steps.python.link import Link
from headrace.steps.python.wire import Cancel, End, Load, Loaded, Order, Part, Resume, Start
from headrace.steps.python.work import SOURCE, Function, Work, describe, printable

_PR_SET_PDEATHSIG = 1


def main() -> None:
    if sys.platform == "linux":  # `Link` sees the worker go too, but not while C code holds the interpreter.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    link = Link(int(sys.argv[1]))
    while not (orders := link.receive()):
        pass
    assert isinstance(orders[0], Load)
    try:
        function = _load(orders[0])
    except (Exception, SystemExit) as error:
        link.send(Loaded(False, printable(describe(error))))
        return
    concurrent = any(
        test(one)
        for test in (iscoroutinefunction, isasyncgenfunction)
        for one in (function, unwrap(function))
    )
    link.send(Loaded(concurrent))
    if concurrent:  # Imported here, so that a plain function is spared asyncio's memory.
        from headrace.steps.python.multiplex import Multiplexer

        Multiplexer(function, link).serve()
    else:
        _serve_plain(function, link)


def _load(order: Load) -> Function:
    sys.path.append(str(Path.cwd()))  # Last, so that no file there can stand in for a library.
    if order.function:
        path, _, name = order.function.partition(":")
        module = import_module(path)
    else:
        module, name = ModuleType("flow"), "run"
        sys.modules[module.__name__] = module
        exec(compile(order.source or "", SOURCE, "exec"), vars(module))
    function: Function = getattr(module, name)
    try:
        signature(function, follow_wrapped=False).bind("message", "context")
    except TypeError:
        raise TypeError(f"{name} must be a function that can be called as {name}(message, context)") from None
    return function


def _serve_plain(function: Function, link: Link) -> None:
    """One call at a time, on the main thread. The worker ends a running one by killing the process."""
    orders: SimpleQueue[Order] = SimpleQueue()

    def listen() -> None:
        while True:
            for order in link.receive():
                orders.put(order)

    Thread(target=listen, daemon=True).start()
    while True:
        match orders.get():
            case Start() as start:
                work = Work(function, start)
                link.send(_advance(work))
            case Resume():
                link.send(_advance(work))
            case Cancel(call):
                link.send(Part(call, End.DROPPED))


def _advance(work: Work) -> Part:
    try:
        work.advance().send(None)
    except StopIteration as finished:
        part: Part = finished.value
        return part
    raise TypeError("a plain function gave something to await; write `async def`")


if __name__ == "__main__":
    main()
