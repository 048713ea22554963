"""Two intents whose manifests both claim the same wording."""

import re

from agent_reach.model.capability import Capability

_PIECE = re.compile(r"[\u4e00-\u9fff]|[a-z0-9]+")


def tell_apart(text: str, first: list[Capability], second: list[Capability]) -> bool:
    """False for a request that is like an example of both, and has no word that only one of them uses.

    The ranker would still prefer one, for reasons that the user never gave.
    """
    examples = [{example for path in paths for example in path.examples} for paths in (first, second)]
    asked, shared = _pieces(text), map(_pieces, examples[0] & examples[1])
    if not any(2 * len(asked & each) > len(each) for each in shared):
        return True
    words = [
        _pieces(" ".join(text for path in paths for text in (path.name, path.description, *path.examples)))
        for paths in (first, second)
    ]
    return bool(asked & (words[0] ^ words[1]))


def _pieces(text: str) -> set[str]:
    return set(_PIECE.findall(text.casefold()))
