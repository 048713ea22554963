"""What a candidate does to its subject, as its name and the start of its description say.

An API has several operations on each subject, and a model finds them all alike.
"""

import re
from typing import NamedTuple

from agent_reach.selection.words import spaced, stem, words

ACTIONS = ("get", "list", "create", "update", "delete")
GET, LIST, CREATE, UPDATE, DELETE = range(len(ACTIONS))

_VERBS = {
    GET: "get read fetch retrieve show describe inspect lookup look calculate compute estimate determine "
    "predict convert provide query check view download 获取 查询 查看 读取 计算 估算 下载",
    LIST: "list search find locate browse 搜索 检索 查找 分页 列出",
    CREATE: "create add insert make register send submit generate reserve buy subscribe "
    "book purchase place start schedule invite upload import copy "
    "创建 新增 添加 新建 注册 登记 提交 发起 发送 预订 订阅 上传 导入 复制",
    UPDATE: "update edit modify replace rename move assign enable disable configure reschedule "
    "patch set change reset 更新 修改 设置 编辑 更改 变更 重置",
    DELETE: "delete remove cancel revoke destroy purge terminate clear drop stop 删除 取消 移除 清空 撤销",
}
VERBS = {verb: action for action, verbs in _VERBS.items() for verb in verbs.split()}
_ALSO_NOUNS = frozenset(
    words("query check view download book purchase place start schedule invite upload import copy")
    + words("patch set change reset drop stop")
)
_DESCRIBING = VERBS | {"returns": GET, "modifies": UPDATE, "queries": GET}
_DESCRIBING |= {verb + end: action for verb, action in VERBS.items() for end in ("s", "es")}
_METHODS = {"GET": GET, "POST": CREATE, "PUT": UPDATE, "PATCH": UPDATE, "DELETE": DELETE}
CHINESE_VERB = re.compile("|".join(verb for verb in VERBS if not verb.isascii()))

_ROUTE = re.compile(r"([A-Z]+) /")
_OPENING = re.compile(
    r"(?:(?:an?|this|use this|used) )?(?:(?:tool|function|endpoint|api) )?(?:to |\w+ly )?(\w+)"
)
_FURTHER = re.compile(r"(?:,| or| and) (\w+)")
_FURTHER_CHINESE = re.compile(f"[或和与及并、/]({CHINESE_VERB.pattern})")
_SENTENCE_END = re.compile(r"[.;] |[\n。]")
_OPENING_CHARS = 10
_PLURAL = re.compile(r"\b(?:list|all)\b|(?<![su])(?<!detail)(?<!setting)(?<!ic)(?<!stat)s$")
_ABOUT_MANY = re.compile(r"^\w+ (?:a list|all)\b|列表|所有|全部")


class Does(NamedTuple):
    actions: frozenset[int]
    """Empty when neither says."""
    subject: frozenset[str]
    """The rest of its name."""


def does(name: str, description: str) -> Does:
    own = words(spaced(name.rpartition(".")[2]))
    sentence = _SENTENCE_END.split(description, 1)[0].casefold()
    described = _described(sentence)
    actions = described | _named(own, nouns_too=not described)
    if route := _ROUTE.match(description):
        # An imported operation with no summary. Many a POST only reads, so the name comes first.
        actions = _named(own, nouns_too=True) or {_METHODS.get(route[1], GET)}
    if GET in actions and (_PLURAL.search(" ".join(own)) or _ABOUT_MANY.search(sentence)):
        actions = actions - {GET} | {LIST}
    subject = words(CHINESE_VERB.sub(" ", spaced(name)))
    return Does(frozenset(actions), frozenset(stem(word) for word in subject if word not in VERBS))


def _named(name: list[str], *, nouns_too: bool) -> set[int]:
    """The verb comes first, as in `delete_list`, or else last, as in `shopping_list_update`."""
    verbs = [verb for word in name for verb in CHINESE_VERB.findall(word) or [word]]
    known = [verb for verb in verbs if verb in VERBS]
    known = [verb for verb in known if verb not in _ALSO_NOUNS] or known * nouns_too
    return {VERBS[known[0 if known[0] == verbs[0] else -1]]} if known else set()


def _described(sentence: str) -> set[int]:
    if first := CHINESE_VERB.search(sentence, 0, _OPENING_CHARS):
        return {VERBS[verb] for verb in (first[0], *_FURTHER_CHINESE.findall(sentence))}
    opening = _OPENING.match(sentence)
    if not opening or opening[1] not in _DESCRIBING:
        return set()
    further = [verb for verb in _FURTHER.findall(sentence) if verb != "returns"]
    return {_DESCRIBING[verb] for verb in (opening[1], *further) if verb in _DESCRIBING}
