"""Fit the ranking's coefficients on the tuning queries, and write them into the package.

    uv run python -m benchmarks.calibrate

Each set is tried whole and as many small catalogues, with and without examples, so that one fit holds for a
catalogue of any size. A request for a tool that was left out is out of scope.
"""

import json
import random
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from agent_reach.config.root import Config
from agent_reach.selection import scoring
from agent_reach.selection.evidence import SHORTLIST, Evidence, gather
from agent_reach.selection.index import Index
from agent_reach.selection.indexer import Indexer
from agent_reach.selection.request import read_request
from agent_reach.selection.scoring import TERMS, Coefficients, choice_terms, presence_terms, situations
from agent_reach.selection.second_need import Second, second
from agent_reach.selection.words import is_chinese
from benchmarks.sets import BFCL_MORE, DEMO, DataSet, Query, parts

FITTED_ON = ("toole", "bfcl", "clinc150", "intents_zh", "acebench_zh", DEMO, BFCL_MORE, "apis_en", "apis_zh")
EMBEDDERS = {"vectors": None, "words": "lexical"}

EXAMPLE_COUNTS = (0, 1, 2, 5, 10, 100)
MIXED = None
"""In place of a count: some tools have examples and some have none."""
WHOLE = (0, 2, 5, 10, 100, MIXED)
SMALL_SIZES = (1, 2, 3, 5, 10, 24, 50)
SMALL_CATALOGUES = 168
FREE = ("gist_words", "common_words", "nearest_words", "length", "constant")
"""The terms whose weight may be negative."""
CAUTION = (0.85, 0.8)
"""A fit is too sure of itself on a set that it has not seen, so the scores are scaled down: by the first for
English, and by the second for Chinese, which has less data behind it."""
OUT_OF_SCOPE = {"vectors": {1: 0.5, 50: 0.2}, "words": {1: 0.2}}
"""The share of requests that no tool fits, which the probabilities assume, by the number of tools. A model
finds any two everyday sentences a little alike, so a small catalogue needs more than that from it."""
JOINED = {False: (" Also, ", " ", " And ", " and "), True: ("另外，", "同时，", "然后", "")}
"""How two requests become one that asks for two things, in English and in Chinese."""
PAIRS, PAIRED = 1 / 20, ("whole 0", "whole 10")
"""So many of those are added for each request of these scenes."""
SECOND_CAUTION = 1
"""Off the log-odds of a second need. Requests with one are rarer than the fit needs them to be."""


@dataclass(frozen=True)
class Trial:
    evidence: Evidence
    right: int | None
    """The right tool's place in the shortlist."""
    needed: list[int]
    """The places of all the right tools."""
    in_scope: bool
    scene: str


def trials(name: str, embedder: str | None) -> list[Trial]:
    chance = random.Random(name)
    return [trial for data in parts(name) for trial in _trials(data, embedder, chance)]


def _trials(data: DataSet, embedder: str | None, chance: random.Random) -> list[Trial]:
    indexer = Indexer(Config(embedder=embedder), threading.Event())
    for space in indexer.spaces:
        space.request = cache(space.request)
    most = max(len(tool.get("examples", ())) for tool in data.tools)
    counts = [count for count in EXAMPLE_COUNTS if count <= most]
    whole = {count: indexer.build(data.catalogue(count), {}, [], by_intent=False) for count in counts}
    entries = {count: {entry.profile.name: entry for entry in whole[count].entries} for count in counts}
    found = []
    for names, count, queries in _catalogues(data, counts, chance):
        usual = chance.choice(counts[1:] or counts)
        chosen = [entries[chance.choice([0, usual]) if count is MIXED else count][name] for name in names]
        index = Index(chosen, indexer.spaces, indexer.vocabulary)
        scene = f"{'whole' if len(names) == len(data.tools) else len(names)} {count}"
        found += [_trial(index, query, names, scene) for query in queries]
        # Public sets remove repeats, but real users often say just what an example says.
        repeats = [Query(text, (entry.profile.name,)) for entry in chosen for text in entry.profile.examples]
        found += [
            _trial(index, query, names, "repeat 0") for query in _some(repeats, len(queries) // 15, chance)
        ]
        if scene in PAIRED:
            found += [_trial(index, query, names, "pair") for query in _pairs(queries)]
    return found


def weighted(name: str, found: list[Trial]) -> list[Trial]:
    """The sets whose tools have parameters are the likest to real catalogues, and have the fewest queries."""
    return {"bfcl": 6, "acebench_zh": 3, DEMO: 3}.get(name, 1) * found


def _catalogues(
    data: DataSet, counts: list[int], chance: random.Random
) -> Iterator[tuple[list[str], int | None, list[Query]]]:
    names = [tool["name"] for tool in data.tools]
    for count in WHOLE:
        if count in counts or (count is MIXED and len(counts) > 1):
            yield names, count, _some(data.tuning, 1400 if count in (0, 10) else 700, chance)
    asked = {gold for query in data.tuning for gold in query.gold}
    for number in range(min(SMALL_CATALOGUES, len(data.tuning) // 3)):
        # Real catalogues are about one business, so half of these keep to one group where there are groups.
        first = chance.choice([tool for tool in data.tools if tool["name"] in asked])
        near = [tool["name"] for tool in data.tools if number % 2 or tool.get("group") == first.get("group")]
        others = dict.fromkeys([first["name"], *_some(near, 50, chance), *_some(names, 50, chance)])
        kept = list(others)[: SMALL_SIZES[number // 2 % len(SMALL_SIZES)]]
        inside = _some([query for query in data.tuning if set(query.gold) & set(kept)], 12, chance)
        unfit = [query for query in data.tuning if not set(query.gold) & set(kept)]
        related = [query for query in unfit if set(query.gold) & set(near)]
        outside = _some(unfit, 3, chance) + _some(related, 3, chance)
        yield kept, chance.choice([0, *counts[:-1], MIXED]), inside + outside


def _pairs(queries: list[Query]) -> list[Query]:
    """`queries` are in no order."""
    single = [query for query in queries if len(query.gold) == 1][: 2 * int(PAIRS * len(queries))]
    joins = cycle(JOINED[is_chinese("".join(query.text for query in single))])
    return [
        Query(one.text + next(joins) + other.text, one.gold + other.gold)
        for one, other in zip(single[::2], single[1::2], strict=False)
    ]


def _some(items: Sequence, most: int, chance: random.Random) -> list:
    return chance.sample(items, min(most, len(items)))


def _trial(index: Index, query: Query, names: list[str], scene: str) -> Trial:
    evidence = gather(index, read_request(index, query.text), np.arange(len(names)), limit=1)
    needed = [place for place, entry in enumerate(evidence.entries) if entry.profile.name in query.gold]
    light = replace(evidence, request=replace(evidence.request, vectors=()), entries=[], closeness=[])
    return Trial(light, next(iter(needed), None), needed, any(gold in names for gold in query.gold), scene)


def fit(found: Sequence[Trial], kind: str) -> Coefficients:
    single = [trial for trial in found if trial.scene != "pair"]
    choice = _fit_choice([trial for trial in single if trial.right is not None])
    choice = (choice * np.repeat(CAUTION, choice.shape[1] // 2)).round(3)
    scores = Coefficients(choice, np.zeros(0), np.zeros(0)).scores
    whole = [trial for trial in found if trial.scene in (*PAIRED, "pair")]
    whole = [trial for trial in whole if trial.needed and trial.evidence.candidates >= SHORTLIST]
    return Coefficients(choice, _fit_presence(single, scores, OUT_OF_SCOPE[kind]), _fit_second(whole, scores))


def _fit_choice(found: Sequence[Trial]) -> np.ndarray:
    rows = [choice_terms(trial.evidence) for trial in found]
    terms = np.concatenate(rows)
    real = np.arange(SHORTLIST) < np.array([len(each) for each in rows])[:, None]
    right = np.arange(len(found)), np.array([trial.right for trial in found])
    shares = np.concatenate([situations(trial.evidence) for trial in found])
    count = shares.shape[1] // 2
    steps = np.diff(np.eye(count), axis=0)
    # Weights stay small, close from one situation to the next, and close between the languages.
    within = 0.04 * np.eye(count) + 0.15 * steps.T @ steps
    languages = 0.5 * np.eye(2) + 4 * np.array([[1, -1], [-1, 1]])
    penalty = np.kron(languages, within) / len(found)

    def loss(flat):
        weights = flat.reshape(len(TERMS), -1)
        scores = np.full(real.shape, -1e9)
        scores[real] = np.einsum("ij,ij->i", terms @ weights, shares)
        logs = log_softmax(scores, axis=1)
        errors = np.exp(logs)
        errors[right] -= 1
        slope = terms.T @ (errors[real][:, None] * shares) / len(found)
        misfit = -logs[right].mean() + (weights @ penalty * weights).sum()
        return misfit, (slope + 2 * weights @ penalty).ravel()

    # Being closer in meaning never counts against a candidate, however odd the catalogue.
    bounds = [(None if name in FREE else 0, None) for name in TERMS for _ in range(2 * count)]
    return _minimise(loss, bounds).reshape(len(TERMS), -1)


def _fit_presence(found: Sequence[Trial], scores: Callable, unfit: dict[int, float]) -> np.ndarray:
    terms = np.array([presence_terms(trial.evidence, scores(trial.evidence)) for trial in found])
    present = np.array([trial.right is not None for trial in found])
    weight = np.ones(len(found))
    in_scope = np.array([trial.in_scope for trial in found])
    sizes = np.array([trial.evidence.candidates for trial in found])
    for size in np.unique(sizes):
        inside, outside = (sizes == size) & in_scope, (sizes == size) & ~in_scope
        if outside.any():
            share = np.interp(np.log(size), np.log([*unfit]), [*unfit.values()])
            weight[outside] = share / (1 - share) * inside.sum() / outside.sum()
    weight /= weight.sum()

    def loss(weights):
        odds = terms @ weights
        misfit = weight @ np.logaddexp(0, np.where(present, -odds, odds))
        return misfit + 2e-5 * weights @ weights, (weight * (expit(odds) - present)) @ terms + 4e-5 * weights

    bounds = [(0, 0 if name == "length" else None) for name in scoring.PRESENCE_SIGNALS] * 2
    return _minimise(loss, bounds + [(None, None)] * (terms.shape[1] - len(bounds)))


def _fit_second(found: Sequence[Trial], scores: Callable) -> np.ndarray:
    each = [second(trial.evidence, scores(trial.evidence)) for trial in found]
    terms = Second(*(np.stack(field, axis=-1) for field in zip(*each, strict=True)))
    needed = np.stack([np.isin(np.arange(SHORTLIST), trial.needed) for trial in found], axis=-1)

    def misfit(weights):
        needs = terms.needs(weights)
        return -np.log(np.where(needed, needs, 1 - needs)[terms.rivals] + 1e-12).sum() / len(found)

    start = np.r_[np.zeros(len(terms.which) + len(terms.whether)), 1]
    weights = minimize(misfit, start, bounds=[(-10, 10)] * len(start), options={"ftol": 1e-7}).x
    weights[len(terms.which)] -= SECOND_CAUTION
    return weights.round(3)


def _minimise(loss, bounds) -> np.ndarray:
    options = {"maxiter": 2000, "maxcor": 30, "ftol": 1e-12}
    return minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x.round(3)


def write(fits: dict[str, Coefficients]) -> None:
    plain = {
        kind: {
            "choice": dict(zip(TERMS, each.choice.tolist(), strict=True)),
            "presence": each.presence.tolist(),
            "second": each.second.tolist(),
        }
        for kind, each in fits.items()
    }
    # A line for each list, so that a refit can be read as a diff.
    text = re.sub(r"\[[^]]*]", lambda found: json.dumps(json.loads(found[0])), json.dumps(plain, indent=2))
    scoring.COEFFICIENTS.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    write(
        {
            kind: fit([trial for name in FITTED_ON for trial in weighted(name, trials(name, embedder))], kind)
            for kind, embedder in EMBEDDERS.items()
        }
    )
