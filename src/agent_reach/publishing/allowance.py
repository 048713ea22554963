"""What a published capability may name. Whoever publishes has fewer rights than whoever holds the files."""

from collections.abc import Iterator
from typing import TypeAlias, get_args

from yarl import URL

from agent_reach.config.root import Config
from agent_reach.egress import Egress
from agent_reach.model.capability import Capability, RiskLevel
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.errors import Problem
from agent_reach.model.patterns import matcher
from agent_reach.model.rules import Lookup
from agent_reach.resilience.probes import probe_address

_RISKS = get_args(RiskLevel)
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
        uses = {(source.auth, source.base_url) for source in config.sources.values()}
        uses |= {(name, origin) for name, each in config.publishing.credentials.items() for origin in each}
        for capability in self._own.values():
            source = config.sources.get(capability.source or "")
            # An imported description can name any host. It counts only where the operator named it too.
            if source is None or _origin(capability.endpoint) == _origin(source.openapi):
                uses |= {(capability.auth, capability.endpoint), (None, capability.health_endpoint)}
        self._credentials = {(name, _origin(address)) for name, address in uses}
        for origin in {origin for _, origin in self._credentials if origin}:
            self._hosts.allow(origin)

    def objections(self, capability: Capability) -> list[Problem]:
        own = self._own.get(capability.name)
        like = own or Capability(name=capability.name)
        found = [
            *self._code(capability, like),
            *self._addresses(capability, like),
            *self._lookups(capability, like),
            *(_lost_guards(capability, own) if own else ()),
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
        origin, probe = _origin(new.endpoint), _probe(new, self._config)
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
        lent = origin is not None and (new.auth, origin) in self._credentials
        if new.auth and (moved or new.auth != own.auth) and not lent:
            remedy = "The operator can list the address in `publishing.credentials`."
            yield f"would send the credential {new.auth} where the operator does not", remedy
        if _sets_host(new) and (moved or new.request != own.request):
            yield "sets the Host header", "Remove it."

    def _lookups(self, new: Capability, own: Capability) -> _Objections:
        """A lookup runs with no role, rule or approval."""
        for lookup in _lookups(new):
            target = self._own.get(lookup.capability)
            if target and lookup not in _lookups(own) and (target.is_write or target.confirmation):
                yield f"would run {target.name} without its checks", "Name a read that needs no approval."


def _lost_guards(new: Capability, own: Capability) -> _Objections:
    kept = {
        "bind": own.bind.items() <= new.bind.items(),
        "rules": all(rule in new.rules for rule in own.rules),
        "ownership": all(proof in new.ownership for proof in own.ownership),
        "requires_confirmation": own.confirmation in (None, new.confirmation),
        "risk_level": _RISKS.index(new.risk_level) >= _RISKS.index(own.risk_level),
        "access_level": new.is_write or not own.is_write,
    }
    for field, holds in kept.items():
        if not holds:
            yield (
                f"would lose the `{field}` that the operator gave it",
                "Publish it with that field as it is.",
            )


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


def _lookups(capability: Capability) -> list[Lookup]:
    job = capability.job
    named = (*capability.ownership, capability.reconcile, *(rule.lookup for rule in capability.rules))
    return [each for each in (*named, job and job.status, job and job.cancel) if isinstance(each, Lookup)]
