"""Manifests in files and folders."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agent_reach.model.capability import Capability
from agent_reach.model.errors import ConfigError, Problem
from agent_reach.model.route import Route
from agent_reach.registry.documents import Document, has_few_items, parse_document, read_bytes
from agent_reach.registry.lines import json_lines, yaml_lines
from agent_reach.registry.manifests import Definition, definitions_in
from agent_reach.registry.origin import Origin
from agent_reach.registry.pieces import json_pieces, yaml_pieces

_SUFFIXES = (".yaml", ".yml", ".json")
_LONG_BYTES = 32_000

_Known = dict[bytes, tuple[Capability | Route, tuple[str | int, ...]]]
"""By the fingerprint of an item: what it defines, and at which keys inside it."""


class Saved(NamedTuple):
    """The only file that has changed since the last reading."""

    path: Path
    content: bytes


class _Read(NamedTuple):
    content: bytes | None
    definitions: list[Definition]
    known: _Known


def files_under(path: Path) -> list[Path]:
    return sorted(map(Path, names_under(path)))


def names_under(path: Path) -> Iterator[str]:
    """The same files in no order, and as text: `Path`s cost more to make than the files do to find."""
    return _walk(str(path)) if path.is_dir() else iter([str(path)])


def is_manifest_name(name: str) -> bool:
    return name[0] not in ".~" and name.lower().endswith(_SUFFIXES)


def _walk(folder: str) -> Iterator[str]:
    """Editors' and archivers' own files, which start with `.` or `~`, are passed over."""
    with suppress(PermissionError, FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path) if entry.name[0] not in ".~" else ()
            elif is_manifest_name(entry.name) and (
                Path(entry).is_file() if entry.is_symlink() else entry.is_file()
            ):
                yield entry.path


class ManifestFiles:
    """One reading of them. What is written as `earlier` found it gives the same objects again.

    `earlier` must have met no problem, because those of unchanged text are not found again.
    """

    def __init__(
        self,
        earlier: "ManifestFiles | None" = None,
        *,
        besides: Path | None = None,
        saved: Saved | None = None,
    ) -> None:
        self._environment = dict(os.environ)
        if earlier and earlier._environment != self._environment:
            earlier = None
        self._earlier = earlier._read if earlier else {}
        self._unchanged = earlier._listed if earlier and saved else {}
        self._saved = {os.path.realpath(saved.path): saved.content} if saved else {}
        self._listed: dict[Path, list[tuple[Path, str]]] = {}
        self._read: dict[str, _Read] = {os.path.realpath(besides): _Read(None, [], {})} if besides else {}

    def content_of(self, file: Path) -> bytes | None:
        read = self._read.get(os.path.realpath(file))
        return read.content if read else None

    def definitions(self, path: Path, problems: list[Problem]) -> Iterator[Definition]:
        unchanged = self._unchanged.get(path)
        self._listed[path] = unchanged or [(file, os.path.realpath(file)) for file in files_under(path)]
        for file, real in self._listed[path]:
            # One may be named both by itself and through its folder.
            if real not in self._read:
                read = self._earlier.get(real)
                if not (read and unchanged) or real in self._saved:
                    read = _read(file, self._saved.get(real), read, problems)
                self._read[real] = read
                yield from read.definitions


def _read(file: Path, content: bytes | None, before: _Read | None, problems: list[Problem]) -> _Read:
    try:
        content = read_bytes(file) if content is None else content
        if before and before.content == content:
            return before
        if len(content) > _LONG_BYTES and (read := _by_items(file, content, before.known if before else {})):
            return read
        document = parse_document(content, str(file))
    except ConfigError as error:
        problems += error.problems
        return _Read(None, [], {})
    return _Read(content, list(definitions_in(document.data, Origin(document), problems, expand=True)), {})


def _by_items(file: Path, content: bytes, known: _Known) -> _Read | None:
    """None if the file is not one plain list, or has a fault: reading it whole then says where."""
    bare = content.removeprefix(b"\xef\xbb\xbf")
    is_json = file.suffix.lower() == ".json" or bare.lstrip()[:1] in b"{["
    pieces = (json_pieces if is_json else yaml_pieces)(bare, known) if has_few_items(content) else None
    if pieces is None:
        return None
    # Only a sound text has lines. All of this one has been parsed, now or earlier.
    document = Document(str(file), None, lambda: (json_lines if is_json else yaml_lines)(bare.decode()))
    read, problems = _Read(content, [], {}), list[Problem]()
    for keys, fingerprint, data in pieces:
        if fingerprint and (same := known.get(fingerprint)):
            read.definitions.append(Definition(same[0], Origin(document, keys + same[1])))
            read.known[fingerprint] = same
            continue
        found = list(definitions_in(data, Origin(document, keys), problems, expand=True))
        if problems:
            return None
        read.definitions.extend(found)
        if fingerprint and len(found) == 1:
            read.known[fingerprint] = (found[0].value, found[0].origin.keys[len(keys) :])
    return read
