"""A model that `bert.py` converted, run in this process."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agent_reach.selection.arrays import Array, unit
from agent_reach.selection.embedders.local import LocalEmbedder, loading
from agent_reach.selection.embedders.runners import GRAPH, Runners
from agent_reach.selection.embedders.tokenising import load_tokenizer
from agent_reach.selection.embedders.word_table import WordTable

PLACES = "places.npz"


class BuiltEmbedder(LocalEmbedder):
    def __init__(self, folder: Path, tokenizer: Path, *, key: str, views: Sequence[str]) -> None:
        self.key = key
        self._views = views
        with loading(folder / GRAPH, tokenizer), np.load(folder / PLACES) as by_place:
            self._places, *self._biases = by_place.values()
            self._words = WordTable(folder, width=self._places.shape[1])
            self._token_ids = load_tokenizer(tokenizer)
            self._runners = Runners(folder)

    def embed(self, texts: Sequence[str]) -> Array:
        vectors = super().embed(texts)
        self._runners.shrink()
        return vectors

    def embed_request(self, text: str) -> tuple[Array, Array | None]:
        ids = self._token_ids(text)
        used = slice(len(ids))
        words = self._words.vectors(ids) + self._places[used]
        tokens, means = self._runners.run(words, *(bias[:, used, used] for bias in self._biases))
        views = {"topic": means[-1], "wording": unit(means).sum(axis=0), "first": tokens[0]}
        wanted = unit(np.stack([views[view] for view in self._views]))
        return wanted, tokens if "topic" in self._views else None
