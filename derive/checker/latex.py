"""A tree as LaTeX again, with the writer's own spelling of each symbol."""

from __future__ import annotations

from derive.checker import vocabulary as words
from derive.checker.tree import NONE, Node

_SUM, _REDUCTION, _PRODUCT, _POWER, _ATOM = range(5)
_COMMANDS = {letter: "\\" + name for name, letter in words.GREEK.items()} | {
    "ℓ": r"\ell",
    "≈": r"\approx",
    "∝": r"\propto",
    "←": r"\leftarrow",
    "≤": r"\le",
    "≥": r"\ge",
    "≠": r"\ne",
    "∈": r"\in",
    "∼": r"\sim",
}
_TEMPLATES = {
    "sqrt": r"\sqrt{{{}}}",
    "abs": "|{}|",
    "norm": r"\|{}\|",
    "norm1": r"\|{}\|_1",
    "binomial": r"\binom{{{}}}{{{}}}",
    "indicator": r"\mathbf{{1}}[{}]",
    "order": "{}_{{({})}}",
    "count": r"\#\{{{}\}}",
}
_BUILT_IN = {"log", "ln", "exp", "det", "sin", "cos", "tan", "tanh", "sum", "prod", "max", "min"}
_WORDS = {
    "const": r"\text{const}",
    "dots": r"\dots",
    "loglik": r"\ell",
    "none": "",
    "given": r"\mid",
}


def command(sign: str) -> str:
    """The LaTeX for a relation or a letter."""
    return _COMMANDS.get(sign, sign)


def latex(node: Node, within: int = _SUM) -> str:
    text, strength = _printed(node)
    if strength >= within:
        return text
    return rf"\left({text}\right)" if node.has("div", "reduce") else f"({text})"


def _listed(nodes: tuple[Node, ...]) -> str:
    return ", ".join(map(latex, nodes)).replace(r", \mid,", r" \mid")


def _operator(name: str) -> str:
    return "\\" + name if name in _BUILT_IN else rf"\operatorname{{{name}}}"


def _printed(node: Node) -> tuple[str, int]:
    args = node.args
    match node.op:
        case "num":
            return node.text, _ATOM
        case "sym":
            return _symbol(node), _ATOM
        case "add":
            terms = [latex(term, _SUM if term.op == "neg" else _REDUCTION) for term in args]
            signed = (f"- {t[1:]}" if t.startswith("-") else f"+ {t}" for t in terms[1:])
            return " ".join([terms[0], *signed]), _SUM
        case "neg":
            return "-" + latex(args[0], _REDUCTION), _SUM
        case "mul" | "dot" | "hadamard":
            return _product(node)
        case "div":
            return rf"\frac{{{latex(args[0])}}}{{{latex(args[1])}}}", _POWER
        case "pow" | "transpose":
            base = latex(args[0], _ATOM)
            script = f"^{{{latex(args[1])}}}" if args[1:] else node.spelling or r"^\top"
            return (f"{{{base}}}" if args[0].op == "sym" and "^" in base else base) + script, _POWER
        case "call":
            return _call(node)
        case "apply":
            return f"{latex(args[0], _PRODUCT)}({_listed(args[1:])})", _ATOM
        case "reduce":
            return _reduction(node), _REDUCTION
        case "diff":
            return _derivative(node), _REDUCTION if node.text == "∇" else _POWER
        case "at":
            return rf"\left.{latex(args[0])}\right|_{{{latex(args[1])}}}", _POWER
        case "rel":
            return f"{latex(args[0])} {command(node.text)} {latex(args[1])}", _SUM
        case "matrix" | "cases":
            name = "bmatrix" if node.op == "matrix" else "cases"
            rows = r" \\ ".join(map(latex, args))
            return rf"\begin{{{name}}} {rows} \end{{{name}}}", _ATOM
        case "row":
            return " & ".join(map(latex, args)), _SUM
        case "tuple":
            return f"({_listed(args)})", _ATOM
    return (_listed(args) if args else _WORDS.get(node.op, node.text)), _ATOM


def _symbol(node: Node) -> str:
    text = node.spelling if node.spelling not in ("", "()") else command(node.text)
    subscripts = [latex(subscript) for subscript in node.args]
    if "^{(#)}" in text:
        text = text.replace("^{(#)}", f"^{{({subscripts.pop(0)})}}" if subscripts else "")
    if not subscripts:
        return text
    joined = ("" if all(len(subscript) == 1 for subscript in subscripts) else ",").join(subscripts)
    text = f"{{{text}}}" if "_" in text else text
    return f"{text}_{joined}" if len(joined) == 1 else f"{text}_{{{joined}}}"


def _product(node: Node) -> tuple[str, int]:
    *early, last = node.args
    factors = [*(latex(factor, _PRODUCT) for factor in early), latex(last, _REDUCTION)]
    joint = {"mul": " ", "dot": r" \cdot ", "hadamard": r" \odot "}[node.op]
    text = factors[0]
    for factor in factors[1:]:
        text += (r" \cdot " if factor[:1].isdigit() and joint == " " else joint) + factor
    return text, _REDUCTION if _printed(last)[1] == _REDUCTION else _PRODUCT


def _call(node: Node) -> tuple[str, int]:
    if node.text == "factorial":
        return latex(node.args[0], _ATOM) + "!", _POWER
    if node.text == "entry":
        return f"[{latex(node.args[0])}]_{{{_listed(node.args[1:])}}}", _ATOM
    if node.text in _TEMPLATES:
        return _TEMPLATES[node.text].format(*map(latex, node.args)), _ATOM
    name = node.spelling if node.spelling.isalpha() else node.text
    inner = latex(node.args[0], _ATOM + 1) if len(node.args) == 1 else f"({_listed(node.args)})"
    return _operator(name) + inner, _PRODUCT


def _reduction(node: Node) -> str:
    body, index, first, last, condition = node.args
    if node.text == "stack":
        ends = [body.rewritten(lambda n, e=end: e if n == index else n) for end in (first, last)]  # type: ignore[misc]
        return rf"{latex(ends[0])}, \dots, {latex(ends[1])}"
    lower = _listed(index.args) if index.op == "tuple" else latex(index)
    lower += f"={latex(first)}" * (first != NONE) + f" : {latex(condition)}" * (condition != NONE)
    limits = f"_{{{lower}}}" * bool(lower) + f"^{{{latex(last)}}}" * (last != NONE)
    return f"{_operator(node.text)}{limits} {latex(body, _REDUCTION)}"


def _derivative(node: Node) -> str:
    subject, *targets = node.args
    order = "^2" * (len(targets) == 2)
    if node.text == "'" and subject.op in ("apply", "diff"):
        name, bracket, rest = latex(subject).partition("(")
        return f"{name}'{bracket}{rest}"
    if node.text == "∇" or NONE in targets:
        under = f"_{{{latex(targets[0])}}}" * (targets[0] != NONE)
        return rf"\nabla{under}{order} {latex(subject, _PRODUCT)}"
    below = r"\,".join(rf"\partial {latex(target, _POWER)}" for target in targets)
    return rf"\frac{{\partial{order} {latex(subject, _PRODUCT)}}}{{{below}}}"
