"""The values that must appear in no text, trace, log or notice."""

from urllib.parse import quote, quote_plus

from agent_reach.model.json import Json, dumps

REDACTED = "[redacted]"
_SHORTEST = 6
"""Blanking every "T1" or "test" in a result would corrupt it and protect nothing."""


class Secrets:
    def __init__(self, *values: str) -> None:
        self._forms: tuple[str, ...] = ()
        self.add(*values)

    def __bool__(self) -> bool:
        return bool(self._forms)

    def add(self, *values: str) -> None:
        forms = set(self._forms)
        for value in values:
            if len(value) >= _SHORTEST:
                forms |= {value, quote(value, safe=""), quote_plus(value), dumps(value)[1:-1]}
        self._forms = tuple(sorted(forms, key=len, reverse=True))

    def scrub(self, text: str) -> str:
        for form in self._forms:
            if form in text:
                text = text.replace(form, REDACTED)
        return text

    def scrub_json(self, value: Json) -> Json:
        """`value` itself where it holds no secret, which is found out without walking it."""
        if not self._forms:
            return value
        text = dumps(value)
        return self._scrubbed(value) if any(form in text for form in self._forms) else value

    def _scrubbed(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self.scrub(key): self._scrubbed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._scrubbed(item) for item in value]
        if isinstance(value, str):
            return self.scrub(value)
        return REDACTED if isinstance(value, int) and str(value) in self._forms else value
