"""Counting tokens, offline, with OpenAI's o200k vocabulary."""

import os
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

from agent_reach.heap import return_constants_of

_PIECE_CHARS = 40_000
"""The counter holds the interpreter's lock, for about a millisecond on a piece of this size."""


@cache
def _counter() -> Callable[[str], int]:
    # Only the package's compiled part is loaded, which is why its version is pinned. Its Python part reads
    # three vocabularies into dictionaries on import: half a second and 75 MB that counting never uses.
    package = find_spec("bpe_openai")
    spec = package and PathFinder.find_spec("bpe_openai._bindings", package.submodule_search_locations)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'bpe_openai'", name="bpe_openai")
    count: Callable[[str], int] = module_from_spec(spec).tokenizer_for_encoding("o200k_base").count
    return_constants_of(os.path.realpath(spec.origin))  # The 30 MB that the tables were built from.
    return count


def count_tokens(text: str) -> int:
    """Text such as `<|endoftext|>` counts as ordinary text, and half a surrogate pair as `?`."""
    count = _counter()
    pieces = (text[at : at + _PIECE_CHARS] for at in range(0, len(text), _PIECE_CHARS))
    return sum(count(piece.encode(errors="replace").decode()) for piece in pieces)
