"""The line of every key and item of a well-formed text. A second pass, made only when someone asks."""

import json
import re
from dataclasses import dataclass, field

import yaml


@dataclass(slots=True)
class Lines:
    line: int
    children: dict[str | int, "Lines"] = field(default_factory=dict)
    repeats: list[tuple[str, int, int]] = field(default_factory=list)
    """At the top only: each key that was written twice, with both lines."""


class _Builder:
    def __init__(self) -> None:
        self.documents = Lines(1)
        self._open = [(self.documents, False)]
        self._keyed: Lines | None = None

    def value(self, line: int, text: str = "") -> Lines:
        """Note a key or a value. A value in a mapping is placed at its key."""
        holder, is_mapping = self._open[-1]
        if self._keyed is not None:
            lines, self._keyed = self._keyed, None
            return lines
        lines = Lines(line)
        if not is_mapping:
            holder.children[len(holder.children)] = lines
            return lines
        if text in holder.children:
            self.documents.repeats.append((text, holder.children[text].line, line))
        self._keyed = holder.children[text] = lines
        return lines

    def open(self, line: int, *, is_mapping: bool) -> None:
        self._open.append((self.value(line), is_mapping))

    def close(self) -> None:
        self._open.pop()

    def top(self) -> Lines:
        top = self.documents.children[0] if len(self.documents.children) == 1 else self.documents
        top.repeats = self.documents.repeats
        return top


def yaml_lines(text: str) -> Lines:
    builder = _Builder()
    empty_document = False
    for event in yaml.parse(text, Loader=yaml.CBaseLoader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.CollectionStartEvent):
            builder.open(line, is_mapping=isinstance(event, yaml.MappingStartEvent))
        elif isinstance(event, yaml.CollectionEndEvent):
            builder.close()
        elif isinstance(event, yaml.AliasEvent):
            builder.value(line, f"*{event.anchor}")
        elif isinstance(event, yaml.ScalarEvent) and (event.value or not empty_document):
            builder.value(line, event.value)
        empty_document = isinstance(event, yaml.DocumentStartEvent)
    return builder.top()


_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\n{}\[\]]|[^\s,:{}\[\]"]+')


def json_lines(text: str) -> Lines:
    builder = _Builder()
    line = 1
    for token in _JSON_TOKEN.findall(text):
        if token == "\n":
            line += 1
        elif token in "{[":
            builder.open(line, is_mapping=token == "{")
        elif token in "}]":
            builder.close()
        else:
            builder.value(line, json.loads(token) if "\\" in token else token[1:-1])
    return builder.top()
