"""uvicorn's HTTP, with an answer's head and body in one packet. A second costs a twentieth of a call."""

import asyncio
from collections.abc import Iterable
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._joining = _Joining(transport)
        self.transport = cast(asyncio.Transport, self._joining)

    def on_response_complete(self) -> None:
        self._joining.flush()  # The answer to HEAD has no body.
        super().on_response_complete()


class _Joining:
    """Holds back the head of a success of known length. A stream's head goes at once."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head:
            data, self._head = self._head + data, b""
        elif data.startswith(b"HTTP/1.1 200 ") and b"\r\ncontent-length: " in data:
            self._head = data
            return
        self._transport.write(data)

    def writelines(self, pieces: Iterable[bytes]) -> None:
        """Passed straight on, they would overtake the head."""
        self.write(b"".join(pieces))

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
