"""Text for models and people, in both languages. Each phrase lives beside the code that says it."""

import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

Language: TypeAlias = Literal["en", "zh"]

_HAN = re.compile("[\u4e00-\u9fff]")


@dataclass(frozen=True, slots=True)
class Phrase:
    en: str
    zh: str

    def __call__(self, language: Language, /, **fields: object) -> str:
        return (self.zh if language == "zh" else self.en).format(**fields)


def language_of(text: str) -> Language:
    return "zh" if _HAN.search(text) else "en"
