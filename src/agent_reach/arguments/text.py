"""Text as people type it: full-width forms, and numbers written in words."""

_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20}
_DIGITS = dict(zip("〇零一二两三四五六七八九", "001223456789", strict=True))
_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_ENGLISH = {word: number for number, word in enumerate(_WORDS, 1)} | {"a": 1, "an": 1}

HAN_DIGIT = f"[{''.join(_DIGITS)}]"
NUMBER = rf"(?:\d{{1,4}}|{HAN_DIGIT}?十{HAN_DIGIT}?|[零〇]?{HAN_DIGIT})"
"""A pattern for a number in digits, or up to 99 in Chinese."""
ENGLISH_NUMBER = rf"(?:\d{{1,4}}|{'|'.join(_ENGLISH)})"


def narrow(text: str) -> str:
    """Full-width forms as ASCII, one character for one. NFKC would also turn `2²` into `22`."""
    return text.translate(_NARROW)


def number(written: str) -> int:
    """The value of a match of `NUMBER` or `ENGLISH_NUMBER`, or of a year such as 二〇二六."""
    if written.lower() in _ENGLISH:
        return _ENGLISH[written.lower()]
    tens, ten, ones = "".join(_DIGITS.get(character, character) for character in written).partition("十")
    return int(tens or 1) * 10 + int(ones or 0) if ten else int(tens)
