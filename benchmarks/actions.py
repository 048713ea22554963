"""Fit the weights that tell which action a request asks for, and write them into the package.

    uv run python -m benchmarks.actions

Run `benchmarks.calibrate` afterwards. It uses other requests, so it learns how far to trust these weights.
"""

import json
from collections import Counter

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import lil_array
from scipy.special import log_softmax

from agent_reach.selection import actions
from agent_reach.selection.verbs import ACTIONS
from agent_reach.selection.words import tidy
from benchmarks.sets import HERE
from benchmarks.speed.timing import rows

FEWEST_REQUESTS = 3
PENALTY = 3.5e-4
SMALLEST_SPREAD = 20
"""A cue whose weights differ less is left out."""


def fit(requests: list[dict]) -> dict[str, list[int]]:
    found = [actions.cues(tidy(row["query"], 2000)) for row in requests]
    counts = Counter(cue for each in found for cue in each)
    columns = {cue: n for n, cue in enumerate(sorted(c for c in counts if counts[c] >= FEWEST_REQUESTS))}
    terms = lil_array((len(found), len(columns)))
    for row, each in enumerate(found):
        terms[row, [columns[cue] for cue in each if cue in columns]] = actions.strength(each)
    terms = terms.tocsr()
    right = np.eye(len(ACTIONS))[[ACTIONS.index(row["action"]) for row in requests]]

    def loss(flat):
        logs = log_softmax(terms @ flat.reshape(len(columns), -1), axis=1)
        slope = terms.T @ (np.exp(logs) - right)
        return PENALTY * flat @ flat - (logs * right).sum(), slope.ravel() + 2 * PENALTY * flat

    start = np.zeros(len(columns) * len(ACTIONS))
    weights = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(len(columns), -1)
    return {
        cue: row.round().astype(int).tolist()
        for cue, row in zip(columns, weights, strict=True)
        if np.ptp(row) >= SMALLEST_SPREAD
    }


if __name__ == "__main__":
    weights = fit(rows(HERE / "data" / "actions.jsonl"))
    lines = (f"{json.dumps(cue, ensure_ascii=False)}: {row}" for cue, row in weights.items())
    actions.WEIGHTS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
