"""A backend's own words: finding them in its answer, and making them fit for a model to read."""

import html
import ipaddress
import re

from agent_reach.model.json import Json
from agent_reach.results.paths import folded

_WORDS = (
    *("message", "msg", "errmsg", "errormessage", "errormsg", "errordescription", "submsg", "retmsg"),
    *("detail", "error", "errors", "reason", "description", "title"),
)
_DEBUGGING = frozenset({"stack", "stacktrace", "trace", "traceback", "backtrace", "exception"})
_ADDRESS = "[internal address]"
_LONGEST = 20_000

_PYTHON_STACK = re.compile(r"Traceback \(most recent call last\):(?:\r?\n[ \t]+[^\n]*)*")
_FRAME = re.compile(
    r"""(?mx)
      File\ "[^"\n]{1,300}",\ line\ \d+(?:,\ in\ \S+)?                  # Python
    | ^[ \t]+(?:at\ [^\n]*[:()][^\n]*|from\ \S+:\d+[^\n]*|\.\.\.\ \d+\ more)  # Java, JavaScript, .NET, Ruby
    | \bat\ [\w$.<>]{1,200}\ ?\([^()\n]{1,300}:\d+\)                    # the same, on one line
    | ^\#\d+\ [/{][^\n]*                                                # PHP
    | goroutine\ \d+\ \[[\s\S]*                                         # Go
    | (?<![\w/.:])(?:/|[A-Z]:\\)[\w./\\@-]{1,300}\.(?:py|js|ts|java|go|rb|php|cs):\d+
    """
)
_UNSEEN = re.compile(r"(?is)<(script|style)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)")
_TAG = re.compile(r"<[/!?]?[A-Za-z][^<>]{0,2000}>")
_MARKUP = re.compile(r"(?i)</[a-z][\w:-]*>|<(?:br|hr|img|html|body|script|!doctype)\b")
_URL = re.compile(
    r"(?i)\b([a-z][a-z0-9+]{1,20})://([^\s/@\"'<>]*@)?(\[[\da-f:]+\]|[\w.-]*)[^\s\"'<>，。）)]*"
)
_HOST = re.compile(
    r"(?ai)(?<![\w.-])(\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]{2,39}\]|localhost"
    r"|[a-z][\w.-]{0,200}\.(?:internal|local|svc|lan|corp|intranet))(?::\d{1,5})?(?![\w-]|\.\w)"
)


def words_of(data: Json, depth: int = 3) -> str:
    """The reason that an error body gives, or nothing."""
    if isinstance(data, str):
        return data
    if depth and isinstance(data, list):
        return "; ".join(filter(None, (words_of(item, depth - 1) for item in data[:5])))
    if depth and isinstance(data, dict):
        fields = {folded(key): value for key, value in data.items()}
        return next(filter(None, (words_of(fields.get(name), depth - 1) for name in _WORDS)), "")
    return ""


def cleaned(text: str) -> str:
    """On one line, without stack traces, internal addresses or markup."""
    text = text[:_LONGEST]
    if _MARKUP.search(text):
        text = html.unescape(_TAG.sub(" ", _UNSEEN.sub(" ", text)))
    text = _FRAME.sub(" ", _PYTHON_STACK.sub(" ", text))
    text = _URL.sub(lambda url: url[0] if _is_public(url) else _ADDRESS, text)
    text = _HOST.sub(lambda host: _ADDRESS if _is_internal(host[1]) else host[0], text)
    return " ".join(text.split())


def cleaned_data(data: Json) -> Json:
    if isinstance(data, dict):
        return {key: cleaned_data(value) for key, value in data.items() if folded(key) not in _DEBUGGING}
    if isinstance(data, list):
        return [cleaned_data(item) for item in data]
    return cleaned(data) if isinstance(data, str) else data


def _is_public(url: re.Match[str]) -> bool:
    scheme, login, host = url.groups()
    return scheme.lower() in ("http", "https") and not login and not _is_internal(host)


def _is_internal(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host.strip("[]")).is_global
    except ValueError:
        return host[-1:].isalpha() and _HOST.fullmatch(host) is not None if "." in host else ":" not in host
