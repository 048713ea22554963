"""Text as the terms that it is matched by: English stems, the parts of identifiers, and Chinese words."""

import re
import threading
import unicodedata

import Stemmer

_CAMEL = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_HAN = "\u3400-\u9fff"
_RUNS = re.compile(rf"([{_HAN}]+)|([^\W_{_HAN}]+)")
_local = threading.local()


def terms(text: str) -> list[str]:
    if not hasattr(_local, "stem"):
        _local.stem = Stemmer.Stemmer("english").stemWord
    found: list[str] = []
    for han, word in _RUNS.findall(_CAMEL.sub(" ", unicodedata.normalize("NFKC", text)).casefold()):
        found += [*han, *(han[i : i + 2] for i in range(len(han) - 1))] if han else [_local.stem(word)]
    return found
