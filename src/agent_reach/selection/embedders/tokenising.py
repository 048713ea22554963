"""Text as the token ids that a model reads."""

from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

MAX_TOKENS = 128

_LAST_TOKENS = 48
"""Of a longer text, so many come from its end: a question often follows what was pasted."""
_START, _END, _UNKNOWN = 0, 2, 3
"""XLM-R's ids. Its other ids are SentencePiece's plus one."""
_processors: WeakValueDictionary[bytes, Any] = WeakValueDictionary()
"""Two of the default models have the same SentencePiece model, which takes 40 MB."""


def load_tokenizer(file: Path) -> Callable[[str], list[int]]:
    """From a `tokenizer.json`, or from XLM-R's SentencePiece model, which takes a sixth of the memory."""
    encode = _from_json(file) if file.suffix == ".json" else _from_sentencepiece(file)

    def bounded(text: str) -> list[int]:
        ids = encode(text)
        return ids if len(ids) <= MAX_TOKENS else ids[: MAX_TOKENS - _LAST_TOKENS] + ids[-_LAST_TOKENS:]

    return bounded


def _from_json(file: Path) -> Callable[[str], list[int]]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(file)
    tokenizer.padding = tokenizer.truncation = None
    compiled = tokenizer.compile()
    return lambda text: list(compiled.encode(text).ids)


def _from_sentencepiece(file: Path) -> Callable[[str], list[int]]:
    from sentencepiece import SentencePieceProcessor

    model = file.read_bytes()
    key = blake2b(model).digest()
    if (processor := _processors.get(key)) is None:
        processor = _processors[key] = SentencePieceProcessor(model_proto=model)
    return lambda text: [_START, *(each + 1 if each else _UNKNOWN for each in processor.encode(text)), _END]
