import pytest

from derive.emit.prune import pruned

CASES = {
    "a branch goes, with what only it reads": (
        "def f(spec, x):\n    mixture = spec.mixture\n    # why\n"
        "    if x and mixture:\n        g(mixture)\n    return x",
        "def f(spec, x):\n    return x",
    ),
    "the other branch takes its place": (
        "def f(spec):\n    if spec.mixture:\n        return g()\n    else:\n        return h()",
        "def f(spec):\n    return h()",
    ),
    "a later test becomes the first": (
        "def f(spec, x):\n    if spec.mixture:\n        g()\n    elif x:\n        h()",
        "def f(spec, x):\n    if x:\n        h()",
    ),
}
KEPT = [
    "def f(spec, x):\n    if x or spec.mixture:\n        g()\n    return x",
    "def f(spec, x):\n    if not spec.mixture:\n        g()\n    return x",
    "def f(spec, x):\n    if spec.prior:\n        g()\n    return x",
    "def f(spec):\n    if spec.mixture:\n        g()",
]


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_cuts_what_cannot_run(text, expected):
    assert pruned(text, frozenset({"mixture"})) == expected


@pytest.mark.parametrize("text", KEPT)
def test_keeps_what_can_run_and_never_empties_a_block(text):
    assert pruned(text, frozenset({"mixture"})) == text
