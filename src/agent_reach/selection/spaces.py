"""The vector spaces that texts are compared in, one for each embedding model."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import platformdirs

from agent_reach.config.embedder import LEXICAL
from agent_reach.config.root import Config
from agent_reach.model.errors import ReachError
from agent_reach.selection import background
from agent_reach.selection.arrays import TINY, Array, unit
from agent_reach.selection.embedders.base import Embedder
from agent_reach.selection.embedders.cache import VectorCache
from agent_reach.selection.words import is_chinese, is_english

TOPIC, WORDING = 0, -1
"""The views of a text's vector."""


class Space:
    """Its vectors have what all requests share taken out, so unrelated texts score near 0 with any model."""

    def __init__(self, embedder: Embedder, cache_folder: Path, *, english_only: bool = False) -> None:
        self.embedder = embedder
        self.english_only = english_only
        self._cache = VectorCache(cache_folder, embedder.key)
        english = self._raw(background.ENGLISH, keep=True).mean(axis=0)
        chinese = english if english_only else self._raw(background.CHINESE, keep=True).mean(axis=0)
        self._common = np.stack([english, chinese])
        if len(english) > 1:
            # The default models' last layer is trained to be compared as it is, and centring it costs recall.
            self._common[:, TOPIC] = 0
        self.blank: Array = np.zeros(english.shape, dtype=np.int8)
        """The vector of a text that the model cannot read."""

    def reads(self, text: str) -> bool:
        return bool(text) and (not self.english_only or is_english(text))

    def request(self, text: str) -> Array | None:
        return unit(self._centred(self.embedder.embed([text]), [text])[0]) if self.reads(text) else None

    def vectors(self, texts: Iterable[str], *, keep: bool) -> dict[str, Array]:
        """Each text that the model can read, as int8 of no set length. With `keep`, they go to disk too."""
        readable = [text for text in texts if self.reads(text)]
        if not readable:
            return {}
        centred = self._centred(self._raw(readable, keep=keep), readable)
        scaled = centred * (127 / np.maximum(np.abs(centred).max(axis=-1, keepdims=True), TINY))
        return dict(zip(readable, np.rint(scaled).astype(np.int8), strict=True))

    def _centred(self, vectors: Array, texts: Sequence[str]) -> Array:
        centred: Array = vectors - self._common[[int(is_chinese(text)) for text in texts]]
        return centred

    def _raw(self, texts: Sequence[str], *, keep: bool) -> Array:
        found = self._cache.read(texts)
        if missing := [text for text in texts if text not in found]:
            # Rounded before use, so that a run from the cache ranks as the first run did.
            fresh = dict(zip(missing, self.embedder.embed(missing).astype(np.float16), strict=True))
            if keep:
                self._cache.write(fresh)
            found |= fresh
        return np.array([found[text] for text in texts]).astype(np.float32)


def open_spaces(config: Config) -> tuple[Space, ...]:
    """None for `lexical`. Otherwise the first reads every language, and a second may read English better."""
    chosen = config.embedder
    if chosen.name == LEXICAL:
        return ()
    usual = os.environ.get("REACH_CACHE_DIR") or platformdirs.user_cache_dir("agent-reach")
    folder = config.path(chosen.cache) if chosen.cache else Path(usual)
    if chosen.name and chosen.base_url:
        from agent_reach.selection.embedders.remote import RemoteEmbedder

        remote = RemoteEmbedder(base_url=chosen.base_url, model=chosen.name, api_key=chosen.api_key)
        try:
            return (Space(remote, folder),)
        except ReachError:
            remote.close()
            raise

    from agent_reach.selection.embedders import hub

    if chosen.name:
        return (Space(hub.published(chosen, chosen.name, config.path(chosen.name)), folder),)
    try:
        multilingual, english = hub.built(hub.MULTILINGUAL, folder), hub.built(hub.ENGLISH, folder)
    except OSError as error:
        raise ReachError(
            f"The embedding models cannot be kept in {folder} ({error.strerror}). "
            "Set REACH_CACHE_DIR or `embedder.cache` to a folder that can be written."
        ) from error
    return Space(multilingual, folder), Space(english, folder, english_only=True)
