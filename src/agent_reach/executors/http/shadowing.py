"""Finds a path argument that would reach another operation.

A slash is sent as `%2F`, but servers such as uvicorn decode it before they route: there, `/orders/{id}` with
`7/invoice` is `/orders/7/invoice`, which the caller may have no right to.
"""

import re
from collections import defaultdict
from urllib.parse import unquote

from yarl import URL

from agent_reach.executors.http.plan import http_method
from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.model.http import PLACE

_ADDRESS = re.compile(r"https?://([^/?#]*)([^?#]*)", re.IGNORECASE)


def reaches_another(catalogue: Catalogue, capability: Capability, url: str) -> bool:
    host, path = _host_and_path(url)
    neighbours = catalogue.derived(_paths).get((http_method(capability), host, path.count("/")), ())
    own = _host_and_path(capability.endpoint or "")[1]
    return any(_fits(template, path) for template in neighbours if template != own)


def _paths(catalogue: Catalogue) -> dict[tuple[str, str, int], set[str]]:
    paths = defaultdict(set)
    for capability in catalogue.capabilities.values():
        if capability.endpoint:
            host, path = _host_and_path(capability.endpoint)
            paths[http_method(capability), host, path.count("/")].add(path)
    return paths


def _host_and_path(address: str) -> tuple[str, str]:
    found = _ADDRESS.match(address)
    if found is None:
        return "", ""
    try:
        host = URL(f"//{found[1]}").raw_host or ""
    except ValueError:
        host = ""
    return host, unquote(found[2]).rstrip("/")


def _fits(template: str, path: str) -> bool:
    """A segment with a place in it fits anything that starts and ends as it does."""
    for wanted, segment in zip(template.split("/"), path.split("/"), strict=True):
        parts = PLACE.split(wanted)
        fits = (
            segment.startswith(parts[0]) and segment.endswith(parts[-1]) if parts[1:] else segment == wanted
        )
        if not fits:
            return False
    return True
