"""Puts the parts together, starts them and stops them. It holds no logic of its own."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from agent_reach.arguments.stage import ArgumentsStage
from agent_reach.background import Background
from agent_reach.call import Call
from agent_reach.clock import Clock
from agent_reach.config.root import Config
from agent_reach.config.sources import SourceConfig
from agent_reach.credentials.keyring import Keyring
from agent_reach.egress import Egress
from agent_reach.executors.choice import Executors
from agent_reach.executors.http.pool import HttpPool
from agent_reach.executors.nested_session import NestedSession
from agent_reach.inbox import Inbox
from agent_reach.jobs.stage import Jobs
from agent_reach.model.capability import FIND_TOOLS, READ_RESULT
from agent_reach.model.catalogue import Catalogue, Handler
from agent_reach.model.errors import Problem
from agent_reach.model.json import JsonObject
from agent_reach.notices.outbox import Outbox
from agent_reach.pipeline import Pipeline, Stages
from agent_reach.policy.approvals import ApprovalStage
from agent_reach.policy.authorise import Authorise
from agent_reach.policy.decisions import Decisions
from agent_reach.policy.quotas import QuotaStage
from agent_reach.policy.roles import Roles
from agent_reach.policy.rules import RuleStage
from agent_reach.publishing.publisher import Publisher
from agent_reach.publishing.serving import Serving
from agent_reach.records.history import History
from agent_reach.records.recorder import Recorder
from agent_reach.records.setup import install
from agent_reach.registry.registry import Registry
from agent_reach.resilience.attempts import Attempts
from agent_reach.resilience.cache import Cache
from agent_reach.resilience.deadline import Deadline
from agent_reach.resilience.fallbacks import Fallbacks
from agent_reach.resilience.handoffs import Handoffs
from agent_reach.resilience.health import Health
from agent_reach.resilience.last_good import LastGood
from agent_reach.resilience.ledger import Ledger
from agent_reach.resilience.probes import Probes
from agent_reach.resilience.recall import Recall
from agent_reach.resilience.retries import Retries
from agent_reach.resilience.settlement import Settlement
from agent_reach.results.handles import READ_RESULT_TOOL
from agent_reach.results.shaper import Shaper
from agent_reach.routing.context import Providers
from agent_reach.routing.dialogue import Dialogue
from agent_reach.routing.learning import Learning
from agent_reach.routing.router import Router
from agent_reach.routing.services import RoutingServices
from agent_reach.selection.considerate import notice_call
from agent_reach.selection.learned import LearnedExamples
from agent_reach.selection.offers import FIND_TOOLS_TOOL, Offers
from agent_reach.selection.selector import Selector
from agent_reach.sharing import sharing
from agent_reach.sources.base import Source, SourceServices
from agent_reach.stores.approvals import ApprovalStore
from agent_reach.stores.database import Database
from agent_reach.stores.published import PublishedStore
from agent_reach.stores.retention import forget_closed
from agent_reach.stores.traces import TraceStore
from agent_reach.stores.values import Values
from agent_reach.stores.writes import WriteStore

if TYPE_CHECKING:
    from agent_reach.agent.compaction import Compactor
    from agent_reach.agent.provider import Provider
    from agent_reach.agent.toolbox import ToolboxServices

T = TypeVar("T")

_PROBE_S = 0.9


class Runtime:
    """Building one does no I/O beyond reading local API descriptions. It can be started once."""

    def __init__(self, registry: Registry, clock: Clock) -> None:
        self.registry = registry
        self.clock = clock
        self.config = registry.config
        self.was_started = self.is_open = False
        self.roles = Roles(self.config)
        self.source_problems: dict[str, list[Problem]] = {}
        self.background = Background(clock)
        self._closing = AsyncExitStack()
        self._parts: dict[object, object] = {}
        self._build_stores()
        self._build_backends()
        self._build_pipeline()
        self._build_routing()
        self._build_publishing()
        for source in self.sources.values():
            source.load()

    def catalogue(self) -> Catalogue:
        catalogue = self.registry.catalogue
        catalogue.derived(self.executors.allow_upstreams)
        return catalogue

    def part(self, kind: Callable[["Runtime"], T]) -> T:
        """What an interface adds to a runtime, built on first use and closed at exit."""
        if kind not in self._parts:
            part = self._parts[kind] = kind(self)
            if aclose := getattr(part, "aclose", None):
                self._closing.push_async_callback(aclose)
        return cast(T, self._parts[kind])

    @cached_property
    def provider(self) -> "Provider":
        """Raises `ReachError` where no model is configured."""
        from agent_reach.agent.provider import Provider

        provider = Provider(self.config, self.counters, self.registry.secrets, self.clock)
        self._closing.push_async_callback(provider.aclose)
        return provider

    @cached_property
    def compactor(self) -> "Compactor":
        from agent_reach.agent.compaction import Compactor

        return Compactor(self.config.defaults, self.catalogue, self.shaper.handles, self.recorder)

    @cached_property
    def toolbox_services(self) -> "ToolboxServices":
        from agent_reach.agent.habits import Habits
        from agent_reach.agent.toolbox import ToolboxServices

        habits, tokens = (
            Habits(self.offers.selector, self.recorder, self.clock),
            self.config.defaults.tool_tokens,
        )
        return ToolboxServices(
            self.catalogue, self.offers, habits, self.roles, self.recorder, self.clock, tokens
        )

    def problems(self) -> list[Problem]:
        """What is defined but cannot work as it stands."""
        of_sources = [problem for each in self.source_problems.values() for problem in each]
        return of_sources + self.registry.unresolved() + self.publisher.problems

    async def ready(self) -> JsonObject:
        """For a readiness probe. Most calls work without Redis, so its outage takes no process out of use."""
        state = self.is_open and await self.database.answers(within_s=_PROBE_S)
        return {
            "ready": state,
            "state": "up" if state else "down",
            "redis": self._sharing.status,
            "catalogue": self.catalogue().revision,
            "published": self.publisher.number,
        }

    async def start(self) -> None:
        self.was_started = True
        self.loop = asyncio.get_running_loop()
        # Closed in reverse: whatever may still write goes before the records, and they before the state.
        parts = (self.database, self.recorder, self.pool, self.keyring, self.outbox, self.offers.selector)
        backends = (self.executors, *self.sources.values(), self.attempts, self.jobs, self.decisions)
        closing: tuple[Any, ...] = (self._sharing, *parts, *backends, self._serving, self.background)
        for part in closing:
            self._closing.push_async_callback(part.aclose)
        try:
            await self.database.open()
            self.is_open = True
            await asyncio.gather(*(source.start() for source in self.sources.values()))
            await self._serving.start()
            await self._sharing.start(self.health, self.background)
        except BaseException:
            await self.aclose()
            raise
        self._start_chores()

    async def aclose(self) -> None:
        self.is_open = False
        await self._closing.aclose()

    def _build_stores(self) -> None:
        self.database = Database(self.config.state, self.config.root)
        self.values = Values(self.database, self.clock)
        self._sharing = sharing(self.config, self.clock)
        self.counters = self._sharing.counters
        traces = TraceStore(self.database, self.registry.secrets)
        self.recorder = Recorder(traces, self.roles.hider, self.clock)
        self.history = History(self.recorder)

    def _build_backends(self) -> None:
        config, clock, secrets = self.config, self.clock, self.registry.secrets
        egress = Egress(config)
        self.pool = HttpPool(config, egress, clock)
        self.keyring = Keyring(config, secrets, self.values, clock, self.pool)
        self.outbox = Outbox(config, self.values, self.pool, self.roles, secrets, clock)
        self.services = SourceServices(
            config, secrets, clock, self.values, egress, self.pool, self.keyring, self._publish
        )
        self.sources = {name: _source(name, each, self.services) for name, each in config.sources.items()}
        selector = Selector(config)
        self.recorder.listeners.append(notice_call)
        self.examples = LearnedExamples(self.values, selector, config.routing, clock)
        self.offers = Offers(selector, self.examples, self.roles, config.defaults)
        self.shaper = Shaper(config, self.values, self.roles.hider)
        builtins: dict[str, Handler] = {
            READ_RESULT: self.shaper.handles.read,
            FIND_TOOLS: self.offers.find_tools,
        }
        self.executors = Executors(self.services, self.sources, builtins, self._session_of)
        self.health = Health(config.resilience, clock)
        self.attempts = Attempts(config, self.health, self.executors.of, secrets, clock, self._sharing.leases)

    def _build_pipeline(self) -> None:
        config, clock, roles, catalogue = self.config, self.clock, self.roles, self.catalogue
        builtins = {tool.name: tool for tool in (READ_RESULT_TOOL, FIND_TOOLS_TOOL)}
        self.pipeline = Pipeline(
            catalogue, builtins, self.attempts.step, roles, self.shaper, self.recorder, clock
        )
        subcalls = self.pipeline.subcall
        writes = WriteStore(self.database, self.outbox.enqueue)
        approvals = ApprovalStore(self.database, self.outbox.enqueue)
        last_good = LastGood(self.values, config.resilience.last_good_ttl_ms, clock)
        self.cache = Cache(self._sharing.copies)
        self.settlement = Settlement(
            writes, subcalls, catalogue, self.recorder, config.resilience, clock, on_effect=self.cache.drop
        )
        self.ledger = Ledger(writes, self.settlement, config.resilience, clock)
        self.decisions = Decisions(approvals, roles, subcalls, self.settlement, catalogue, clock)
        self.handoffs = Handoffs(self.database, self.outbox, roles, clock)
        self.jobs = Jobs(self.services, subcalls, self.settlement, catalogue, self.recorder)
        self._quotas = QuotaStage(config.quotas, self.counters)
        arguments = ArgumentsStage(config, clock)
        self.pipeline.stages = Stages(
            authorise=Authorise(roles),
            recall=Recall(arguments, self.ledger.look_back),
            deadline=Deadline(clock),
            quotas=self._quotas,
            arguments=arguments,
            rules=RuleStage(roles, subcalls),
            approvals=ApprovalStage(approvals, clock),
            cache=self.cache,
            ledger=self.ledger,
            jobs=self.jobs,
            fallbacks=Fallbacks(subcalls, roles, self.health, last_good, self.handoffs, clock),
            retries=Retries(config, self.health, clock),
        )
        self.inbox = Inbox(
            self.pipeline,
            self.decisions,
            self.settlement,
            self.handoffs,
            self.jobs,
            roles,
            self.recorder,
            catalogue,
            clock,
        )

    def _build_routing(self) -> None:
        settings, catalogue, recorder = self.config.routing, self.catalogue, self.recorder
        self.providers = Providers(self.config, self.values, self.history, self.clock)
        self.dialogue = Dialogue(settings, self.offers, self.providers, self.values)
        self.learning = Learning(
            settings, catalogue, self.providers, self.examples, recorder, self.registry.secrets
        )
        services = RoutingServices(
            settings,
            catalogue,
            self.pipeline,
            self.roles,
            self.health,
            self.history,
            self.handoffs,
            self.providers,
            self.learning,
        )
        self.router = Router(services, self.dialogue, recorder, self.clock)

    def _build_publishing(self) -> None:
        store = PublishedStore(self.database)
        self._serving = Serving(self.registry, store, self._configure)
        self.publisher = Publisher(self._serving, store, self.background, self.clock)

    def _configure(self, config: Config) -> None:
        self.config = config
        self.roles.configure(config)
        self._quotas.configure(config.quotas)
        self.pipeline.forget_steps()

    def _start_chores(self) -> None:
        every = self.background.every
        every(0.5, self._serving.catch_up)
        for part in (self.ledger, self.decisions, self.jobs, self.outbox, self.recorder):
            every(1, part.tick)
        every(2, self.settlement.tick)
        probes = Probes(self.config, self.catalogue, self.health, self.pool, self._sharing.endpoints)
        every(self.config.resilience.probe_interval_ms / 1000, probes.tick)
        every(60, self._sweep)
        every(3600, self._forget_closed)
        install(self)

    async def _sweep(self) -> None:
        await self.counters.sweep()
        await self.values.sweep()
        await self.decisions.store.sweep_totals(self.clock.now())

    async def _forget_closed(self) -> None:
        await forget_closed(self.database, self.config, self.clock.now())

    def _publish(self, name: str, manifests: Sequence[JsonObject], problems: Sequence[Problem] = ()) -> None:
        refused = self.registry.set_source(name, manifests)
        self.source_problems[name] = [*problems, *refused]

    def _session_of(self, call: Call) -> NestedSession:
        return NestedSession(call, self.pipeline.call, self.roles, self.loop)


def _source(name: str, source: SourceConfig, services: SourceServices) -> Source:
    if source.mcp:
        from agent_reach.sources.mcp.source import McpSource

        return McpSource(name, source, services)
    from agent_reach.sources.openapi.source import OpenApiSource

    return OpenApiSource(name, source, services)
