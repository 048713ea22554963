"""Examples that a tenant has learned from use. They steer ranking and are never shown to a model."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from agent_reach.clock import Clock
from agent_reach.config.routing import Routing
from agent_reach.model.errors import StateUnavailable
from agent_reach.model.ids import new_id
from agent_reach.model.json import digest
from agent_reach.selection.selector import Selector
from agent_reach.stores.values import Values

REGRESSION_CASE = "regression_case"
"""The kind under which a tenant's cases are stored. They too may be in a user's words."""
_EXAMPLE, _VERSION = "example", "examples_version"
_FRESH_S = 1.0
_LONGEST = 500


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    tenant: str
    capability: str
    text: str
    user: str | None
    """Whose words they are. None for a draft, or one that a reviewer wrote."""
    at: float
    reviewed: bool


class LearnedExamples:
    def __init__(self, values: Values, selector: Selector, settings: Routing, clock: Clock) -> None:
        self._values = values
        self._selector = selector
        self._settings = settings
        self._clock = clock
        self._taught: dict[str, tuple[float, str | None]] = {}

    async def add(
        self, tenant: str, capability: str, text: str, *, user: str | None = None, reviewed: bool = False
    ) -> Example:
        text = " ".join(text.split())[:_LONGEST]
        example_id = digest([capability, text.casefold(), user])[:16]
        example = Example(example_id, tenant, capability, text, user, self._clock.now(), reviewed)
        await (self._values.put if reviewed else self._values.put_new)(
            _EXAMPLE, _key(example), asdict(example)
        )
        await self._remove(tenant, self._excess(await self.all(tenant, capability)))
        return example

    async def all(self, tenant: str, capability: str | None = None) -> list[Example]:
        """Oldest first."""
        stored = await self._values.items(_EXAMPLE, _prefix(tenant, capability))
        return sorted((Example(**fields) for fields in stored.values()), key=lambda example: example.at)

    async def accept(self, tenant: str, ids: set[str]) -> int:
        chosen = [replace(each, reviewed=True) for each in await self.all(tenant) if each.id in ids]
        for example in chosen:
            await self._values.put(_EXAMPLE, _key(example), asdict(example))
        await self._remove(tenant, [])
        return len(chosen)

    async def erase(self, tenant: str, *, ids: set[str] | None = None, user: str | None = None) -> int:
        """With `user`, the regression cases in their words go too."""
        chosen = [
            each for each in await self.all(tenant) if each.id in (ids or ()) or (user and each.user == user)
        ]
        await self._remove(tenant, chosen)
        for key, case in (await self._values.items(REGRESSION_CASE, digest(tenant))).items():
            if user and case["user"] == user:
                await self._values.delete(REGRESSION_CASE, key)
        return len(chosen)

    async def refresh(self, tenant: str) -> None:
        """Bring the ranking up to date with what any process has learned. An outage leaves it as it is."""
        now = self._clock.monotonic()
        checked_at, taught = self._taught.get(tenant, (float("-inf"), None))
        if now - checked_at < _FRESH_S:
            return
        with suppress(StateUnavailable):
            version = await self._values.get(_VERSION, tenant)
            if version != taught:
                self._selector.teach(tenant, self.in_use(await self.all(tenant)))
            taught = version
        self._taught[tenant] = (now, taught)

    def in_use(self, examples: list[Example]) -> dict[str, list[str]]:
        """Reviewed ones, and users' own where enough users agree and none outweighs the rest together."""
        texts: defaultdict[str, list[str]] = defaultdict(list)
        by_user: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for example in examples:
            if example.reviewed:
                texts[example.capability].append(example.text)
            elif example.user is not None:
                by_user[example.capability][example.user].append(example.text)
        for capability, users in by_user.items():
            if len(users) >= self._settings.learn_from_users:
                total = sum(map(len, users.values()))
                for own in users.values():
                    texts[capability] += own[-(total - len(own)) :]
        return {capability: list(dict.fromkeys(each)) for capability, each in texts.items()}

    def _excess(self, examples: list[Example]) -> list[Example]:
        """Past the limit, whoever has given the most loses their oldest, so nobody can crowd out the rest."""
        unreviewed, excess = [each for each in examples if not each.reviewed], []
        while len(unreviewed) > self._settings.learned_limit:
            busiest = Counter(each.user for each in unreviewed).most_common(1)[0][0]
            excess.append(next(each for each in unreviewed if each.user == busiest))
            unreviewed.remove(excess[-1])
        return excess

    async def _remove(self, tenant: str, examples: list[Example]) -> None:
        """Also tells every process that this tenant's examples have changed."""
        for example in examples:
            await self._values.delete(_EXAMPLE, _key(example))
        await self._values.put(_VERSION, tenant, new_id())
        self._taught[tenant] = (float("-inf"), "changed")


def _prefix(tenant: str, capability: str | None) -> str:
    return digest(tenant) + ("" if capability is None else digest(capability))


def _key(example: Example) -> str:
    return _prefix(example.tenant, example.capability) + example.id
