"""One exchange over aiohttp: nothing is followed, remembered or sent again."""

import asyncio
import math
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from agent_reach.executors.http.messages import Request, Response, fits_header
from agent_reach.model.errors import Fault, FaultKind

_READ_IDLE_S = 15.0
_WRITE_IDLE_S = 1.5
"""A write on a connection that the server is closing has an unknown outcome. Servers wait 2 s or more."""

_NEVER_CONNECTED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)
_BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_BROKEN_OFF = (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError)
_HEADER_BYTES = 65_536


class Transport:
    """aiohttp keeps a pool of connections for each host and port."""

    def __init__(self, *, for_writes: bool) -> None:
        idle_s = _WRITE_IDLE_S if for_writes else _READ_IDLE_S
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=idle_s),
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=_HEADER_BYTES,
            middlewares=(_sent_once,),
        )
        self._proxies = getproxies()
        self._proxy_for = lru_cache(maxsize=1024)(self._find_proxy)

    async def exchange(self, request: Request, url: URL, max_bytes: int, connect_s: float | None) -> Response:
        # Other calls that are ready get this far too. Writes in a row cost less than among other work.
        await asyncio.sleep(0)
        response = await self.open(request, url, connect_s)
        try:
            body = await _read(response.content, max_bytes)
        except _BROKEN as error:
            raise Fault(FaultKind.UNREACHABLE, _describe(error, url)) from None
        finally:
            response.release()
        return Response(response.status, response.headers, body or b"", url, too_large=body is None)

    async def open(self, request: Request, url: URL, connect_s: float | None) -> aiohttp.ClientResponse:
        """The response with its body unread."""
        try:
            return await self._session.request(
                request.method,
                url,
                headers=request.headers,
                data=request.body,
                allow_redirects=False,
                skip_auto_headers=None if request.method == "GET" else ("Content-Type",),
                timeout=_timeout(connect_s),
                proxy=self._proxy_for(url.scheme, url.raw_host, url.port) if self._proxies else None,
            )
        except _NEVER_CONNECTED as error:
            raise Fault(FaultKind.UNREACHABLE, _describe(error, url), sent=False) from None
        except aiohttp.ClientResponseError as error:
            raise Fault(FaultKind.SERVER, _describe(error, url)) from None
        except _BROKEN as error:
            raise Fault(FaultKind.UNREACHABLE, _describe(error, url)) from None
        except ValueError as error:
            unsendable = not all(map(fits_header, request.headers.values()))
            raise Fault(FaultKind.MISCONFIGURED, _describe(error, url), sent=not unsendable) from None

    async def aclose(self) -> None:
        await self._session.close()

    def _find_proxy(self, scheme: str, host: str, port: int) -> str | None:
        """As aiohttp's `trust_env` would, but once for each upstream and not in a thread for each request."""
        with suppress(ValueError):
            if host == "localhost" or ip_address(host).is_loopback:
                return None
        proxy = self._proxies.get(scheme)
        if not proxy or proxy_bypass(f"{host}:{port}"):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


async def _sent_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would send a GET, PUT or DELETE again if it saw that the connection had dropped."""
    try:
        return await send(request)
    except _NEVER_CONNECTED:
        raise
    except _BROKEN_OFF as error:
        raise Fault(FaultKind.UNREACHABLE, _describe(error, request.url)) from None


async def _read(content: aiohttp.StreamReader, max_bytes: int) -> bytes | None:
    """None past the limit. aiohttp inflates a compressed body only as fast as it is read."""
    chunks: list[bytes] = []
    size = 0
    while chunk := await content.readany():
        size += len(chunk)
        if size > max_bytes:
            return None
        chunks.append(chunk)
        if content.at_eof():
            break
    return b"".join(chunks)


@lru_cache(maxsize=64)
def _timeout(connect_s: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=None, connect=connect_s, ceil_threshold=math.inf)


def _describe(error: Exception, url: URL) -> str:
    """aiohttp's own text may quote the address, whose path or query can hold a credential."""
    reason = getattr(error, "strerror", None)
    return f"{type(error).__name__} from {url.host}:{url.port}" + (f": {reason}" if reason else "")
