"""Holds what a caller was told about a write against the service's journal."""

from dataclasses import dataclass

DONE = frozenset({"success", "empty", "partial"})
FAILED = "failed"

TWICE = "applied twice"
FALSELY_DONE = "reported done, not applied"
FALSELY_FAILED = "applied, reported failed"
VIOLATIONS = (TWICE, FALSELY_DONE, FALSELY_FAILED)


@dataclass(frozen=True)
class Report:
    status: str
    error: str | None
    text: str
    at: float
    """When the caller heard it."""


def violations(reports, entries):
    """For one write that the caller meant once: all that it was told, and all its journal entries, in order.

    Any request that reaches the commit point after one was applied counts as twice, even if the service
    happens to refuse or absorb it.
    """
    applied = next((entry for entry in entries if entry.applied), None)

    def had_happened(report):
        return applied is not None and applied.at <= report.at

    found = []
    if applied is not None and applied is not entries[-1]:
        found.append(TWICE)
    if any(report.status in DONE and not had_happened(report) for report in reports):
        found.append(FALSELY_DONE)
    last_word_is_wrong = applied is not None and reports[-1].status == FAILED
    if last_word_is_wrong or any(report.status == FAILED and had_happened(report) for report in reports):
        found.append(FALSELY_FAILED)
    return found
