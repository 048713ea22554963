"""Text as the token ids that a model reads."""

from collections.abc import Callable, Sequence
from pathlib import Path

_MAX_TOKENS = 128
_START, _END, _UNKNOWN = 0, 2, 3
"""XLM-R's ids. Its other ids are SentencePiece's plus one."""


def load_tokenizer(file: Path) -> Callable[[str], Sequence[int]]:
    """From a `tokenizer.json`, or from XLM-R's SentencePiece model, which takes a sixth of the memory."""
    if file.suffix == ".json":
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(file)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MAX_TOKENS)
        compiled = tokenizer.compile()
        return lambda text: compiled.encode(text).ids

    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(model_proto=file.read_bytes())

    def encode(text: str) -> list[int]:
        ids = processor.encode(text)[: _MAX_TOKENS - 2]
        return [_START, *(each + 1 if each else _UNKNOWN for each in ids), _END]

    return encode
