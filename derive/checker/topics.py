"""Which model each part of the notes is about, and what its symbols mean there."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from derive import models
from derive.checker.bench import Bench
from derive.checker.examples import examples
from derive.checker.heads import is_density, objective_in, outer_names
from derive.checker.judge import Judge
from derive.checker.ledger import STRONG
from derive.checker.objectives import totals_one
from derive.checker.readings import Reading, readings, without_model
from derive.checker.statements import Passage
from derive.checker.steps import Step, Verdict
from derive.checker.tree import Node, call
from derive.checker.truth import Truth
from derive.checker.uses import Uses, literal_key
from derive.loading import load_model

# How many readings are tried on the likelihood, and how many on every line.
_MAX_READINGS, _MAX_FINALISTS, _MAX_EXAMPLES = 40, 5, 30
# How much less plausible than the best a reading may be, with and without a fit in hand.
_SLACK, _REACH = 1.3, 4
_SYNONYMS = {"gaussian": "normal", "logit": "logistic", "multinomial": "categorical"}
_FILLER = re.compile("with|that|from|which|where|whose|there|their|each|same|every|distribution")


@dataclass(frozen=True)
class Topic:
    reading: Reading
    basis: str  # why this model
    fit: int = 0  # how many likelihoods and densities are the model's

    @property
    def model(self) -> str:
        return self.reading.truth.model.name if self.reading.truth else ""


@cache
def shipped(name: str) -> Truth:
    return Truth(load_model(name))


def topics(passages: Sequence[Passage], given: Truth | None) -> list[Topic]:
    """The passages, joined into runs that are about one model."""
    runs: list[Passage] = []
    lead: list[Passage] = []  # passages without claims, which introduce the next one
    for passage in passages:
        lead.append(passage)
        if not passage.claims:
            continue
        joined = replace(
            sum(lead[1:], lead[0]), model=next((p.model for p in lead[::-1] if p.model), "")
        )
        lead = []
        if runs and not joined.model and not _starts_anew(runs[-1], joined, given):
            runs[-1] += joined
        else:
            runs.append(joined)
    return [_choose(run, given) for run in runs]


def _starts_anew(run: Passage, passage: Passage, given: Truth | None) -> bool:
    """A heading alone does not change the subject: a likelihood that no longer fits does."""
    before, own = Uses(run), Uses(passage)
    is_new = any(
        name not in before.symbols or use.depth > before.symbols[name].depth
        for name, use in own.symbols.items()
    )
    if not is_new and not (_anchors(passage) and _named(passage) - _named(run)):
        return False
    alone = _search(passage, given)[1]
    is_renamed = not given and _named(passage) - _named(run)
    if not (alone or is_renamed):
        return False
    earlier = _search(run, given)[1]
    if earlier is None:
        return bool(alone and _anchors(run)) and not own.targets & before.targets
    joint = _ranked(run + passage, [earlier.reading.truth])
    if alone:
        together = _fitted(run + passage, joint)
        return together is None or together.fit < earlier.fit + alone.fit
    unread = _unread(joint[0], passage.line) if joint else 1
    return bool(unread) and _unread(_choose(passage, None).reading, 0) < unread


def _unread(reading: Reading, line: int) -> int:
    steps = Judge(reading, thorough=False).run()
    return sum(step.verdict is Verdict.UNREAD and step.line >= line for step in steps)


def _words(text: str) -> set[str]:
    found = re.findall(r"[a-z]+", re.sub(r"\$[^$]*\$", " ", text.lower()))
    return {_SYNONYMS.get(word, word) for word in found}


def _is_named(name: str, prose: set[str]) -> bool:
    return _words(name) - {"regression"} <= prose


def _named(passage: Passage) -> set[str]:
    prose = _words(passage.prose)
    return {name for name in models.names() if _is_named(name, prose)}


def _affinity(truth: Truth, prose: set[str]) -> float:
    """How strongly the prose suggests a model, by its name and its description."""
    name = _words(truth.model.name)
    described = {w for w in _words(truth.model.description) if w[3:] and not _FILLER.fullmatch(w)}
    share = len(name & prose) / max(len(name), 1) - len(name) / 6
    return _is_named(truth.model.name, prose) + 0.6 * share + 0.15 * min(len(described & prose), 4)


def _anchors(passage: Passage) -> list[Node]:
    """The sides that spell out a likelihood or a density."""
    chains = (c for c in passage.claims if objective_in(c.head) or is_density(c.head))
    sides = (side.tree for chain in chains for side in chain.sides[1:])
    return [tree for tree in sides if outer_names(tree) - {"L", "𝓛", "ℓ", "l"}]


def _evidence(steps: list[Step]) -> int:
    return sum(step.evidence for step in steps)


def _candidates(passage: Passage, given: Truth | None) -> list[Truth]:
    """A comment names a shipped model, never a file: notes must not be able to run code."""
    is_shipped = passage.model in models.names()
    if given and (not is_shipped or passage.model == given.model.name):
        return [given]
    return [shipped(name) for name in ([passage.model] if is_shipped else models.names())]


def _ranked(passage: Passage, truths: Sequence[Truth | None]) -> list[Reading]:
    every = [Uses(passage)]
    if any(literal_key(n) for tree in every[0].trees for n in tree.walk() if n.op == "sym"):
        every.append(Uses(passage, split=True))
    prose, found = _words(passage.prose), []
    if truths[1:] and any(
        n.text in ("norm", "tr", "det") for t in every[0].trees for n in t.walk()
    ):
        truths = [truth for truth in truths if truth and truth.features]
    for truth in sorted(filter(None, truths), key=lambda truth: truth.model.name):
        bonus = _affinity(truth, prose)
        for uses in every:
            more = 0.1 * uses.split - bonus
            best = sorted(readings(truth, uses), key=lambda reading: reading.cost)
            best = best[:_MAX_FINALISTS] if truths[1:] else best  # leave room for other models
            found += [replace(reading, cost=reading.cost + more) for reading in best]
    found.sort(key=lambda reading: reading.cost)
    kept = _of_named_models(passage, found)
    return [
        reading for at, reading in enumerate(found) if at < _MAX_READINGS or id(reading) in kept
    ]


def _of_named_models(passage: Passage, ranked: list[Reading]) -> set[int]:
    """The identity of the best reading for each model that the prose names."""
    best = {reading.truth.model.name: id(reading) for reading in ranked[::-1] if reading.truth}
    return {best[name] for name in _named(passage) if name in best}


@lru_cache(maxsize=8)
def _search(passage: Passage, given: Truth | None) -> tuple[list[Reading], Topic | None]:
    ranked = _ranked(passage, _candidates(passage, given))
    return ranked, _fitted(passage, ranked)


def _choose(passage: Passage, given: Truth | None) -> Topic:
    basis = "set by a comment" if passage.model in models.names() else "given" if given else ""
    if passage.model and not basis:
        guess = _choose(replace(passage, model=""), None)
        return replace(guess, basis=f"{guess.basis} ({passage.model} is no shipped model)")
    ranked, topic = _search(passage, given)
    if topic:
        return replace(topic, basis=basis or topic.basis)
    if nearest := _nearest(passage, ranked, is_set=bool(basis)):
        return Topic(nearest, basis or "assumed from its text and formulas")
    which = "the formulas are not the given model's" if basis else "no model fits"
    return Topic(without_model(Uses(passage)), f"{which}, so only the algebra is checked")


def _fitted(passage: Passage, ranked: list[Reading]) -> Topic | None:
    """The reading under which most of the likelihoods and densities are right, if any is."""
    best: Topic | None = None
    limit = ranked[0].cost + _REACH if ranked else 0
    first = _of_named_models(passage, ranked)
    ranked = sorted(ranked, key=lambda reading: id(reading) not in first)
    for reading in _with_examples(passage, ranked) if _anchors(passage) else ():
        if reading.cost > limit and id(reading) not in first:
            continue
        steps = Judge(replace(reading, guesses=False), thorough=False, only_anchors=True).run()
        fit = _evidence(steps) // STRONG
        if fit > (best.fit if best else 0):
            best = Topic(reading, "assumed from its formulas", fit)
            wrong = sum(step.verdict is Verdict.WRONG for step in steps)
            if not wrong and (fit > 1 or not any(s.verdict is Verdict.UNREAD for s in steps)):
                break
            limit = min(limit, reading.cost + _SLACK) if fit >= wrong else limit
    return best


def _has_figures(passage: Passage) -> bool:
    """Whether a likelihood is written in numbers, as for 8 heads in 10."""
    spelt = (tree for tree in _anchors(passage) if not tree.has("reduce"))
    return any(n.op == "num" and float(n.text) > 2 for tree in spelt for n in tree.walk())


def _with_examples(passage: Passage, ranked: list[Reading]) -> Iterator[Reading]:
    has_figures = _has_figures(passage)
    for at, reading in enumerate(ranked):
        yield reading
        if has_figures and at < _MAX_FINALISTS:
            yield from itertools.islice(examples(reading), _MAX_EXAMPLES)


def _nearest(passage: Passage, ranked: list[Reading], is_set: bool) -> Reading | None:
    """The reading for notes whose likelihood is wrong from the start, or is never stated."""
    finalists = [r for r in ranked if r.cost <= ranked[0].cost + _SLACK][:_MAX_FINALISTS]
    if not finalists or _is_another_density(passage, finalists[0], is_set):
        return None
    if _has_figures(passage) and not any(map(finalists[0].is_data, finalists[0].views)):
        guesses = itertools.islice(examples(finalists[0]), _MAX_FINALISTS)
        return next((guess for guess in guesses if _is_repairable(guess)), None)
    scores = {id(r): _evidence(Judge(r, thorough=False).run()) for r in finalists}
    finalists.sort(key=lambda reading: -scores[id(reading)])
    for reading in finalists:
        is_hinted = reading.truth and _words(reading.truth.model.name) & _words(passage.prose)
        if _anchors(passage):
            if _is_repairable(reading):
                return reading
        elif scores[id(reading)] or ((is_hinted or is_set) and _is_repairable(reading)):
            return reading
    best = finalists[0]
    return best if is_set or (best.truth and best.truth.model.name in _named(passage)) else None


def _is_repairable(reading: Reading) -> bool:
    """Whether one small edit makes the first false line right."""
    steps = Judge(reading, only_anchors=bool(_anchors(reading.uses.passage))).run()
    fault = next((step for step in steps if step.verdict.is_false), None)
    return bool(fault and (fault.cause or fault.verdict is Verdict.SLIP))


def _is_another_density(passage: Passage, reading: Reading, is_set: bool) -> bool:
    """Whether the notes start from a proper density that is not this model's."""
    from_one = passage.says(r"\\\{\s*1\s*,\s*2|[xk](_.)? *(= *1\s*,\s*2\s*,|\\geq? *1)")
    from_zero = passage.says(r"\\\{\s*0\s*,\s*1\s*,|[xk](_.)? *= *0\s*,\s*1\s*,|failures before")
    lowest = [0] if from_zero else [1] if from_one or is_set else [0, 1]
    book = Judge(reading).ledger.true
    spelt = [tree for tree in _anchors(passage)[:1] if not any(map(is_density, tree.walk()))]
    spelt = [
        t for t in spelt if not any(literal_key(n) and reading.is_data(n.text) for n in t.walk())
    ]
    densities = (density for tree in spelt for density in (tree, call("exp", tree)))
    return any(totals_one(Bench(reading), book, density, lowest) for density in densities)
