"""Counting tokens, offline, with OpenAI's o200k vocabulary."""

from functools import cache
from typing import Any

_PIECE_CHARS = 40_000
"""The encoder refuses more than 200,000 tokens at once, and a character is at most four."""


@cache
def _encoding() -> Any:
    import bpe_openai

    return bpe_openai.get_encoding("o200k_base")


def count_tokens(text: str) -> int:
    """Text such as `<|endoftext|>` counts as the ordinary text that it is."""
    encode = _encoding().encode_ordinary
    return sum(len(encode(text[at : at + _PIECE_CHARS])) for at in range(0, len(text), _PIECE_CHARS))
