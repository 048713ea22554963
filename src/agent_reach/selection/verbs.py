"""What a candidate does to its subject, as its name and the start of its description say.

An API has several operations on each subject, and a model finds them all alike.
"""

import re
from typing import NamedTuple

from agent_reach.selection.words import spaced, stem, words

ACTIONS = ("get", "list", "create", "update", "delete")
GET, LIST, CREATE, UPDATE, DELETE = range(len(ACTIONS))
READS, WRITES = frozenset({GET, LIST}), frozenset({CREATE, UPDATE, DELETE})

_PLAIN = {
    GET: "get read fetch retrieve show describe inspect lookup look calculate compute estimate determine "
    "predict convert provide 获取 查询 查看 读取 计算 估算 下载",
    LIST: "list search find locate browse 搜索 检索 查找 分页 列出",
    CREATE: "create add insert make register send submit generate reserve buy subscribe "
    "创建 新增 添加 新建 注册 登记 提交 发起 发送 预订 订阅 上传 导入 复制",
    UPDATE: "update edit modify replace rename move assign enable disable configure reschedule "
    "更新 修改 设置 编辑 更改 变更 重置",
    DELETE: "delete remove cancel revoke destroy purge terminate 删除 取消 移除 清空 撤销",
}
_AMBIGUOUS = {
    GET: "query check view download",
    CREATE: "book purchase place start schedule invite upload import copy",
    UPDATE: "patch set change reset",
    DELETE: "clear drop stop",
}
"""These are often nouns, or mean something else: `purchase_history`, `check_in`."""
_PLAIN_VERBS = {verb: action for action, verbs in _PLAIN.items() for verb in verbs.split()}
VERBS = _PLAIN_VERBS | {verb: action for action, verbs in _AMBIGUOUS.items() for verb in verbs.split()}
CHINESE_VERB = re.compile("|".join(verb for verb in VERBS if not verb.isascii()))
_BASE_FORMS = {verb + end: verb for verb in VERBS for end in ("", "s", "es")}
_BASE_FORMS |= {"returns": "get", "queries": "query", "modifies": "modify"}
_STEMS = {stem(verb): action for verb, action in _PLAIN_VERBS.items()}
_METHODS = {"POST": CREATE, "PUT": UPDATE, "PATCH": UPDATE, "DELETE": DELETE}

_ROUTE = re.compile(r"([A-Z]+) /")
_OPENING = re.compile(
    r"(?:(?:an?|this|use this|used) )?(?:(?:tool|function|endpoint|api) )?(?:to |partially )?(\w+)"
)
_FURTHER = re.compile(r"(?:,| or| and) (?!returns)(\w+)")
_FURTHER_CHINESE = re.compile(f"[或和与及并、/]({CHINESE_VERB.pattern})")
_SENTENCE_END = re.compile(r"[.;] |[\n。]")
_OPENING_CHARS = 10
_PLURAL = re.compile(r"\b(?:list|all)\b|(?<![su])(?<!detail)(?<!setting)(?<!ic)(?<!stat)s$")
_ABOUT_MANY = re.compile(r"^\w+ (?:a list|all)\b|列表|所有|全部")


class Operation(NamedTuple):
    actions: frozenset[int]
    """Empty when nothing says."""
    subject: frozenset[str]
    """The rest of its name."""


def operation(name: str, description: str, access_level: str | None) -> Operation:
    whole, own = (_split(each) for each in (name, name.rpartition(".")[2]))
    sentence = _SENTENCE_END.split(description, maxsplit=1)[0].casefold()
    route = _ROUTE.match(description)
    verbs = [] if route else _described(sentence)
    known = _PLAIN_VERBS if verbs else VERBS
    verbs += _named(own, _PLAIN_VERBS) or _named(own, known) or _named(whole, known)
    if access_level == "write":
        verbs = [verb for verb in verbs if verb in _PLAIN_VERBS or VERBS[verb] in WRITES]
    actions = {VERBS[verb] for verb in verbs}
    if route and not actions:
        # An imported operation with no summary. Many a POST only reads, so its name came first.
        actions = {_METHODS.get(route[1], GET)}
    if GET in actions and (_PLURAL.search(" ".join(own)) or _ABOUT_MANY.search(sentence)):
        actions = actions - {GET} | {LIST}
    subject = frozenset(stem(word) for word in whole if word not in VERBS)
    if CREATE in actions:
        # To create a cancellation is to cancel.
        actions |= {_STEMS[word] for word in subject & _STEMS.keys()} & WRITES
    if access_level == "write" and not actions:
        actions |= WRITES
    elif access_level == "read" and CREATE in actions:
        # It makes something only to show it, such as a report.
        actions |= READS
    return Operation(frozenset(actions), subject)


def _split(name: str) -> list[str]:
    return words(CHINESE_VERB.sub(r" \g<0> ", spaced(name)))


def _named(name: list[str], known: dict[str, int]) -> list[str]:
    """The verb comes first, as in `delete_list`, or else last, as in `shopping_list_update`."""
    verbs = [word for word in name if word in known]
    if verbs and ("or" in name or "and" in name or not verbs[0].isascii()):
        return verbs
    return verbs[:1] if verbs[:1] == name[:1] else verbs[-1:]


def _described(sentence: str) -> list[str]:
    if first := CHINESE_VERB.search(sentence, 0, _OPENING_CHARS):
        # 取消原因查询 only reads.
        return ["查询"] if sentence.endswith("查询") else [first[0], *_FURTHER_CHINESE.findall(sentence)]
    opening = _OPENING.match(sentence)
    if not opening or opening[1] not in _BASE_FORMS:
        return []
    said = [word for word in (opening[1], *_FURTHER.findall(sentence)) if word in _BASE_FORMS]
    # A word in another form is a noun: "Get a flight, with times and stops".
    return [_BASE_FORMS[word] for word in said if (word in VERBS) == (said[0] in VERBS)]
