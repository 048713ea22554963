"""Plain ASGI, for the requests that cannot afford a framework."""

import asyncio
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from pydantic import ValidationError
from starlette.responses import Response
from starlette.types import Message, Receive, Send

from agent_reach.arguments.faults import BadArguments
from agent_reach.arguments.parsing import from_text
from agent_reach.config.defaults import Limits
from agent_reach.gateway.errors import Rejected, bad_request
from agent_reach.model.json import Json

_encode = msgspec.json.Encoder().encode
_JSON = (b"content-type", b"application/json")
_MOST_FAULTS = 5
_LIMITS = Limits(argument_bytes=sys.maxsize, argument_depth=200)
"""The door has bounded the size."""


class Exact(Response):
    """JSON as the rest of the product writes it, with integers of any size."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return _encode(content)


def parsed(body: bytes) -> Json:
    """As a model's JSON text is read: no long id is rounded, and no key may have two values."""
    try:
        return from_text(body.removeprefix(b"\xef\xbb\xbf"), _LIMITS)
    except BadArguments as error:
        raise bad_request(f"The body is not usable JSON. {error.sentence('en')}") from None


async def answer(send: Send, content: object, status: int = 200) -> None:
    body = _encode(content)
    # So that the answers that are ready are written in a row, which saves a twentieth of a call.
    await asyncio.sleep(0)
    headers = [_JSON, (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def refusal(rejected: Rejected) -> Response:
    return Exact({"error": rejected.code, "message": rejected.message}, rejected.status, rejected.headers)


def invalid(errors: ValidationError | Iterable[Mapping[str, Any]]) -> Rejected:
    """Names the fields and never repeats their values."""
    listed = errors.errors() if isinstance(errors, ValidationError) else list(errors)
    faults = (
        f"{'.'.join(map(str, each['loc']))[:100] or 'body'}: {each['msg']}" for each in listed[:_MOST_FAULTS]
    )
    return bad_request(f"{'; '.join(faults)}. /docs describes each request.")


def replaying(body: bytes, receive: Receive) -> Receive:
    """Gives the body that was already read, and then whatever comes next, which is the disconnect."""
    waiting: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
