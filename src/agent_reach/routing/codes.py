"""Identifiers in a request, for a field whose schema does not say what one looks like."""

import re

from agent_reach.routing.fields import Field

TOKEN = re.compile(r"#?[A-Za-z0-9](?:[A-Za-z0-9_@.+/-]{0,126}[A-Za-z0-9])?")

_NO_CODE = re.compile(
    r".*@.*|\d{4}[-/.]\d\d?(?:[-/.]\d\d?)?(?:T\d\d)?|\d\d?/\d\d?(?:/\d+)?|\d+\.\d+|\d+(?:st|nd|rd|th|[ap]m|kg|g|ml)"
)
"""An address, a date or an amount."""
_UNIT = re.compile(
    r"\s*(?:[年月日号天周点元块个件台张次份单]|分钟|小时"
    r"|(?:minute|hour|day|week|month|year|dollar|euro|yuan|item|time|more)s?\b)",
    re.I,
)
_UNMISTAKABLE = re.compile(r"#\w*\d{3}\w*|[A-Za-z]{1,8}(?:[-_][A-Za-z]*\d{3}[\w-]*|\d{6}\w*)|\d{12,}")
"""No product's name, amount or phone number has this look."""
_LIKELY = re.compile(r"#?[A-Z]{1,4}[-_]?\d[\w-]*|#?\d{4,10}")
_LINK = r"(?:\s|[:#=是为]|\bis\b)*$"
_SUFFIX = r"\s*(?:编?号码?|编码|no\.?|number|id|code)"
_NAMES_SOMETHING = re.compile(rf"(?:[a-z] (?:no\.?|number|id|code)|sku|phone|号码?|电话|手机){_LINK}", re.I)
_REACH = 40


def is_code(found: re.Match[str]) -> bool:
    """Whether a token could identify something."""
    token = found[0]
    if _NO_CODE.fullmatch(token) or not re.search(r"\d", token):
        return False
    return not token.isdigit() or (len(token) > 2 and not _UNIT.match(found.string, found.end()))


def is_introduced(field: Field, found: re.Match[str]) -> bool:
    """As in "order 88123" and "订单号是 7". In "order 2 cups" the number is too short to be one."""
    before, nouns = _before(found), "|".join(map(re.escape, field.nouns))
    if re.search(rf"(?<![a-z])(?:{nouns}){_SUFFIX}{_LINK}", before, re.I):
        return found[0].isdigit() or is_code(found)
    return is_code(found) and re.search(rf"(?<![a-z])(?:{nouns}){_LINK}", before, re.I) is not None


def stands_alone(found: re.Match[str]) -> bool:
    """It is plainly an identifier, and the words before it do not say of what."""
    return _UNMISTAKABLE.fullmatch(found[0]) is not None and not _NAMES_SOMETHING.search(_before(found))


def could_answer(found: re.Match[str]) -> bool:
    """Less will do where an identifier is expected."""
    return bool(
        is_code(found) and _LIKELY.fullmatch(found[0]) and not _NAMES_SOMETHING.search(_before(found))
    )


def _before(found: re.Match[str]) -> str:
    return found.string[max(found.start() - _REACH, 0) : found.start()]
