"""What to say when an optional library is not installed."""

from agent_reach.model.errors import ReachError


class MissingExtra(ReachError, ImportError):
    pass


def missing_extra(extra: str, error: ImportError) -> MissingExtra:
    return MissingExtra(f'{error.name} is not installed. Run: pip install "agent-reach-gateway[{extra}]"')
