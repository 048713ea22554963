"""The three headline figures, and how they come from tallies."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import add

from agent_reach.model.causes import Cause
from agent_reach.model.result import ANSWERED, Status
from agent_reach.records.tally import SEQUEL, UNANSWERED
from agent_reach.stores.tables.tallies import BOUNDS_MS
from agent_reach.stores.tallies import Summed

_WAITING = (Status.PENDING_APPROVAL, Status.RUNNING)
_NEED_A_PERSON = (Status.PENDING_APPROVAL, Status.HANDED_OFF, Status.OUTCOME_UNKNOWN)
_DECLINED = (Cause.DENIED, Cause.REFUSED, Cause.REJECTED)


@dataclass(frozen=True, slots=True)
class Headline:
    """A rate or a time is None where there is nothing to measure it on."""

    requests: int
    succeeded: int
    failed: int
    declined: int
    """A role, a rule or the backend said no. That is the system working, so it is in neither count above."""
    intervened: int
    """Waited for approval, was handed to a person, or had an unknown outcome."""
    success_rate: float | None
    intervention_rate: float | None
    mean_ms: float | None
    p50_ms: float | None
    p95_ms: float | None
    causes: dict[str, int]
    """Of everything that went wrong, whether or not a call failed by it. The commonest first."""
    commonest_failure: str | None


def headline_of(rows: Iterable[Summed]) -> Headline:
    counts: Counter[str] = Counter()
    causes: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    buckets, total_ms = [0] * (len(BOUNDS_MS) + 1), 0.0
    for row in rows:
        count = sum(row.buckets)
        if row.cause and row.kind not in ("approval", "settlement"):
            causes[row.cause] += count
        if row.kind not in ("call", SEQUEL, UNANSWERED):
            continue
        counts["requests"] += count * (row.kind != SEQUEL)
        counts["intervened"] += count * (row.kind != SEQUEL and row.outcome in _NEED_A_PERSON)
        if row.outcome not in _WAITING:
            if row.outcome in ANSWERED:
                counts["succeeded"] += count
            elif row.cause in _DECLINED:
                counts["declined"] += count
            else:
                counts["failed"] += count
                failures[row.cause] += count
        # A job's end is no wait that a caller felt.
        if row.kind == "call":
            buckets, total_ms = list(map(add, buckets, row.buckets)), total_ms + row.total_ms
    return Headline(
        requests=counts["requests"],
        succeeded=counts["succeeded"],
        failed=counts["failed"],
        declined=counts["declined"],
        intervened=counts["intervened"],
        success_rate=_share(counts["succeeded"], counts["succeeded"] + counts["failed"]),
        intervention_rate=_share(counts["intervened"], counts["requests"]),
        mean_ms=_share(total_ms, sum(buckets)),
        p50_ms=_quantile(buckets, 0.5),
        p95_ms=_quantile(buckets, 0.95),
        causes=dict((+causes).most_common()),
        commonest_failure=max(failures, key=failures.__getitem__, default=None),
    )


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _quantile(buckets: Sequence[int], share: float) -> float | None:
    """Interpolated within its bucket, as Prometheus does."""
    left, lower = sum(buckets) * share, 0
    if not left:
        return None
    for count, upper in zip(buckets, BOUNDS_MS, strict=False):
        if left <= count:
            return lower + (upper - lower) * left / count
        left, lower = left - count, upper
    return lower
