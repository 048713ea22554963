"""Creating, changing, disabling and rolling back capabilities and routes, for every process on one state."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from agent_reach.background import Background
from agent_reach.clock import Clock
from agent_reach.model.errors import ConfigError, Problem
from agent_reach.model.json import JsonObject
from agent_reach.publishing.editions import OFF, changes_between, dead_ends, entries_in, lay_over
from agent_reach.publishing.serving import Serving
from agent_reach.publishing.watching import Watch
from agent_reach.registry.references import nearest
from agent_reach.registry.registry import Registry
from agent_reach.stores.published import Change, Edition, Entries, Key, PublishedStore, Revision
from agent_reach.stores.traces import storable

_LOOK_S = 0.25

_Edits = Mapping[Key, JsonObject | None]
"""None removes an entry."""


class Conflict(ConfigError):
    """Someone else has published since the revision that the author had seen."""


class Publisher:
    """A change is served here when its method returns, and everywhere within a second.

    One that is refused raises `ConfigError`. One that changes nothing gives the latest revision's number and
    no `changes`, and is not stored.
    """

    def __init__(self, serving: Serving, store: PublishedStore, background: Background, clock: Clock) -> None:
        self.listeners = serving.listeners
        """Each is given the new catalogue, whatever changed it."""
        self._serving = serving
        self._store = store
        self._background = background
        self._clock = clock
        self._one_at_a_time = asyncio.Lock()

    @property
    def number(self) -> int:
        """Of the revision being served. It is 0 until something is published."""
        return self._serving.edition.number

    @property
    def published(self) -> list[JsonObject]:
        return [value for (kind, _), value in self._serving.edition.entries.items() if kind != "switch"]

    @property
    def problems(self) -> list[Problem]:
        """What is published or written in the files, and is not in force here."""
        return self._serving.left_out + self._serving.unloaded

    async def publish(
        self, manifests: object, *, author: str, note: str = "", expect: int | None = None
    ) -> Revision:
        """Each replaces any of its name. With `expect`, that must still be the latest revision."""
        edits = await asyncio.to_thread(entries_in, manifests)
        return await self._revise("publish", _always(edits), author, note, expect)

    async def check(self, manifests: object) -> list[Change]:
        """What `publish` would change."""
        edits = await asyncio.to_thread(entries_in, manifests)
        return list((await self._checked(await self._latest(), edits))[1])

    async def disable(self, name: str, *, author: str, note: str = "") -> Revision:
        """Turn a capability or route off, wherever it is defined. Publishing it again leaves it off."""
        if ("switch", name) not in (await self._latest()).entries:
            self._require(name)
        return await self._revise("disable", _always({("switch", name): OFF}), author, note)

    async def enable(self, name: str, *, author: str, note: str = "") -> Revision:
        if ("switch", name) not in (await self._latest()).entries:
            self._require(name)
            capability = self._serving.registry.catalogue.capabilities.get(name)
            if capability and not capability.enabled:
                raise _refusal(f"The definition of {name} says `enabled: false`.", "Change it there.")
        return await self._revise("enable", _always({("switch", name): None}), author, note)

    async def withdraw(self, name: str, *, author: str, note: str = "") -> Revision:
        """Remove a published capability or route. One of the operator's that it had replaced comes back."""
        keys = [key for key in (await self._latest()).entries if key[0] != "switch"]
        if not (named := [key for key in keys if key[1] == name]):
            raise _refusal(f"Nothing is published as {name}.", nearest(name, (key[1] for key in keys)))
        return await self._revise("withdraw", _always(dict.fromkeys(named)), author, note)

    async def roll_back(self, to: int | None = None, *, author: str, note: str = "") -> Revision:
        """A new revision in which all is as it was at `to`, by default the one before the latest."""
        latest = (await self._latest()).number
        target = latest - 1 if to is None else to
        if not 0 <= target <= latest:
            raise _refusal("There is no such revision to go back to.", f"The latest is {latest}.")

        async def undoing(base: Edition) -> _Edits:
            since = await self._store.revisions(after=target, before=base.number + 1)
            return {(each.kind, each.name): each.before for revision in since for each in revision.changes}

        return await self._revise(
            f"roll back to {target}", undoing, author, note, latest if to is None else None
        )

    async def revisions(self, *, limit: int = 50, before: int | None = None) -> list[Revision]:
        """Newest first."""
        return await self._store.revisions(before=before, limit=min(max(limit, 0), 1000))

    async def revision(self, number: int) -> Revision | None:
        return next(iter(await self._store.revisions(after=number - 1, before=number + 1)), None)

    def watch(self) -> None:
        """Load `reach.yaml` and its manifests again whenever they change, until the `Reach` is closed."""
        registry = self._serving.registry
        # One that was configured in Python has no file besides its manifests, and cannot be read again.
        if len(registry.files()) > len(registry.config.manifests):
            watch = Watch(registry, self._serving.reload, self._clock)
            self._background.every(_LOOK_S, watch.tick)
            self._background.every(_LOOK_S, watch.listen)

    async def _revise(
        self,
        action: str,
        edits_to: Callable[[Edition], Awaitable[_Edits]],
        author: str,
        note: str,
        expect: int | None = None,
    ) -> Revision:
        async with self._one_at_a_time:
            while True:
                base = await self._latest()
                if expect not in (None, base.number):
                    fault = f"The latest revision is {base.number}, not {expect}."
                    raise Conflict([Problem(fault, "Look at what has changed, and try again.")])
                entries, changes = await self._checked(base, await edits_to(base))
                number = base.number + bool(changes)
                revision = Revision(
                    number, self._clock.now(), storable(author), action, storable(note), changes
                )
                if not changes:
                    return revision
                if await self._store.add(revision):
                    await self._serving.serve(Edition(number, entries), instead_of=base)
                    return revision

    async def _checked(self, base: Edition, edits: _Edits) -> tuple[Entries, tuple[Change, ...]]:
        def check(fork: Registry) -> tuple[Entries, tuple[Change, ...]]:
            entries = {key: value for key, value in {**base.entries, **edits}.items() if value is not None}
            # Turning something off or taking it away always works, whatever state the rest is in.
            if any(kind != "switch" and value for (kind, _), value in edits.items()):
                before = fork.catalogue
                refused = lay_over(fork, entries)
                problems = [problem for key in edits for problem in refused.get(key, ())]
                if problems := problems or list(
                    dead_ends(fork, (key for key in edits if key in entries), before)
                ):
                    raise ConfigError(problems)
            return entries, changes_between(base.entries, entries)

        return await asyncio.to_thread(check, self._serving.registry.fork())

    async def _latest(self) -> Edition:
        await self._serving.catch_up()
        return self._serving.edition

    def _require(self, name: str) -> None:
        catalogue = self._serving.registry.catalogue
        if name not in (names := catalogue.capabilities.keys() | catalogue.routes.keys()):
            raise _refusal(f"There is no capability or route named {name}.", nearest(name, names))


def _always(edits: _Edits) -> Callable[[Edition], Awaitable[_Edits]]:
    async def same(_: Edition) -> _Edits:
        return edits

    return same


def _refusal(fault: str, remedy: str) -> ConfigError:
    return ConfigError([Problem(fault, remedy)])
