"""Says in plain words why a candidate ranks where it does."""

from agent_reach.model.phrasebook import MATCHES
from agent_reach.selection.entries import Entry
from agent_reach.selection.evidence import SIGNALS, Evidence
from agent_reach.selection.glossary import formal_words
from agent_reach.selection.profiles import EXAMPLES, example_text
from agent_reach.selection.verbs import CREATE, DELETE, GET, LIST, UPDATE
from agent_reach.selection.words import shared_words

_MOST_WORDS = 8
_NEAR_ENOUGH = 0.15
_ACTION, _UNLIKELY_ACTION = SIGNALS.index("action"), -2
_TOPICS = [SIGNALS.index(name) for name in ("card", "nearest_topic")]

FAR_DOWN = (MATCHES.add("too far down the ranking to be compared closely", "排名靠后，未作细致比较")(),)
_SHARES = MATCHES.add("shares the words: {words}", "共有词语：{words}")
_SHARES_NONE = MATCHES.add("shares no telling word", "没有共同的关键词")
_EVERYDAY = MATCHES.add("everyday wording for: {words}", "口语说法，对应：{words}")
_LIKENESS = (
    (0.55, MATCHES.add("very close in meaning (similarity {n})", "语义非常接近（相似度 {n}）")),
    (0.35, MATCHES.add("close in meaning (similarity {n})", "语义接近（相似度 {n}）")),
    (0.2, MATCHES.add("loosely related in meaning (similarity {n})", "语义略有关联（相似度 {n}）")),
    (-1.0, MATCHES.add("unrelated in meaning (similarity {n})", "语义无关（相似度 {n}）")),
)
_READ = MATCHES.add("the request seems to ask to read instead", "请求似乎是要查询，而非此操作")
_OTHER_ACTION = {
    GET: _READ,
    LIST: _READ,
    CREATE: MATCHES.add("the request seems to ask to create instead", "请求似乎是要新建，而非此操作"),
    UPDATE: MATCHES.add("the request seems to ask to update instead", "请求似乎是要修改，而非此操作"),
    DELETE: MATCHES.add("the request seems to ask to delete instead", "请求似乎是要删除，而非此操作"),
}
_EXAMPLE = MATCHES.add('nearest example: "{example}"', "最接近的示例：“{example}”")
_UNSHOWN_EXAMPLE = MATCHES.add("near an example not shown here", "与一条未在此显示的示例相近")


def reasons(evidence: Evidence, place: int) -> tuple[str, ...]:
    entry = evidence.entries[place]
    quotable = {example_text(example) for example in entry.profile.examples}
    public = "\n".join([*entry.texts[:EXAMPLES], *quotable])
    shared = shared_words(evidence.request.text, public)[:_MOST_WORDS]
    found = [_SHARES(words=", ".join(shared)) if shared else _SHARES_NONE()]
    if formal := [word for word in formal_words(evidence.request.text) if _has(public, word)]:
        found.append(_EVERYDAY(words=", ".join(formal)))
    if any(vector is not None for vector in evidence.request.vectors):
        likeness = evidence.signals[place, _TOPICS].max()
        degree = next(said for least, said in _LIKENESS if likeness >= least)
        found.append(degree(n=f"{likeness:.2f}"))
    if entry.operation.actions and evidence.signals[place, _ACTION] < _UNLIKELY_ACTION:
        found.append(_OTHER_ACTION[int(evidence.request.action_chances.argmax())]())
    if (example := _nearest_example(evidence, place, entry)) is not None:
        found.append(_EXAMPLE(example=example) if example in quotable else _UNSHOWN_EXAMPLE())
    return tuple(found)


def _has(text: str, formal: str) -> bool:
    return bool(shared_words(formal, text)) if formal.isascii() else formal[:2] in text or formal[-2:] in text


def _nearest_example(evidence: Evidence, place: int, entry: Entry) -> str | None:
    start = (evidence.examples[:place] + 1).sum()
    closeness = evidence.closeness[start + 1 :][: evidence.examples[place]]
    if not len(closeness) or closeness.max() < _NEAR_ENOUGH:
        return None
    return entry.texts[EXAMPLES + int(closeness.argmax())]
