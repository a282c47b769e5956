"""What a name stands for: an index, a definition, a part of the model, or a convention."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import mpmath
import numpy as np
from mpmath import mpf

from derive.checker import probability
from derive.checker import values as v
from derive.checker import vocabulary as words
from derive.checker.assigning import assigned, can_assign
from derive.checker.readings import Reading
from derive.checker.roles import ROWS
from derive.checker.scope import ROW, Scope
from derive.checker.tree import (
    GIVEN,
    LOGLIK,
    NONE,
    ONE,
    Node,
    Unbound,
    Unreadable,
    call,
    multiplied,
    negated,
    reduction,
    symbol,
)
from derive.checker.truth import Truth
from derive.checker.uses import defined_key, key_of, literal_key
from derive.checker.values import Value
from derive.checker.world import Book, Definition, Form

LIKELIHOOD = Form(None, "the likelihood")
LOG_LIKELIHOOD = Form(ONE, "the log-likelihood")
NEGATED = Form(negated(ONE), "minus the log-likelihood")
_MEANS, _RESIDUALS = frozenset("pμλπhyYσ"), frozenset("erεu")


def is_known(scope: Scope, name: str) -> bool:
    return name in scope.indices or name in scope.reading.views or (name, 0) in scope.book.names


def is_data(scope: Scope, node: Node) -> bool:
    return node.op == "sym" and node.text in scope.reading.views


def bare_data(reading: Reading, tree: Node) -> Iterator[Node]:
    """The data in `tree` that have no subscript for the row."""
    for node in tree.walk():
        is_datum = node.op == "sym" and (reading.is_data(node.text) or node.text in ("x", "y"))
        is_matrix = node.text == "X" and not node.args and reading.truth and reading.truth.design
        if (
            is_datum
            and not is_matrix
            and not (node.args and node.args[0].text not in set("jkl") - reading.row_letters)
        ):
            yield node


def objective_name(book: Book, name: str) -> str:
    """The objective that `name` refers to, allowing for a slip of case or font."""
    if name in book.forms or (name, 0) in book.names:
        return name
    twins = {"j": "J", "l": "ℓ", "ℓ": "l", "L": "𝓛", "𝓛": "L"}
    return twins[name] if twins.get(name) in book.forms else name


def form_of(book: Book, name: str) -> Form | None:
    name = objective_name(book, name)
    if (name, 0) in book.names:
        return None
    if name in book.forms:
        return book.forms[name]
    if name in words.LIKELIHOODS | {"f"}:
        return LIKELIHOOD
    if name in words.LOG_LIKELIHOODS:
        return LOG_LIKELIHOOD
    return NEGATED if name in words.NEGATED_LOG_LIKELIHOODS else None


def made_by(form: Form, tree: Node = LOGLIK) -> Node:
    return call("exp", tree) if form.scale is None else multiplied(form.scale, tree)


def loglik(scope: Scope, node: Node) -> Value:
    """The log-likelihood of all rows or, with a subscript, of one."""
    world, truth = scope.world, scope.reading.truth
    if scope.book.loglik and not node.args:
        return expanded(scope, scope.book.loglik, ())
    if truth is None:
        raise Unreadable("no likelihood has been stated, and no model fits")
    if LOGLIK not in world.cache:
        world.cache[LOGLIK] = v.stacked(truth.log_densities(world.values))
    rows = scope.picked(world.cache[LOGLIK], node.args, (scope.reading.first_row,))
    return mpmath.fsum(v.flat(rows))


def symbol_value(scope: Scope, node: Node) -> Value:
    name, reading = node.text, scope.reading
    if name in scope.indices and not (node.args and isinstance(scope.indices[name], int)):
        value = scope.indices[name]
        return mpf(value) if isinstance(value, int) else scope.picked(value, node.args, ())
    if node.mark == "hat" and not _definitions(scope.book, f"hat {name}"):
        if reading.is_data(name):
            return _guessed(scope, node)
        return symbol_value(scope.within(scope.world.estimated), replace(node, mark=""))
    literal = literal_key(node)
    if literal and (literal in reading.views or literal in reading.uses.symbols):
        node = replace(node, text=literal, args=())
    key = key_of(node)
    own = _definitions(scope.book, defined_key(node))
    found = own or _definitions(scope.book, "hat " * (node.mark == "hat") + key)
    if found and f"${key}" not in scope.world.values:
        return _defined(scope, found, () if own and literal else node.args)
    if key in reading.views or f"${key}" in scope.world.values:
        return _viewed(scope, node, key)
    return _conventional(scope, node)


def _viewed(scope: Scope, node: Node, key: str) -> Value:
    reading, view = scope.reading, scope.reading.views.get(key)
    value, subscripts = scope.world.read(key), node.args
    if view and view.kind == "multiplier" and subscripts:
        value = scope.world.read(f"{key}[]", len(subscripts))
    if view and view.kind == "data":
        if (scope.rowwise or reading.layout.rows == 1) and node in bare_data(reading, node):
            row = reading.first_row if reading.layout.rows == 1 else scope.indices.get(ROW)
            scope = scope if row is None else scope.binding(ROW, row)
            subscripts = (symbol(ROW), *subscripts)
        elif view.source in reading.layout.shared and not subscripts:
            return value[0]
    picked = scope.picked(value, subscripts, view.origins if view else ())
    is_flat = reading.row_vectors and view and view.kind == "data" and len(subscripts) == 1
    return v.transpose(picked) if is_flat else picked


def _definitions(book: Book, key: str) -> list[Definition]:
    return [book.names[key, depth] for depth in range(4) if (key, depth) in book.names]


def _defined(scope: Scope, found: list[Definition], subscripts: tuple[Node, ...]) -> Value:
    """A defined name with as many subscripts as its definition has, or more, or fewer."""
    definition = min(found, key=lambda d: abs(len(d.subscripts) - len(subscripts)))
    count = len(definition.subscripts)
    if len(subscripts) >= count:
        value = expanded(scope, definition, subscripts[:count])
        return scope.picked(value, subscripts[count:], ())
    if scope.rowwise and definition.subscripts[0].text in scope.reading.row_letters:
        return _defined(scope, found, (symbol(ROW), *subscripts))
    extra = symbol(f"{ROW}{len(subscripts)}")
    try:
        return _defined(scope.without(extra.text), found, (*subscripts, extra))
    except Unbound as unbound:
        if unbound.name != extra.text:
            raise
        scopes = [scope.binding(extra.text, value) for value in unbound.values]
        return v.stacked([_defined(inner, found, (*subscripts, extra)) for inner in scopes])


def expanded(scope: Scope, definition: Definition, subscripts: Sequence[Node]) -> Value:
    """The value of a definition at the given subscripts."""
    given: dict[str, int] = {}
    missing: dict[str, str] = {}
    for formal, actual in zip(definition.subscripts, subscripts, strict=True):
        if actual.is_letter and actual.text not in scope.indices and not _is_size(scope, actual):
            missing[formal.text] = actual.text
            continue
        value = scope(actual)
        if v.is_array(value):
            raise Unreadable("a subscript is not a whole number")
        if given.setdefault(formal.text, int(value)) != int(value):
            return mpf(0)  # W_ii defines a diagonal matrix
    key = (definition, scope.book, *given.items(), scope.abbreviated, scope.focus)
    inner = replace(scope.deeper(), indices=given, rowwise=False)
    is_shared = not (scope.rowwise and any(bare_data(scope.reading, definition.tree)))
    is_shared &= not any(name in scope.indices for a in definition.arguments for name in a.names)
    try:
        if is_shared:
            return inner.remembered(key, definition.tree)
    except Unbound as unbound:
        if unbound.name in missing:
            raise Unbound(missing[unbound.name], unbound.values) from None
    # The definition leans on an index, or a row, of the place where it is used.
    return replace(inner, indices={**scope.indices, **given}, rowwise=scope.rowwise)(
        definition.tree
    )


def _is_size(scope: Scope, letter: Node) -> bool:
    return letter.text in scope.reading.views and letter.text not in scope.reading.uses.indices


def _conventional(scope: Scope, node: Node) -> Value:
    name, reading, truth = node.text, scope.reading, scope.reading.truth
    if (form := form_of(scope.book, name)) and (not node.args or name in words.OBJECTIVES):
        is_row = len(node.args) == 1 and node.args[0].text in reading.row_letters
        if is_row or not node.args:
            return scope(made_by(form, LOGLIK.with_args(*node.args)))
    if name.startswith("bar "):
        return _mean(scope, replace(node, text=name[4:]))
    if name.swapcase() in reading.views and reading.is_data(name.swapcase()):
        return scope(replace(node, text=name.swapcase()))
    if name == ROWS:
        return mpf(scope.world.rows)
    if name.lower() in ("x_max", "x_min") and reading.is_data("x"):
        return scope(reduction(name[2:].lower(), symbol("x")))
    if name == "δ" and len(node.args) == 2:
        return scope(Node("rel", node.args, "="))
    is_residual = name == "e" and truth and truth.design
    if name in ("π", "e", "∞") and not node.args and not is_residual:
        return +{"π": mpmath.pi, "e": mpmath.e, "∞": mpmath.inf}[name]
    if truth and reading.layout.constants and (value := _penalised(scope, truth, node)) is not None:
        return value
    if name == "d" and not node.args and truth and truth.features:
        return mpf(scope.world.values[ROWS + min(truth.features)])
    if name in ("I", "𝟙") and truth and truth.features:
        is_ones = name == "𝟙" and "1" in node.spelling
        by_row = is_ones or [argument.text for argument in node.args] in (["n"], ["N"])
        size = scope.world.rows if by_row else scope.world.values[ROWS + min(truth.features)]
        return (np.ones(size, dtype=object) if is_ones else np.eye(size, dtype=object)) * mpf(1)
    if name in ("H", "g") and not node.args and (truth or scope.book.loglik):
        subject = symbol(next(reversed(scope.book.forms), "ℓ"))
        return scope(Node("diff", (subject, *[NONE] * (1 + (name == "H"))), "∇"))
    return _guessed(scope, node)


def _penalised(scope: Scope, truth: Truth, node: Node) -> Value | None:
    """A penalised estimate, marked with a tilde, or the matrix D that spares the intercept."""
    if node.text == "D" and truth.design:
        size = scope.world.values[truth.design].shape[-1]
        return scope.picked(np.diag([mpf(at > 0) for at in range(size)]), node.args, ())
    if not node.text.startswith("tilde "):
        return None
    values = truth.optimum(scope.reading.layout, scope.world.seed, penalised=True)
    if values is None:
        raise Unreadable("no maximum was found at which to test it")
    return scope.within(scope.world.changed(values))(replace(node, text=node.text[6:]))


def _expected(scope: Scope, arguments: list[Node]) -> Value:
    """The mean of the response in a regression. No other expectation is read."""
    view, truth = scope.reading.views.get(arguments[0].text), scope.reading.truth
    if not (truth and view and view.source in truth.response):
        raise Unreadable("expectations are not checked")
    return scope.picked(
        truth.means(scope.world.values), arguments[0].args, (scope.reading.first_row,)
    )


def _mean(scope: Scope, node: Node) -> Value:
    """x̄ over all rows, x̄_k over a class, and x̄_j of a column."""
    row, truth = symbol(ROW), scope.reading.truth
    in_class = bool(truth and truth.labels and node.args and node.args[0].text not in "jl")
    entry = node.with_args(row, *node.args[in_class:])
    condition = Node("rel", (row, node.args[0]), "∈") if in_class else NONE
    return scope(Node("reduce", (entry, row, NONE, NONE, condition), "mean"))


def _guessed(scope: Scope, node: Node) -> Value:
    """A value for a symbol that nothing defines. A line that then fails is unread, not wrong."""
    reading, truth, key = scope.reading, scope.reading.truth, key_of(node)
    if not node.args and key in reading.uses.subscripts and key not in reading.uses.symbols:
        raise Unbound(key, scope.class_numbers if truth and truth.labels else scope.row_numbers)
    is_fitted = node.mark == "hat" and reading.is_data(key)
    scope.trace.unknown |= set() if is_fitted and truth and truth.design else {key}
    use = reading.uses.symbols.get(key)
    is_column = bool(node.args or (use and use.depth) or node.mark)
    is_regression = truth and truth.design and not truth.labels and reading.guesses
    if truth and is_regression and is_column and key in _MEANS | _RESIDUALS:
        means = truth.means(scope.world.values)
        value = means if key in _MEANS else scope.world.values[truth.response[0]] - means
        return scope.picked(value, node.args, (reading.first_row,))
    value = scope.world.read(key, len(node.args))
    is_row = scope.rowwise and v.is_array(value) and not node.args
    return scope.picked(value, (symbol(ROW),) if is_row else node.args, ())


def is_member(scope: Scope, element: Node, group: Node) -> bool:
    """`i ∈ C_k`, `x_i ∈ C` and the like, where the group is a class."""
    if group.op == "tuple":
        low, high = (scope(end) for end in (group.args[0], group.args[-1]))
        return all(low <= entry <= high for entry in v.flat(scope(element)))
    classes, truth = scope.class_numbers, scope.reading.truth
    assert truth is not None
    labels = scope.world.values[next(iter(truth.labels))]
    row = scope.position((element.args or (element,))[0], scope.reading.first_row, len(labels))
    return bool(
        labels[row] == scope.position((group.args or (group,))[-1], classes[0], len(classes))
    )


def called(name: str, arguments: list[Value]) -> Value:
    function = v.FUNCTIONS.get(name)
    expected = 2 if name in v.BINARY_FUNCTIONS else 1
    if function is None or len(arguments) != expected:
        raise Unreadable(f"{name} is not a function of {len(arguments)} arguments that is known")
    return function(*arguments)


def applied(scope: Scope, node: Node) -> Value:
    head, *arguments = node.args
    if head.op != "sym":
        raise Unreadable("something that is no function is given arguments")
    name, reading = head.text, scope.reading
    found = _definitions(scope.book, defined_key(head))
    is_function = any(definition.arguments for definition in found)
    is_density = name in words.DENSITIES and not head.args
    if is_density and (not is_function or probability.mentions_response(reading, arguments)):
        return probability.density(scope, arguments)
    if name == "𝔼":
        return _expected(scope, arguments)
    if is_function or form_of(scope.book, name):
        return with_arguments(scope, node)(head)
    if name in ("𝓝", "N", "φ") and len(arguments) == 4 and arguments[1] == GIVEN:
        return probability.normal_density(*(scope(arguments[at]) for at in (0, 2, 3)))
    if name == "I" and len(head.args) == 1 and head.args[0].op == "num":
        return called("besseli", [scope(head.args[0]), *map(scope, arguments)])
    if name in ("Γ", "γ") and len(arguments) == 2:
        return called("uppergamma" if name == "Γ" else "lowergamma", [*map(scope, arguments)])
    if name == "ψ" and head.args == (ONE,):
        return called("trigamma", [*map(scope, arguments)])
    is_value = bool(found) or key_of(head) in reading.views or name in scope.indices
    if name.startswith("tilde "):
        return scope(head)
    if name in words.FUNCTION_LETTERS and not is_value and not head.args:
        return called(words.FUNCTION_LETTERS[name], [*map(scope, arguments)])
    if name in ("H", "g") and not is_value:
        return with_arguments(scope, node)(head)
    if name in ("C", "c") and not is_value:
        return scope(head)
    if not is_value:
        raise Unreadable(f"the function {name} is not defined")
    if found or head.mark == "hat" or len(arguments) > 1:
        return scope(head)  # the arguments only say what it depends on
    return v.multiply(scope(head), scope(arguments[0]))


def with_arguments(scope: Scope, node: Node) -> Scope:
    """The scope in which a function's name alone has the value of this call."""
    head, *actuals = node.args
    found = _definitions(scope.book, defined_key(head))
    name = objective_name(scope.book, head.text)
    formals = found[0].arguments if found else scope.book.arguments.get(name, ())
    formals = formals or tuple(map(symbol, scope.reading.parameters))
    inner, local = scope, {}
    for at, actual in enumerate(actuals):
        plain = actual.rewritten(lambda part: replace(part, mark=""))
        is_data = plain.names <= {*scope.reading.views, *scope.reading.uses.subscripts, "ι", "D"}
        formal = formals[at] if at < len(formals) else NONE
        if actual.op == "rel" and can_assign(scope, actual.args[0]):
            inner = assigned(inner, actual.args[0], scope(actual.args[1]))
        elif can_assign(scope, plain) and (not found or can_assign(scope, formal)):
            is_hatted = any(part.mark == "hat" for part in actual.walk())
            inner = assigned(inner, plain, scope(actual)) if is_hatted else inner
        elif actual.op == "sym" and actual.mark == "hat" and not found:
            inner = inner.within(scope.world.estimated)
        elif plain == formal or actual == GIVEN or (not found and actual.op == "sym"):
            continue
        elif can_assign(scope, formal) and not actual.has("dots", "reduce"):
            inner = assigned(inner, formal, scope(actual))
        elif found and formal.is_letter:
            local[formal.text] = scope(actual)
        elif found and formal.op == "sym" and len(formal.args) == len(actual.args):
            local |= {a.text: int(scope(b)) for a, b in zip(formal.args, actual.args, strict=True)}
        elif not is_data:
            raise Unreadable(f"the arguments of {head.text} are not understood")
    return replace(inner, indices={**inner.indices, **local})
