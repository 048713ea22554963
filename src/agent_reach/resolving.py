"""From the name that a model wrote to a capability."""

from agent_reach.call import Call, Outcome
from agent_reach.formats.names import ExportNames
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.phrases import Phrase
from agent_reach.model.result import ErrorCode
from agent_reach.stores.traces import storable

_LONGEST_NAME = 200

_UNKNOWN = Phrase("There is no tool named {name}.", "不存在名为 {name} 的工具。")
_NEAREST = Phrase(" Did you mean {names}?", "是否想调用 {names}？")
_LISTED = Phrase(" Use only the tools that you were given.", "请只使用已提供的工具。")


def resolve(catalogue: Catalogue, name: str) -> Capability | None:
    """By its registered name or its exported one."""
    if capability := catalogue.capabilities.get(name):
        return capability
    registered = catalogue.derived(ExportNames).registered(name)
    return catalogue.capabilities.get(registered) if registered else None


def stand_in(name: str) -> Capability:
    """What a call carries when its name is unknown, so that it is counted and recorded like any other."""
    return Capability(name=storable(name[:_LONGEST_NAME]) or '""', access_level="read")


def unknown_tool(call: Call, permitted: frozenset[str]) -> Outcome:
    from rapidfuzz import fuzz, process, utils

    asked, exports = call.capability.name, call.catalogue.derived(ExportNames)
    near = process.extract(
        asked,
        sorted(permitted),
        scorer=fuzz.WRatio,
        processor=utils.default_process,
        limit=3,
        score_cutoff=60,
    )
    names = [
        _spelled(name, exports.exported(name), asked) for name, score, _ in near if score >= near[0][1] - 15
    ]
    advice = _NEAREST(call.language, names=", ".join(names)) if names else _LISTED(call.language)
    return Outcome.failed(ErrorCode.UNKNOWN_TOOL, _UNKNOWN(call.language, name=asked) + advice)


def _spelled(registered: str, exported: str, asked: str) -> str:
    """A model that wrote no dot probably knows the tool by its exported name."""
    return registered if "." in asked or exported == registered else f"{exported} ({registered})"
