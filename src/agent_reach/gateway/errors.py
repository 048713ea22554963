"""Requests that are turned away before they become a call."""

import logging
from collections.abc import Mapping

from agent_reach.model.errors import ReachError, StateUnavailable
from agent_reach.publishing.publisher import Conflict

logger = logging.getLogger(__name__)


class Rejected(Exception):
    """Answered as `{"error": code, "message": message}` with this HTTP status."""

    def __init__(
        self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.headers = dict(headers or {})


def bad_request(message: str) -> Rejected:
    return Rejected(400, "bad_request", message)


def unauthenticated(message: str) -> Rejected:
    return Rejected(401, "unauthenticated", message, {"www-authenticate": 'Bearer error="invalid_token"'})


def forbidden(message: str) -> Rejected:
    return Rejected(403, "forbidden", message)


def not_found(what: str) -> Rejected:
    """One answer for "not yours" and "there is none", so that knowing an id gives nothing."""
    return Rejected(404, "not_found", f"This caller has no such {what}.")


def unavailable(message: str) -> Rejected:
    return Rejected(503, "unavailable", f"{message} Try again shortly.", {"retry-after": "1"})


def rejection(error: ReachError) -> Rejected:
    if isinstance(error, StateUnavailable):
        # Its own words may hold an internal address.
        logger.warning("A request was refused: %s", error)
        return unavailable("The gateway's state cannot be reached.")
    if isinstance(error, Conflict):
        return Rejected(409, "conflict", str(error))
    return bad_request(str(error))
