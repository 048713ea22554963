"""Puts `${VARIABLE}` where a desktop client's settings hold a secret."""

import re
from itertools import pairwise
from pathlib import Path

from agent_reach.onboarding.names import variable_name

_SECRET_NAME = re.compile(
    r"key|token|secret|passw|passphrase|pwd|credential|auth|cookie|session|bearer|signature|dsn|webhook"
    r"|(?<![a-z])(pass|pat|pin|pw|sig|ak|sk)(?![a-z])",
    re.IGNORECASE,
)
_SETTING_NAME = re.compile(r"[_-](path|file|dir|mode|type|method|enabled|timeout)$", re.IGNORECASE)
_PATH = re.compile(r"(~|\.{0,2}|[A-Za-z]:)[/\\][^\n=+]*")
_PLAIN_ADDRESS = re.compile(r"[a-z][\w+.-]*://[^@?#\s]*")
_WORDS = re.compile(r"[\w ,./:+*-]{0,60}")
_RANDOM = re.compile(
    r"(?=[\w-]*?\d[a-z]+\d)[\w-]{16,}|[a-z0-9]{28,}|^sk-|^gh[pousr]_|^xox.-", re.I | re.ASCII
)
_USER_INFO = re.compile(r"(?<=://)[^/?#\s]+(?=@)")
_QUERY_PAIR = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]+)")
_NAMED_VALUE = re.compile(r"([\w.-]+)(=|:(?!//) ?)(.+)", re.DOTALL)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token|Bot) +", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(?:(env|input):)?([^{}]*)\}")
_OURS = re.compile(r"[A-Za-z_]\w*(:-.*)?", re.ASCII)


class Placeholders:
    """In `env` and `headers` a value is a secret unless it is plainly a setting. Elsewhere, the reverse."""

    def __init__(self, workspace: Path) -> None:
        self._known = {"workspaceFolder": str(workspace), "userHome": str(Path.home()), "pathSeparator": "/"}
        self._values: dict[str, str] = {}
        self._source = ""
        self._taken: dict[str, str] = {}

    def begin(self, source: str) -> None:
        self._source, self._taken = source, {}

    def taken(self) -> dict[str, str]:
        """The secrets of the source that was begun last, by variable."""
        return self._taken

    def in_text(self, text: str) -> str:
        """Clients have variables of their own, such as `${env:HOME}` and `${input:api-key}`."""

        def ours(found: re.Match[str]) -> str:
            if not found[1] and found[2] in self._known:
                return self._known[found[2]]
            return f"${{{found[2] if _OURS.fullmatch(found[2]) else variable_name(found[2])}}}"

        return _VARIABLE.sub(ours, text)

    def in_env(self, name: str, value: str) -> str:
        return self.in_text(value) if _is_setting(name, value) else self._hidden(value, name)

    def in_header(self, name: str, value: str) -> str:
        if _is_setting(name, value):
            return self.in_text(value)
        if scheme := _SCHEME.match(value):
            return scheme[0] + self._hidden(value[scheme.end() :], self._source, "token")
        return self._hidden(value, self._source, name.lower().removeprefix("x-"))

    def in_address(self, url: str, *, in_path: bool = True) -> str:
        """Hosted MCP servers put a key in the path, where a description's address has a commit's hash."""

        def in_query(pair: re.Match[str]) -> str:
            return f"{pair[1]}={self._in_pair(pair[1], pair[2])}"

        url = _USER_INFO.sub(lambda found: self._hidden(found[0], self._source, "login"), self.in_text(url))
        start, mark, query = url.partition("?")
        steps = start.split("/")
        steps[3:] = [self._in_pair("", step) if in_path else step for step in steps[3:]]
        return "/".join(steps) + _QUERY_PAIR.sub(in_query, mark + query)

    def in_command(self, words: list[str]) -> list[str]:
        written = [self.in_text(words[0])]
        for before, word in pairwise(words):
            is_value = before.startswith("-") and "=" not in before and not word.startswith("-")
            if is_value and _is_secret_name(before) and not _PATH.fullmatch(word):
                written.append(self._hidden(word, self._source, before))
            elif word.startswith("{") and _SECRET_NAME.search(word):
                written.append(self._hidden(word, self._source, "config"))
            elif (pair := _NAMED_VALUE.fullmatch(word)) and _is_secret_name(pair[1]):
                written.append(pair[1] + pair[2] + self.in_header(pair[1], pair[3]))
            elif "://" in word:
                written.append(self.in_address(word))
            else:
                written.append(self._in_pair("", word))
        return written

    def _in_pair(self, name: str, value: str) -> str:
        if _is_secret_name(name) or (_RANDOM.match(value) and not re.search(r"[/\\@]", value)):
            return self._hidden(value, self._source, name or "key")
        return self.in_text(value)

    def _hidden(self, value: str, *words: str) -> str:
        if _VARIABLE.fullmatch(value) and ":-" not in value:
            return self.in_text(value)
        name = variable_name(*words)
        # Two servers may each have an API_KEY of their own.
        if self._values.get(name, value) != value and words[0] != self._source:
            name = variable_name(self._source, *words)
        while self._values.setdefault(name, value) != value:
            name += "_2"
        self._taken[name] = value
        return f"${{{name}}}"


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _SETTING_NAME.search(name)


def _is_setting(name: str, value: str) -> bool:
    value = _VARIABLE.sub(lambda found: found[2].partition(":-")[2], value)
    if not _SCHEME.sub("", value):
        return True
    if _is_secret_name(name) or _RANDOM.search(value) or _SCHEME.match(value):
        return False
    return any(shape.fullmatch(value) for shape in (_PATH, _PLAIN_ADDRESS, _WORDS))
