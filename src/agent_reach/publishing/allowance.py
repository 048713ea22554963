"""What a published capability may name. Whoever publishes has fewer rights than whoever holds the files."""

from collections.abc import Iterator
from typing import TypeAlias

from yarl import URL

from agent_reach.config.root import Config
from agent_reach.egress import Egress
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import Problem
from agent_reach.model.patterns import matcher
from agent_reach.model.rules import Lookup
from agent_reach.publishing.guards import checks_calls, lost_guards
from agent_reach.resilience.probes import probe_address

_BY_THE_OPERATOR = "Only the operator can do that, in reach.yaml."

_Objections: TypeAlias = Iterator[tuple[str, str]]


class Allowance:
    """Judges capabilities as they would be served, so a refinement cannot lend a credential to any host."""

    def __init__(self, config: Config, own: Catalogue) -> None:
        """`own` is the catalogue with nothing published."""
        self._config = config
        self._own = own.capabilities
        self._handled = own.handlers
        self._executors = matcher(config.publishing.executors)
        # Not the runtime's list, which also has token servers, chat services and what was published before.
        self._hosts = Egress(Config(egress=config.egress))
        self._lent = {
            (name, _origin(address))
            for name, each in config.publishing.credentials.items()
            for address in each
        }
        opened = {origin for _, origin in self._lent} | set(map(_origin, config.publishing.hosts))
        used = [source.base_url for source in config.sources.values()]
        for capability in self._own.values():
            source = config.sources.get(capability.source or "")
            # An imported description can name any host. It counts only where the operator named it too.
            if source is None or _origin(capability.endpoint) == _origin(source.openapi):
                used += (capability.endpoint, capability.health_endpoint)
        for origin in filter(None, opened.union(map(_origin, set(used)))):
            self._hosts.allow(origin)
        # Whole origins, because a backend answers to many spellings of one path.
        guarded = {each.endpoint for each in self._own.values() if checks_calls(each)}
        self._closed = set(map(_origin, guarded)) - opened - {None}
        self._consulted = {lookup.capability for each in self._own.values() for lookup in _lookups(each)}

    def objections(self, capability: Capability) -> list[Problem]:
        own = self._own.get(capability.name)
        like = own or Capability(name=capability.name)
        found = [
            *self._code(capability, like),
            *self._addresses(capability, like),
            *self._side_doors(capability, like),
            *self._lookups(capability, like),
            *(self._guards(capability, own) if own else ()),
        ]
        return [Problem(f"{capability.name} {fault}.", remedy) for fault, remedy in found]

    def _code(self, new: Capability, own: Capability) -> _Objections:
        if new.executor and new.executor != own.executor and not self._executors(new.executor):
            yield f"names the code {new.executor}", "The operator can list it in `publishing.executors`."
        if (
            new.executor
            and new.isolation == "none"
            and (own.executor, own.isolation) != (new.executor, "none")
        ):
            yield "asks to run without isolation", _BY_THE_OPERATOR
        if (new.source or new.operation) and (new.source, new.operation) != (own.source, own.operation):
            yield "names a `source` or an `operation` that is not its own", "Remove them."
        if not (
            new.endpoint or new.executor or new.source or new.name in self._handled or new.name in self._own
        ):
            yield "has nothing to carry it out", "Give it an `endpoint`."

    def _addresses(self, new: Capability, own: Capability) -> _Objections:
        probe = _probe(new, self._config)
        moved = new.endpoint != own.endpoint
        for field, address, changed in (
            ("endpoint", new.endpoint, moved),
            ("health_endpoint", probe, probe != _probe(own, self._config)),
        ):
            if address is None or not changed:
                continue
            if "${" in address or _origin(address) is None:
                remedy = "Write it whole, from http:// or https:// on, with no variable, user or password."
                yield f"has an `{field}` that cannot be published", remedy
            elif not self._hosts.permits(address):
                yield f"names the host {_origin(address)}", "The operator can list it in `egress`."
        if _sets_host(new) and (moved or new.request != own.request):
            yield "sets the Host header", "Remove it."

    def _side_doors(self, new: Capability, own: Capability) -> _Objections:
        """Roles and guards go by name, so the same request under another name would meet none of them."""
        origin = _origin(new.endpoint)
        elsewhere = (new.endpoint, new.method, new.request) != (own.endpoint, own.method, own.request)
        if (
            new.auth
            and (elsewhere or new.auth != own.auth)
            and (not origin or (new.auth, origin) not in self._lent)
        ):
            remedy = "The operator can list the address in `publishing.credentials`."
            yield f"would make a new use of the credential {new.auth}", remedy
        elif elsewhere and origin in self._closed:
            remedy = "The operator can list it in `publishing.hosts`."
            yield f"could get round the checks that the operator has on calls to {origin}", remedy

    def _guards(self, new: Capability, own: Capability) -> _Objections:
        for field in lost_guards(new, own, consulted=own.name in self._consulted):
            yield (
                f"would lose the `{field}` that the operator gave it",
                "Publish it with that field as it is.",
            )

    def _lookups(self, new: Capability, own: Capability) -> _Objections:
        """A lookup runs with no role, rule or approval."""
        for lookup in _lookups(new):
            target = self._own.get(lookup.capability)
            # A guard only weighs the answer. Any other lookup hands it to the caller.
            shown = lookup in _lookups(new, guards=False)
            if target is None or lookup in _lookups(own, guards=not shown):
                continue
            if target.is_write or target.confirmation or (shown and (target.rules or target.ownership)):
                yield f"would run {target.name} without its checks", "Name a read that has none."


def _origin(address: str | None) -> str | None:
    try:
        url = URL(address or "")
        usable = url.scheme in ("http", "https") and url.raw_host and "@" not in url.raw_authority
        return f"{url.scheme}://{url.host_subcomponent}:{url.port}" if usable else None
    except ValueError:
        return None


def _probe(capability: Capability, config: Config) -> str | None:
    try:
        return probe_address(capability, config)
    except ValueError:
        return capability.health_endpoint


def _sets_host(capability: Capability) -> bool:
    names = [capability.idempotency_header or ""]
    if request := capability.request:
        names += request.headers
        names += (each.name or name for name, each in request.arguments.items() if each.location == "header")
    return any(name.strip().lower() == "host" for name in names)


def _lookups(capability: Capability, *, guards: bool = True) -> list[Lookup]:
    job = capability.job
    named: list[object] = [capability.reconcile, job and job.status, job and job.cancel]
    if guards:
        named += (*capability.ownership, *(rule.lookup for rule in capability.rules))
    return [each for each in named if isinstance(each, Lookup)]
