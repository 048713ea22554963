import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_reach import ReachError
from agent_reach.routing.evaluator import evaluate


def decide(*candidates, **settings):
    verdict = evaluate({"candidates": list(candidates), **settings})
    return verdict["action"], verdict["reason"], verdict["capability"]


def path(name, match, **more):
    return {"capability": name, "match": match, **more}


def test_the_score_is_the_product_of_its_parts():
    [scored] = evaluate({"candidates": [path("a", 0.9, required=["x", "y"], known=["x"], health=0.8)]})[
        "candidates"
    ]
    assert (scored["context"], scored["score"], scored["missing"]) == (0.5, 0.36, ["y"])


@pytest.mark.parametrize(
    ("candidates", "expected"),
    [
        ([], ("fallback", "no_match", None)),
        ([path("a", 0.1)], ("fallback", "no_match", "a")),
        ([path("a", 0.6)], ("clarify", "unsure", "a")),
        ([path("a", 0.7)], ("execute", "ready", "a")),
        ([path("a", 0.9, write=True)], ("confirm", "ready", "a")),
        ([path("a", 0.45), path("b", 0.4)], ("clarify", "ambiguous", "a")),
        ([path("a", 0.9), path("b", 0.86)], ("clarify", "ambiguous", "a")),
        ([path("a", 1, required=list("wxyz"), known=list("wxy"))], ("clarify", "missing_context", "a")),
        ([path("a", 0.95, required=["x"]), path("b", 0.8)], ("clarify", "missing_context", "a")),
        ([path("a", 0.95, health=0), path("b", 0.8)], ("fallback", "unhealthy", "a")),
    ],
)
def test_what_follows_from_the_scores(candidates, expected):
    assert decide(*candidates) == expected


@pytest.mark.parametrize(("health", "chosen"), [(0.95, "proven"), (0.94, "fresh")])
def test_past_success_breaks_a_tie_between_paths_of_one_intent(health, chosen):
    fresh = path("fresh", 1, intent="i", success_rate=0.8)
    assert decide(fresh, path("proven", 1, intent="i", health=health, success_rate=0.99))[2] == chosen


def test_a_bad_request_names_the_place():
    with pytest.raises(ReachError, match=r"candidates\[0\].match"):
        evaluate({"candidates": [path("a", 1.5)]})


shares = st.floats(0, 1)
names = st.lists(st.sampled_from("xy"), unique=True)
paths = st.fixed_dictionaries({"required": names, "known": names, "health": shares, "success_rate": shares})


@given(st.lists(st.tuples(shares, st.lists(paths, min_size=1, max_size=3)), min_size=1, max_size=4), shares)
def test_only_the_most_relevant_intent_runs_and_never_below_the_threshold(intents, threshold):
    candidates = [
        each | path(f"{number}.{index}", match, intent=str(number))
        for number, (match, listed) in enumerate(intents)
        for index, each in enumerate(listed)
    ]
    request = {"candidates": candidates, "threshold": threshold}
    verdict = evaluate(request)
    assert verdict == json.loads(json.dumps(evaluate(json.loads(json.dumps(request)))))
    best = verdict["candidates"][0]
    assert best["match"] == max(match for match, _ in intents)
    assert verdict["action"] != "execute" or (best["score"] >= threshold and not best["missing"])
