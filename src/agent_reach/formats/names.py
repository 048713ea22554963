"""The names under which capabilities are shown to a model."""

import re
import unicodedata
from hashlib import blake2b

from agent_reach.model.catalogue import Catalogue

_LONGEST = 60
"""Providers allow 64 characters, and one client 60."""
_SAFE = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{_LONGEST - 1}}}")
_DOTTED = re.compile(r"[A-Za-z0-9-]+(?:[._][A-Za-z0-9-]+)*")
"""With no `_` beside a dot or another `_`, writing each dot as `__` can be undone."""
_UNSAFE = re.compile(r"[^A-Za-z0-9-]+")
_MARK_BYTES = 4


class ExportNames:
    """One name for each capability, which every provider accepts.

    It is worked out from the registered name alone, so it does not move when other capabilities come and
    go. That is why `stock.get` is `stock__get` even while there is no `stock_get`. The one exception is a
    capability that is registered under another's exported name: it keeps that name.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self._registered = {name: name for name in catalogue.capabilities if _SAFE.fullmatch(name)}
        for name in sorted(catalogue.capabilities.keys() - self._registered.keys()):
            exported, salt = _preferred(name), 0
            while exported in self._registered:
                exported, salt = _marked(name, salt), salt + 1
            self._registered[exported] = name
        self._exported = {name: exported for exported, name in self._registered.items()}

    def exported(self, name: str) -> str:
        return self._exported.get(name) or _preferred(name)

    def registered(self, exported: str) -> str | None:
        return self._registered.get(exported)


def _preferred(name: str) -> str:
    if _SAFE.fullmatch(name):
        return name
    spelled = name.replace(".", "__")
    return spelled if _DOTTED.fullmatch(name) and _SAFE.fullmatch(spelled) else _marked(name, 0)


def _marked(name: str, salt: int) -> str:
    """As much of the name as can be kept, and a fingerprint of all of it."""
    mark = blake2b(f"{salt}:{name}".encode(errors="surrogatepass"), digest_size=_MARK_BYTES).hexdigest()
    letters = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    stem = _UNSAFE.sub("_", letters).strip("_-")
    if not stem[:1].isalpha():
        stem = f"tool_{stem}".rstrip("_")
    room = _LONGEST - len(mark) - 1
    if len(stem) > room:
        # The source is at the start and the action at the end.
        head = room // 3
        stem = f"{stem[:head]}_{stem[head + 1 - room :]}"
    return f"{stem}_{mark}"
