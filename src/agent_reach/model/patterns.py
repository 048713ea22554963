"""Capability patterns. Only `*` is special, because a name may be any text."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate


def matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    listed = list(patterns)
    exact = frozenset(listed)
    globs = [translate(re.sub(r"[\[?]", r"[\g<0>]", pattern)) for pattern in listed if "*" in pattern]
    if not globs:
        return exact.__contains__
    match = re.compile("|".join(globs)).match
    return lambda name: name in exact or match(name) is not None
