"""The ways in which a passage's symbols could stand for a model's data and parameters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import mpmath
from mpmath import mpf

from derive.checker.roles import ROWS, View, roles
from derive.checker.tree import NONE, Node, symbol
from derive.checker.truth import Layout, Truth
from derive.checker.uses import COUNT_LETTERS, Use, Uses, named_by

_BEAM = 24


@dataclass(frozen=True)
class Reading:
    """A meaning for each symbol. Without a `truth`, only the algebra can be checked."""

    truth: Truth | None
    uses: Uses
    views: Mapping[str, View]
    layout: Layout = field(default_factory=Layout)
    row_letters: frozenset[str] = frozenset("i")
    first_row: int = 1
    first_class: int = 1
    row_vectors: bool = False  # x_i is a row, as in x_i β
    cost: float = 0
    guesses: bool = True  # at what an undefined p_i or e_i means, which needs the model solved

    @property
    def parameters(self) -> list[str]:
        """The writer's names for the parameters."""
        if self.truth is None:
            return [name for name, use in self.uses.symbols.items() if use.target]
        return [name for name, view in self.views.items() if view.kind == "param"]

    @property
    def multipliers(self) -> set[str]:
        return {name for name, view in self.views.items() if view.kind == "multiplier"}

    @property
    def row(self) -> Node:
        return symbol(min(self.row_letters - {"ι"}, default="i"))

    def is_table(self, node: Node) -> bool:
        """Whether a symbol is an array of standard deviations, whose powers are entrywise."""
        view = self.views.get(node.text) if node.op == "sym" else None
        return view is not None and view.how == "root"

    def is_data(self, name: str) -> bool:
        return name in self.views and self.views[name].kind == "data"


def without_model(uses: Uses) -> Reading:
    views = {
        name: View("size", ROWS)
        for name, use in uses.symbols.items()
        if name in "nN" or (use.limits and not use.target)
    }
    return Reading(None, uses, views, row_letters=frozenset(uses.indices | {"i"}))


def readings(truth: Truth, uses: Uses) -> Iterator[Reading]:
    """The most plausible readings: a beam search over the roles of each symbol."""
    beam: list[tuple[float, dict[str, View]]] = [(0, {})]
    for name, use in uses.symbols.items():
        options = list(roles(truth, name, use, uses))
        beam = [
            (cost + more, {**views, name: view} if view else views)
            for cost, views in beam
            for more, view in options
            if view is None or not any(_clash(name, view, *taken) for taken in views.items())
        ]
        beam = sorted(beam, key=lambda entry: entry[0])[:_BEAM]
    for cost, views in beam:
        if any(view.kind == "param" for view in views.values()):
            yield _completed(truth, uses, views, cost)


def _clash(name: str, view: View, other: str, taken: View) -> bool:
    if view.source != taken.source or view.kind == "size" or name.lower() == other.lower():
        return False
    if view.kind == "param":
        if view.source in (name, other) and len(view.source) > 1:
            return False  # the model's own name may stand beside the writer's letter
        parts = {view.part, taken.part}
        return not (len(parts) == 2 and "intercept" in parts and "" not in parts)
    return view.how == taken.how


def _completed(truth: Truth, uses: Uses, views: dict[str, View], cost: float) -> Reading:
    bound = {view.source for view in views.values()}
    absent = [name for name in truth.params if name not in bound]
    held = [name for name in absent if truth.structure(name) == "entries"]
    cost += (
        (0.1 if truth.design else 1.2) * len(held)
        + 0.2 * len(absent)
        + 1.5 * len(set(truth.problem.data) - bound)
    )
    if any(total.args[4].has("rel") for total in uses.sums):  # a sum over the rows of a class
        cost += -1.5 * len(set(truth.labels) - bound) if truth.labels else 2
    limits = {i: views.get(name) for name, use in uses.symbols.items() for i in use.limits}
    rows = {index for index, view in limits.items() if view and view.source == ROWS}
    rows |= ({"i"} | {"n"} & (uses.indices | uses.subscripts)) - set(limits)
    columns = (uses.symbols[name] for name, view in views.items() if view.axes == (ROWS,))
    rows |= {letter for use in columns for letter in use.letters & uses.indices} - set(limits)
    from_zero = {i for s in uses.sums if s.args[2].text == "0" for i in s.args[1].names}
    sizes: dict[str, int] = {}
    first_class = _classes(truth, uses, views, sizes, bool(from_zero - rows))
    origins = {name: first_class for name in truth.axes if name not in truth.features}
    origins[ROWS] = int(not from_zero & rows)
    views = _with_design(truth, uses, views, sizes, origins, bool(from_zero - rows))
    views = {
        name: replace(view, origins=tuple(origins.get(a, 1) for a in view.axes))
        if not view.origins
        else view
        for name, view in views.items()
    }
    data = {name: uses.symbols[name] for name, view in views.items() if view.kind == "data"}
    is_single = (
        bool(data)
        and not any(use.depth for use in data.values())
        and not (truth.features or uses.sums or ROWS in bound)
    )
    shared = {
        views[name].source
        for name, use in data.items()
        if not use.depth and not truth.features and views[name].source not in truth.response
    }
    given = _given(truth, uses, views, held)
    layout = Layout(
        int(is_single),
        tuple(sorted(sizes.items())),
        tuple(({name: _neutral(truth, name) for name in held} | given).items()),
        frozenset(shared),
        constants=frozenset(bound & set(truth.constants)),
    )
    flat = _has_row_vectors(uses, views)
    return Reading(
        truth, uses, views, layout, frozenset(rows), origins[ROWS], first_class, flat, cost
    )


def _given(
    truth: Truth, uses: Uses, views: Mapping[str, View], absent: list[str]
) -> dict[str, str]:
    """The parameters to which the notes give a value, as in "with σ = 2 known"."""
    given = {}
    for chain in uses.settings:
        name, value = named_by(chain.head), mpf(chain.sides[1].tree.text)
        options = sorted(roles(truth, name.text, Use(name), uses), key=lambda role: role[0])
        usual = [view for cost, view in options if cost < 1 and view and view.source in absent]
        view = views.get(name.text) or next(iter(usual), None)
        if view and view.kind == "param" and not view.axes and name.text not in uses.targets:
            value = mpmath.sqrt(value) if chain.head.op == "pow" else value
            if not view.part and view.how in ("", "root"):
                given[view.source] = str(view.written({}, value, 0))
    return given


def _neutral(truth: Truth, name: str) -> str:
    """The value of a parameter that the notes leave out: a location of 0, a scale of 1."""
    low, high = truth.params[name].range[:2]
    return "0" if low < 0 < high else "1" if low < 1 < high else str((low + high) / 2)


def _classes(
    truth: Truth, uses: Uses, views: dict[str, View], sizes: dict[str, int], from_zero: bool
) -> int:
    """The number of the first class. Notes that number their classes also fix how many."""
    for label in truth.labels.values():
        over = [name for name, view in views.items() if view.axes[:1] == (label.axis.name,)]
        literals = {n for name in over for n in uses.symbols[name].literals if not truth.design}
        is_binary = uses.passage.says(r"y[^$]{0,12}\\\{\s*0\s*,\s*1\s*\\\}") and not truth.design
        if 0 in literals or any(view.how == "second" for view in views.values()) or is_binary:
            sizes[label.axis.name] = max(literals | {1}) + 1
            return 0
        if len(literals) > 1 and not any(uses.symbols[name].letters for name in over):
            sizes[label.axis.name] = max(literals)
    return int(not from_zero or bool(truth.design))


def _with_design(
    truth: Truth,
    uses: Uses,
    views: dict[str, View],
    sizes: dict[str, int],
    origins: dict[str, int],
    from_zero: bool,
) -> dict[str, View]:
    """Match the columns of a design to the way in which its coefficients are written."""
    if not truth.design:
        return views
    axis = truth.columns[truth.design].axes[0].name
    over = {name: view for name, view in views.items() if view.axes[-1:] == (axis,)}
    parts = {view.part for view in views.values() if view.kind == "param"}
    literals = {
        n for name in over if views[name].kind == "param" for n in uses.symbols[name].literals
    }
    part = next((p for p in ("slope", "slopes") if p in parts), "")
    if part == "slope":
        sizes[axis] = 1 + ("intercept" in parts)
    elif not part and (from_zero or 0 in literals):
        origins[axis] = 0
    is_listed = any(
        s.args[0].names & set(over) and s.args[3].names - COUNT_LETTERS for s in uses.sums
    )
    if len(literals) > 1 and not part and not is_listed:
        sizes[axis] = min(max(literals) + 1 - origins.get(axis, 1), 6)
    counts_all = any(s.args[3].op == "add" for s in uses.sums)
    offset = -int(part == "slopes" or (origins.get(axis) == 0 and not counts_all))
    changed = {}
    for name, view in views.items():
        if view.source == truth.design and part:
            changed[name] = replace(view, part=part, axes=view.axes[: 1 + (part == "slopes")])
        elif view.kind == "size" and view.source == axis:
            changed[name] = replace(view, offset=offset)
    return views | changed


def _has_row_vectors(uses: Uses, views: Mapping[str, View]) -> bool:
    def is_vector(node: Node, kind: str, depth: int) -> bool:
        view = views.get(node.text) if node.op == "sym" else None
        return bool(view and view.kind == kind and len(view.axes) - 1 == len(node.args) == depth)

    products = (node.args for tree in uses.trees for node in tree.walk() if node.op == "mul")
    pairs = [
        pair for factors in products for pair in zip(factors, (*factors[1:], NONE), strict=True)
    ]
    return any(is_vector(a, "data", 1) and is_vector(b, "param", 0) for a, b in pairs)
