"""Laying out generated statements within the line limit."""

from __future__ import annotations

import ast
import re
import textwrap

WIDTH = 100
_INDENT = "    "
_CHAINS: tuple[dict[type, str], ...] = (
    {ast.Add: "+", ast.Sub: "-"},
    {ast.Mult: "*", ast.Div: "/", ast.MatMult: "@"},
    {ast.BitAnd: "&"},
    {ast.BitOr: "|"},
)


def statement(prefix: str, code: str, suffix: str = "", depth: int = 1) -> list[str]:
    """The lines of `prefix`, an expression and `suffix`, spaced and broken as people do."""
    node, indent = ast.parse(code, mode="eval").body, _INDENT * depth
    for part in ast.walk(node):  # -(a**2), for whoever doubts how -a**2 binds
        if isinstance(part, ast.UnaryOp) and isinstance(getattr(part.operand, "op", 0), ast.Pow):
            part.operand = ast.Name(f"({_flat(part.operand)})")
    lines = _lines(prefix, node, suffix, indent, False)
    if lines[1:] and not suffix and isinstance(node, ast.BinOp):
        steps = _in_two_steps(prefix, node, depth)
        return steps or _within_own_brackets(prefix, node, indent) or lines
    return lines


def definition(name: str, arguments: list[str], returns: str) -> str:
    line = f"def {name}({', '.join(arguments)}) -> {returns}:"
    if len(line) <= WIDTH:
        return line
    return "\n".join([f"def {name}(", *(f"{_INDENT}{a}," for a in arguments), f") -> {returns}:"])


def docstring(text: str) -> str:
    """A function's docstring, with its first sentence on a line of its own if all is too long."""
    if len(text) <= WIDTH - 10:
        return f'{_INDENT}"""{text}"""'
    paragraphs = docstring_text(text.replace(". ", ".\n\n", 1))
    return textwrap.indent(f'"""{paragraphs}\n"""', _INDENT)


def comment(text: str, depth: int = 1) -> list[str]:
    start = _INDENT * depth + "# "
    printable = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.wrap(printable, WIDTH, initial_indent=start, subsequent_indent=start + "  ")


def formula_comment(text: str, depth: int = 1) -> list[str]:
    """Nothing, if the formula only repeats a variable's name."""
    is_name = re.fullmatch(r"(∑ᵢ |[^=]* = −?)[A-Za-z]+_\w+(\[i\])?", text)
    return [] if is_name else comment(text, depth)


def docstring_text(text: str) -> str:
    """Text that cannot end a docstring or start an escape in it."""
    printable = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    escaped = printable.replace("\\", "\\\\").replace('"', "'")
    paragraphs = (
        textwrap.fill(line, WIDTH - 8, subsequent_indent=_INDENT * line.startswith(" ") * 2)
        for line in escaped.split("\n")
    )
    return "\n".join(paragraphs)


def number(value: float) -> str:
    return repr(value).replace("e+", "e")


def literal(value: object) -> str:
    return _flat(ast.parse(repr(value), mode="eval").body)


def _flat(node: ast.expr) -> str:
    pieces = re.split(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""", ast.unparse(node))
    for at, piece in enumerate(pieces):
        if at % 2 == 0:
            piece = re.sub(r"(?<![\w.])([\d.]+e)\+", r"\1", piece)
            pieces[at] = re.sub(r"(?<=\w) \*\* (?=[\w.]+(?![\w.(\[]))", "**", piece)
        elif '"' not in piece and "\\" not in piece:
            pieces[at] = f'"{piece[1:-1]}"'
    return "".join(pieces)


def _lines(prefix: str, node: ast.expr, suffix: str, indent: str, bracketed: bool) -> list[str]:
    line = indent + prefix + _flat(node) + suffix
    if len(line) <= WIDTH:
        return [line]
    inner = indent + _INDENT
    if parts := _items(node):
        opening, items, closing = parts
        return [indent + prefix + opening, *_item_lines(items, inner), indent + closing + suffix]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return _operand(prefix + "-", node.operand, suffix, indent)
    if isinstance(node, ast.Attribute | ast.Subscript):
        tail = _flat(node).removeprefix(f"({_flat(node.value)})").removeprefix(_flat(node.value))
        return _operand(prefix, node.value, tail + suffix, indent, always=True)
    if not isinstance(node, ast.BinOp):
        return [line]
    if not bracketed:
        return [indent + prefix + "(", *_lines("", node, "", inner, True), indent + ")" + suffix]
    chain: dict[type, str] = next(
        (chain for chain in _CHAINS if type(node.op) in chain), {ast.Pow: "**"}
    )
    operands: list[tuple[str, ast.expr]] = []
    while isinstance(node, ast.BinOp) and type(node.op) in chain:
        operands.insert(0, (chain[type(node.op)] + " ", node.right))
        node = node.left
    additive = ast.Add in chain
    lines = [
        text
        for operator, operand in [(prefix, node), *operands]
        for text in _operand(operator, operand, "", indent, additive)
    ]
    return [*lines[:-1], lines[-1] + suffix]


def _in_two_steps(prefix: str, node: ast.BinOp, depth: int) -> list[str]:
    """A long sum of two terms, a term at a time, where a formatter would break it inside one."""
    operator, text = _CHAINS[0].get(type(node.op)), _flat(node)
    is_lone = not (isinstance(node.left, ast.BinOp) and type(node.left.op) in _CHAINS[0])
    name, is_bracketed = prefix.removesuffix(" = "), text.startswith("(") or text.endswith(")")
    if not (operator and is_lone and is_bracketed) or name in (prefix, _flat(node.left)):
        return []
    rest = ast.BinOp(ast.Name(name), node.op, node.right)
    return [
        line
        for part in (node.left, rest)
        for line in statement(prefix, ast.unparse(part), depth=depth)
    ]


def _within_own_brackets(prefix: str, node: ast.BinOp, indent: str) -> list[str]:
    """A lone operator beside a bracket is broken inside that bracket, as formatters do."""
    chain = next((chain for chain in _CHAINS if type(node.op) in chain), {})
    if isinstance(node.left, ast.BinOp) and type(node.left.op) in chain:
        return []
    text, left, right = _flat(node), _flat(node.left), _flat(node.right)
    head = indent + prefix + text.removesuffix(f"({right})").removesuffix(right)
    inner = indent + _INDENT
    if text.endswith(f" ({right})") and len(head) < WIDTH:
        return [head + "(", *_lines("", node.right, "", inner, True), indent + ")"]
    if isinstance(node.right, ast.Call) and (parts := _items(node.right)):
        opening, items, closing = parts
        if len(head + opening) <= WIDTH:
            return [head + opening, *_item_lines(items, inner), indent + closing]
    tail = indent + text[len(left) + 1 :]
    if text.startswith(f"({left})") and len(tail) <= WIDTH:
        return [indent + prefix + "(", *_lines("", node.left, "", inner, True), tail]
    return []


def _item_lines(items: list[tuple[str, ast.expr]], indent: str) -> list[str]:
    return [text for key, item in items for text in _lines(key, item, ",", indent, not key)]


def _operand(
    prefix: str,
    node: ast.expr,
    suffix: str,
    indent: str,
    additive: bool = False,
    always: bool = False,
) -> list[str]:
    """An operand of a broken chain, in brackets if its own operator binds no more tightly."""
    loose = isinstance(node, ast.Compare) or (
        isinstance(node, ast.BinOp)
        and (not additive or type(node.op) in _CHAINS[0])
        and not (isinstance(node.op, ast.Pow) and isinstance(node.right, ast.Constant))
    )
    if not (loose or (always and isinstance(node, ast.BinOp))):
        return _lines(prefix, node, suffix, indent, False)
    line = f"{indent}{prefix}({_flat(node)}){suffix}"
    if len(line) <= WIDTH:
        return [line]
    body = _lines("", node, "", indent + _INDENT, True)
    return [indent + prefix + "(", *body, indent + ")" + suffix]


def _items(node: ast.expr) -> tuple[str, list[tuple[str, ast.expr]], str] | None:
    if isinstance(node, ast.Call) and (node.args or node.keywords):
        named = [(f"{keyword.arg}=", keyword.value) for keyword in node.keywords]
        return _flat(node.func) + "(", [("", argument) for argument in node.args] + named, ")"
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return "{", [(f"{_flat(key)}: ", value) for key, value in pairs if key], "}"
    if isinstance(node, ast.List):
        return "[", [("", item) for item in node.elts], "]"
    if isinstance(node, ast.Tuple):
        return "(", [("", item) for item in node.elts], ")"
    return None
