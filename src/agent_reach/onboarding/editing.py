"""Changes YAML by inserting text, so that everything else stays as its author wrote it, byte for byte."""

import copy
import json
import re
from collections.abc import Sequence
from textwrap import indent

import yaml

from agent_reach.model.errors import ConfigError, Place, Problem
from agent_reach.model.json import Json, JsonObject
from agent_reach.registry.documents import parse_document

_PLAIN = re.compile(r"(?!(true|false|null|yes|no|on|off|y|n)$)[^\W\d][\w.-]*", re.IGNORECASE | re.ASCII)


def flow(value: Json) -> str:
    """`value` on one line. No text can end its quotes or its line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)


def comment(words: str) -> str:
    return "# " + one_line(words)


def one_line(words: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in words).split())


class Editor:
    def __init__(self, text: str, name: str) -> None:
        self._name = name
        self._start = "\ufeff" if text.startswith("\ufeff") else ""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text.removeprefix("\ufeff")
        self._data: JsonObject = parse_document(text, name).data or {}

    @property
    def text(self) -> str:
        return self._start + self._text

    def get(self, *keys: str) -> Json:
        node: Json = self._data
        for key in keys:
            node = node.get(key) if isinstance(node, dict) else None
        return node

    def add(self, keys: Sequence[str], entry: str) -> None:
        """Put an entry, written as block YAML with any comments, into the mapping at `keys`."""
        data = parse_document(entry, "entry").data
        if keys and not self.get(*keys):
            if keys[-1] in (self.get(*keys[:-1]) or {}):
                self.replace(keys, data, block=entry)
            else:
                self.add(keys[:-1], f"{flow(keys[-1])}:\n{indent(entry, '  ')}")
            return
        node = self._node(keys)
        if node is None:
            edited = self._after(len(self._text), f"\n{entry}" if self._text.strip() else entry)
        elif node.flow_style:
            edited = self._into_flow(node, flow(data)[1:-1])
        else:
            margin = " " * node.value[0][0].start_mark.column
            edited = self._after(_end(node), indent(entry, margin) if keys else f"\n{entry}")
        self._accept(edited, keys, (self.get(*keys) or {}) | data)

    def append(self, keys: Sequence[str], item: Json, note: str = "") -> None:
        """Put an item into the list at `keys`, which may be missing, blank or written as its only item."""
        items, block = self.get(*keys), f"- {flow(item)}" + (f"  {comment(note)}" if note else "") + "\n"
        if keys[-1] not in (self.get(*keys[:-1]) or {}):
            self.add(keys[:-1], f"{flow(keys[-1])}:\n  {block}")
        elif not items:
            self.replace(keys, [item], block=block)
        elif not isinstance(items, list):
            self.replace(keys, [items, item])
        elif (node := self._node(keys)).flow_style:
            self._accept(self._into_flow(node, flow(item)), keys, [*items, item])
        else:
            self._accept(self._after(_end(node), " " * node.start_mark.column + block), keys, [*items, item])

    def replace(self, keys: Sequence[str], value: Json, *, block: str | None = None) -> None:
        """Set a value that is there. `block` is how to write it below its key, where there is room."""
        node, parent = self._node(keys), self._node(keys[:-1])
        start, end = node.start_mark.index, _end(node)
        if block is None or parent.flow_style:
            edited = self._text[:start] + " " * (start == end) + flow(value) + self._text[end:]
        else:
            margin = " " * (parent.value[0][0].start_mark.column + 2)
            edited = self._after(end, indent(block, margin))
            edited = edited[:start].rstrip(" ") + edited[end:]
        self._accept(edited, keys, value)

    def _node(self, keys: Sequence[str]) -> Json:
        """With the pure-Python parser, whose marks count characters."""
        node = yaml.compose(self._text, yaml.BaseLoader)
        for key in keys:
            pairs = node.value if isinstance(node, yaml.MappingNode) else ()
            node = next((value for name, value in pairs if name.value == key), None)
            if node is None:
                raise self._by_hand(keys)
        return node

    def _after(self, index: int, lines: str) -> str:
        """The text with `lines` below the line that ends at or after `index`."""
        end = self._text.find("\n", max(index - 1, 0)) + 1 or len(self._text)
        head = self._text[:end]
        gap = self._newline if head and not head.endswith("\n") else ""
        return head + gap + lines.replace("\n", self._newline) + self._text[end:]

    def _into_flow(self, node: Json, item: str) -> str:
        end = _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
        return f"{self._text[:end]}, {item}{self._text[end:]}"

    def _accept(self, edited: str, keys: Sequence[str], value: Json) -> None:
        """Only if nothing else changed: through an anchor, an edit to one role could widen another."""
        expected = holder = {"": copy.deepcopy(self._data)}
        *parents, last = "", *keys
        for key in parents:
            holder = holder[key]
        holder[last] = value
        try:
            data = parse_document(edited, self._name).data
        except ConfigError:
            data = None
        if data != expected[""]:
            raise self._by_hand(keys)
        self._text, self._data = edited, data

    def _by_hand(self, keys: Sequence[str]) -> ConfigError:
        message = f"`{'.'.join(keys)}` cannot be changed without changing something else, so nothing was."
        return ConfigError([Problem(message, "Write it out without anchors or aliases.", Place(self._name))])


def _end(node: Json) -> int:
    """A block's own end mark lies past the comments that belong to whatever follows it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)
