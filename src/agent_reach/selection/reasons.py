"""Says in plain words why a candidate ranks where it does."""

from agent_reach.selection.entries import EXAMPLES, GIST, Entry
from agent_reach.selection.evidence import SIGNALS, Evidence
from agent_reach.selection.glossary import formal_words
from agent_reach.selection.profiles import example_text
from agent_reach.selection.words import shared_words

_MOST_WORDS = 8
_NEAR_ENOUGH = 0.15
_LIKENESS = ((0.55, "very close"), (0.35, "close"), (0.2, "loosely related"), (-1.0, "unrelated"))
_TOPICS = [SIGNALS.index(name) for name in ("card", "nearest_topic")]

FAR_DOWN = ("too far down the ranking to be compared closely",)


def reasons(evidence: Evidence, place: int) -> tuple[str, ...]:
    entry = evidence.entries[place]
    quotable = {example_text(example) for example in entry.profile.examples}
    public = "\n".join([*entry.texts[:EXAMPLES], *quotable])
    shared = shared_words(evidence.request.text, public)[:_MOST_WORDS]
    found = [f"shares the words: {', '.join(shared)}" if shared else "shares no telling word"]
    if formal := [word for word in formal_words(evidence.request.text) if _has(public, word)]:
        found.append(f"everyday wording for: {', '.join(formal)}")
    if any(vector is not None for vector in evidence.request.vectors):
        likeness = evidence.signals[place, _TOPICS].max()
        degree = next(name for least, name in _LIKENESS if likeness >= least)
        found.append(f"{degree} in meaning (similarity {likeness:.2f})")
    if (example := _nearest_example(evidence, place, entry)) is not None:
        found.append(
            f'nearest example: "{example}"' if example in quotable else "near an example not shown here"
        )
    return tuple(found)


def _has(text: str, formal: str) -> bool:
    return bool(shared_words(formal, text)) if formal.isascii() else formal[:2] in text or formal[-2:] in text


def _nearest_example(evidence: Evidence, place: int, entry: Entry) -> str | None:
    closeness = evidence.closeness[place][EXAMPLES - GIST :]
    if not len(closeness) or closeness.max() < _NEAR_ENOUGH:
        return None
    return entry.texts[EXAMPLES + int(closeness.argmax())]
