"""Turns a catalogue into an index, doing again only what changed."""

import threading
from collections.abc import Mapping, Sequence

from agent_reach.config.root import Config
from agent_reach.heap import return_free_pages
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import ReachError
from agent_reach.selection.considerate import considerately
from agent_reach.selection.entries import Entry, make_entries
from agent_reach.selection.index import Index
from agent_reach.selection.profiles import Profiler
from agent_reach.selection.spaces import Space, open_spaces
from agent_reach.selection.words import Vocabulary

_CANDIDATES_AT_ONCE = 64


class Indexer:
    """Builds indexes, on one thread."""

    def __init__(self, config: Config, stopping: threading.Event) -> None:
        self.spaces: tuple[Space, ...] = open_spaces(config)
        self._stopping = stopping
        self.vocabulary = Vocabulary()
        self._profiler = Profiler()

    @considerately()
    def build(
        self,
        catalogue: Catalogue,
        learned: Mapping[str, Sequence[str]],
        earlier: Sequence[Index],
        *,
        by_intent: bool,
    ) -> Index:
        """Whatever an `earlier` index holds for an unchanged candidate is used again."""
        wanted = self._profiler.profiles(catalogue, learned, by_intent=by_intent)
        known = [{entry.profile.name: entry for entry in index.entries} for index in earlier]
        entries: dict[str, Entry] = {}
        changed = wanted
        for each in known:
            entries |= {
                p.name: e for p in changed if (e := each.get(p.name)) and (e.profile is p or e.profile == p)
            }
            changed = [profile for profile in changed if profile.name not in entries]
        for at in range(0, len(changed), _CANDIDATES_AT_ONCE):
            if self._stopping.is_set():
                raise ReachError("The Reach was closed while it was indexing its capabilities.")
            batch = changed[at : at + _CANDIDATES_AT_ONCE]
            replaced = [each[profile.name] for profile in batch for each in known if profile.name in each]
            made = make_entries(batch, replaced, self.spaces, self.vocabulary)
            entries |= {entry.profile.name: entry for entry in made}
        if len(changed) >= _CANDIDATES_AT_ONCE or not earlier:
            return_free_pages()  # The threads that loaded and ran the models have freed 30 MB or more.
        return Index([entries[profile.name] for profile in wanted], self.spaces, self.vocabulary, earlier)

    def close(self) -> None:
        for space in self.spaces:
            space.close()
