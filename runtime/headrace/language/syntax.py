"""CEL's grammar: from text to a syntax tree."""

from collections.abc import Callable
from typing import Any, NamedTuple

from headrace.language.errors import CompileError, mistake
from headrace.language.tokens import Token, tokenize
from headrace.language.values import INT_MAX, INT_MIN, UINT_MAX, UInt

MAX_LENGTH = 100_000
MAX_NESTING = 80


class Node(NamedTuple):
    """A `literal` or `name` with its value; or a `call` or `method` with its name and operands.

    Operators are calls, named by their symbol. `a.b` is the call `.` of `a` and the literal "b".
    """

    kind: str
    value: Any
    offset: int
    operands: tuple["Node", ...] = ()

    def calls(self, *names: str) -> bool:
        return self.kind == "call" and self.value in names

    def size(self) -> int:
        count, pending = 0, [self]
        while pending:
            count += 1
            pending += pending.pop().operands
        return count


_PRECEDENCE = {
    symbol: level
    for level, symbols in enumerate(["||", "&&", "== != < <= > >= in", "+ -", "* / %"], start=1)
    for symbol in symbols.split()
}
_HINTS = {"and": " (write &&)", "or": " (write ||)"}


def parse(source: str) -> Node:
    if len(source) > MAX_LENGTH:
        raise CompileError(f"the expression is longer than {MAX_LENGTH:,} characters; split it over steps")
    if source.lstrip().startswith("{{"):
        raise mistake("this is an expression, not a template: leave out {{ and }}", source, 0)
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("end")
    return tree


def too_deep(source: str, offset: int) -> CompileError:
    return mistake("the expression is nested too deeply; split it over steps", source, offset)


def _call(name: str, token: Token, *operands: Node) -> Node:
    return Node("call", name, token.offset, operands)


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = tokenize(source)
        self.next = next(self.tokens)
        self.depth = 0

    def take(self) -> Token:
        token, self.next = self.next, next(self.tokens, self.next)
        return token

    def accept(self, kind: str) -> Token | None:
        return self.take() if self.next.kind == kind else None

    def expect(self, kind: str) -> Token:
        if token := self.accept(kind):
            return token
        raise self.unexpected({"end": "an operator", "name": "a name"}.get(kind, repr(kind)))

    def unexpected(self, wanted: str) -> CompileError:
        token = self.next
        found = "the end" if token.kind == "end" else repr(token.value) + _HINTS.get(token.value, "")
        return mistake(f"expected {wanted} but found {found}", self.source, token.offset)

    def expression(self) -> Node:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise too_deep(self.source, self.next.offset)
        node = self.binary(1)
        if question := self.accept("?"):
            then = self.binary(1)
            self.expect(":")
            node = _call("?:", question, node, then, self.expression())
        self.depth -= 1
        return node

    def binary(self, lowest: int) -> Node:
        node = self.unary()
        while (level := _PRECEDENCE.get(self.next.kind, 0)) >= lowest:
            symbol = self.take()
            operands = [node, self.binary(level + 1)]
            while symbol.kind in ("&&", "||") and self.accept(symbol.kind):
                operands.append(self.binary(level + 1))
            node = _call(symbol.kind, symbol, *operands)
        return node

    def unary(self) -> Node:
        signs = []
        while self.next.kind in ("!", "-"):
            signs.append(self.take())
        if signs and signs[-1].kind == "-" and type(self.next.value) is int:
            # The sign belongs to the literal: the least int cannot be written as a negated positive one.
            self.next = Token("literal", -self.next.value, signs.pop().offset)
        node = self.member(self.primary())
        for sign in reversed(signs):
            node = _call(sign.kind, sign, node)
        return node

    def member(self, node: Node) -> Node:
        while True:
            if self.accept("."):
                optional = self.accept("?")
                name = self.accept("quoted") or self.expect("name")
                if name.kind == "name" and not optional and self.accept("("):
                    node = Node("method", name.value, name.offset, (node, *self.listed(self.expression, ")")))
                else:
                    node = _call("[?]" if optional else ".", name, node, Node("literal", *name[1:]))
            elif bracket := self.accept("["):
                node = _call("[?]" if self.accept("?") else "[]", bracket, node, self.expression())
                self.expect("]")
            else:
                return node

    def primary(self) -> Node:
        if token := self.accept("literal"):
            highest = UINT_MAX if type(token.value) is UInt else INT_MAX
            if isinstance(token.value, int) and not INT_MIN <= token.value <= highest:
                raise mistake(
                    "the number needs more than 64 bits; use decimal('…')", self.source, token.offset
                )
            return Node("literal", token.value, token.offset)
        if self.accept("("):
            node = self.expression()
            self.expect(")")
            return node
        if token := self.accept("["):
            return _call("[…]", token, *self.listed(self.item, "]"))
        if token := self.accept("{"):
            return _call("{…}", token, *self.listed(self.entry, "}"))
        if not self.accept(".") and self.next.kind != "name":
            raise self.unexpected("a value")
        name = self.expect("name")
        if self.accept("("):
            return _call(name.value, name, *self.listed(self.expression, ")"))
        return Node("name", name.value, name.offset)

    def listed(self, element: Callable[[], Node], closing: str) -> list[Node]:
        elements = []
        while not self.accept(closing):
            elements.append(element())
            if not self.accept(",") and self.next.kind != closing:
                raise self.unexpected(f"',' or {closing!r}")
        return elements

    def item(self) -> Node:
        question = self.accept("?")
        node = self.expression()
        return _call("?", question, node) if question else node

    def entry(self) -> Node:
        question = self.accept("?")
        key = self.expression()
        colon = self.expect(":")
        value = self.expression()
        return _call(":", colon, key, _call("?", question, value) if question else value)
