"""The vector spaces that texts are compared in, one for each embedding model."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
import platformdirs

from agent_reach.config.embedder import LEXICAL
from agent_reach.config.root import Config
from agent_reach.selection import background, passers_by, readers
from agent_reach.selection.arrays import TINY, Array, unit
from agent_reach.selection.embedders.base import Embedder
from agent_reach.selection.embedders.cache import VectorCache
from agent_reach.selection.readers import Reader
from agent_reach.selection.words import is_chinese

TOPIC, WORDING = 0, -1
"""The views of a text's vector."""


class Asked(NamedTuple):
    """A request in one space."""

    views: Array
    stretches: Array
    """The topic of each clause, or of each token in its context, or failing both the request's own."""


class Space:
    """Its vectors have what all requests share taken out, so unrelated texts score near 0 with any model.

    The model is loaded for the first text that it reads, so a language that a catalogue lacks costs nothing.
    """

    def __init__(self, load: Callable[[], Embedder], cache_folder: Path, reader: Reader) -> None:
        self.reader = reader
        self._load = load
        self._cache_folder = cache_folder

    @cached_property
    def embedder(self) -> Embedder:
        return self._load()

    @property
    def loaded(self) -> bool:
        return "embedder" in vars(self)

    def close(self) -> None:
        if self.loaded:
            self.embedder.close()

    def request(self, text: str) -> Asked:
        views, tokens = self.embedder.embed_request(self.reader.trim(text))
        views = unit(self._centred(views[None], [text]))[0]
        if clauses := self.reader.clauses(text):
            read = np.array([self.embedder.embed_request(clause)[0] for clause in clauses])
            return Asked(views, unit(self._centred(read, clauses)[:, TOPIC]))
        return Asked(views, views[TOPIC, None] if tokens is None else unit(tokens))

    def vectors(self, texts: Iterable[str], *, keep: bool) -> dict[str, Array]:
        """Each text that the model can read, as int8 of no set length. With `keep`, they go to disk too."""
        readable = [text for text in texts if text and self.reader.reads(text)]
        if not readable:
            return {}
        centred = self._centred(self._raw(readable, keep=keep), readable)
        scaled = centred * (127 / np.maximum(np.abs(centred).max(axis=-1, keepdims=True), TINY))
        return dict(zip(readable, np.rint(scaled).astype(np.int8), strict=True))

    @cached_property
    def passing(self) -> Array:
        """The mean views of English passers-by, and of Chinese ones."""
        return self._by_language(
            passers_by, lambda texts: unit(self._centred(self._raw(texts, keep=True), texts))
        )

    @cached_property
    def _cache(self) -> VectorCache:
        return VectorCache(self._cache_folder, self.embedder.key)

    @cached_property
    def _common(self) -> Array:
        """What English requests share, and what Chinese ones do."""
        common = self._by_language(background, partial(self._raw, keep=True))
        if common.shape[1] > 1:
            # The default models' last layer is trained to be compared as it is, and centring it costs recall.
            common[:, TOPIC] = 0
        return common

    def _by_language(self, sample: ModuleType, vectors: Callable[[Sequence[str]], Array]) -> Array:
        """A model of one language has that one's mean twice."""
        read = [texts for texts in (sample.ENGLISH, sample.CHINESE) if self.reader.reads(texts[0])]
        return np.stack([vectors(texts).mean(axis=0) for texts in (read[0], read[-1])])

    def _centred(self, vectors: Array, texts: Sequence[str]) -> Array:
        centred: Array = vectors - self._common[[int(is_chinese(text)) for text in texts]]
        return centred

    def _raw(self, texts: Sequence[str], *, keep: bool) -> Array:
        texts = [self.reader.trim(text) for text in texts]
        found = self._cache.read(texts)
        if missing := [text for text in dict.fromkeys(texts) if text not in found]:
            # Rounded before use, so that a run from the cache ranks as the first run did.
            fresh = dict(zip(missing, self.embedder.embed(missing).astype(np.float16), strict=True))
            if keep:
                self._cache.write(fresh)
            found |= fresh
        return np.array([found[text] for text in texts]).astype(np.float32)


def open_spaces(config: Config) -> tuple[Space, ...]:
    """None for `lexical`. Otherwise the first reads every language, and each other does one thing better."""
    chosen, name = config.embedder, config.embedder.name
    if name == LEXICAL:
        return ()
    usual = os.environ.get("REACH_CACHE_DIR") or platformdirs.user_cache_dir("agent-reach")
    folder = config.path(chosen.cache) if chosen.cache else Path(usual)
    if name and (url := chosen.base_url):
        from agent_reach.selection.embedders.remote import RemoteEmbedder

        remote = partial(RemoteEmbedder, base_url=url, model=name, api_key=chosen.api_key)
        return (Space(remote, folder, readers.ALONE),)

    from agent_reach.selection.embedders import hub

    if name:
        return (Space(lambda: hub.published(chosen, name, config.path(name)), folder, readers.ALONE),)
    return (
        Space(lambda: hub.built(hub.MULTILINGUAL, folder), folder, readers.MULTILINGUAL),
        Space(lambda: hub.built(hub.SEARCH, folder), folder, readers.SEARCH),
        Space(lambda: hub.built(hub.ENGLISH, folder), folder, readers.ENGLISH),
        Space(lambda: hub.built(hub.CHINESE, folder), folder, readers.CHINESE),
    )
