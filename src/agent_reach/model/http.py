"""How a capability's arguments become an HTTP request."""

import re
from typing import Any, Literal, TypeAlias

from pydantic import Field, model_validator

from agent_reach.model.frozen import Frozen

PLACE = re.compile(r"\{([^{}]+)\}")
"""Where an endpoint takes a path argument."""

Location: TypeAlias = Literal["path", "query", "header", "cookie", "body", "whole_body"]
Style: TypeAlias = Literal[
    "simple", "label", "matrix", "form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"
]


class Encoding(Frozen):
    """How one value is written, in OpenAPI's terms."""

    style: Style | None = None
    """By default `simple` in a path or header, else `form`. The delimited styles work in every place."""
    explode: bool | None = None
    """By default true for `form` and `deepObject`, else false."""
    allow_reserved: bool = False
    """In a query or form, leaves characters such as `/` and `:` as they are. `&`, `#` and `+` never are."""
    content_type: str | None = None
    """Replaces `style`: a JSON type sends the value as JSON text. In multipart, it is the part's type."""
    file: Literal["text", "base64"] | None = None
    """The value is a file's content, or a list of them, given this way. For multipart and whole bodies."""


class Placement(Encoding):
    """Where one argument goes. `query` alone is short for `{in: query}`."""

    location: Location | None = Field(None, alias="in")
    """`body` is one field of the body. By default, where an argument that is not listed would go."""
    name: str | None = None
    """The backend's name for it, where that differs."""
    fields: dict[str, Encoding] = Field(default_factory=dict)
    """For a `whole_body` that is sent as a form or as multipart: how its fields are written."""

    @model_validator(mode="before")
    @classmethod
    def _from_location(cls, written: Any) -> Any:
        return {"in": written} if isinstance(written, str) else written


class RequestMap(Frozen):
    """Maps arguments to the backend's names and places.

    An argument that is not listed fills the endpoint's `{place}` of that name. Otherwise it goes in the query
    for GET, HEAD and DELETE, and is a field of the body for other methods or where `content_type` is stated.
    """

    arguments: dict[str, Placement] = Field(default_factory=dict)
    """They may also be written directly under `request`, unless one is named like a key here."""
    content_type: str | None = None
    """Of the body: JSON (the default, or any `+json`), a form or multipart. Others need a `whole_body`."""
    body_required: bool = False
    """Sends an empty body, such as `{}`, when the call has no argument for it."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Sent with every request, such as `Accept`."""

    @model_validator(mode="before")
    @classmethod
    def _gather_arguments(cls, written: Any) -> Any:
        if not isinstance(written, dict) or "arguments" in written:
            return written
        options = {key: value for key, value in written.items() if key in cls.model_fields}
        return options | {"arguments": {key: value for key, value in written.items() if key not in options}}
