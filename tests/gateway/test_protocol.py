import asyncio
from types import SimpleNamespace

import pytest
from yarl import URL

from agent_reach.gateway.protocol import _Joining


def test_a_head_goes_with_its_body_but_a_streams_head_goes_at_once():
    written = []
    joining = _Joining(SimpleNamespace(write=written.append, is_closing=bool))
    sized = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n"
    stream = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
    for data in (sized, b"{}", stream):
        joining.write(data)
    assert written == [sized + b"{}", stream]


def test_a_body_in_several_pieces_does_not_overtake_its_head():
    written = []
    joining = _Joining(SimpleNamespace(write=written.append, writelines=written.extend, is_closing=bool))
    joining.write(head := b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n")
    joining.writelines([b"{", b"}"])
    assert b"".join(written) == head + b"{}"


@pytest.mark.parametrize("connection", ["keep-alive", "close"])
async def test_a_head_with_no_body_is_still_sent(gateway, connection):
    url = URL(gateway.url)
    reader, writer = await asyncio.open_connection(url.host, url.port)
    writer.write(
        f"HEAD /openapi.json HTTP/1.1\r\nHost: {url.host}\r\nConnection: {connection}\r\n\r\n".encode()
    )
    head = await reader.readuntil(b"\r\n\r\n")
    writer.close()
    assert head.startswith(b"HTTP/1.1 200 ") and b"content-length" in head
