"""Holds a worker's own sockets to the egress allowlist.

It sees what goes through Python's `socket` module, and so stops a steered argument, not hostile code.
"""

import socket
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

_SENDING = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})
_RESOLVING = frozenset({"socket.getaddrinfo", "socket.gethostbyname"})


class Fence:
    def __init__(self) -> None:
        self.blocked: str | None = None
        """The last address refused, which libraries tend to bury in errors of their own."""
        self._ports: dict[str, set[int]] = {}
        self._addresses: dict[str, set[str]] = {}
        self._own_names = {"localhost", socket.gethostname().lower()}
        self._pairing = threading.local()
        self._getaddrinfo = socket.getaddrinfo
        self._socketpair = socket.socketpair

    def allow(self, pairs: Iterable[tuple[str, int]]) -> None:
        for host, port in pairs:
            self._ports.setdefault(_canonical(host), set()).add(port)

    def install(self) -> None:
        socket.getaddrinfo = self._resolve
        socket.socketpair = self._pair
        sys.addaudithook(self.audit)

    def _resolve(self, host: Any, *args: Any, **kwargs: Any) -> Any:
        """A name may give other addresses each time, so remember the ones that the handler was given."""
        found = self._getaddrinfo(host, *args, **kwargs)
        if host and (name := _canonical(host)) in self._ports:
            self._addresses.setdefault(name, set()).update(_canonical(entry[4][0]) for entry in found)
        return found

    def _pair(self, *args: Any, **kwargs: Any) -> Any:
        """On Windows a socket pair, which each event loop needs, is a connection to oneself."""
        self._pairing.now = True
        try:
            return self._socketpair(*args, **kwargs)
        finally:
            self._pairing.now = False

    def audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event in _SENDING:
            sock, address = details
            if address and sock.family in (socket.AF_INET, socket.AF_INET6):
                host, port = _canonical(address[0]), address[1]
                if not self._permits(host, port) and not getattr(self._pairing, "now", False):
                    self._refuse(f"{host}:{port}")
        elif event in _RESOLVING and details[0]:
            # Looking a name up already tells its owner something.
            name = _canonical(details[0])
            if name not in self._ports and name not in self._own_names and not _is_address(name):
                self._refuse(name)

    def _permits(self, host: str, port: int) -> bool:
        names = [name for name, ports in self._ports.items() if port in ports]
        if host in names or any(host in self._addresses.get(name, ()) for name in names):
            return True
        for name in names:  # The handler may use a resolver of its own.
            with suppress(OSError):
                self._resolve(name, port)
        return any(host in self._addresses.get(name, ()) for name in names)

    def _refuse(self, address: str) -> None:
        self.blocked = f"{address} is not an allowed upstream; list it under `egress` to allow it"
        raise PermissionError(self.blocked)


def _canonical(host: Any) -> str:
    name = host.decode() if isinstance(host, bytes | bytearray) else str(host)
    if _is_address(name):
        return str(ip_address(name))
    return (name if name.isascii() else name.encode("idna").decode()).lower().rstrip(".")


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
