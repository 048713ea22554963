"""Saves that the system reports. Looks are made by hand here, so whatever else is loaded was heard."""

import asyncio
import errno
import shutil
import sys

import pytest

from agent_reach.clock import Clock
from agent_reach.publishing.watching import Watch
from agent_reach.registry.manifest_files import Saved
from agent_reach.registry.registry import Registry
from tests.support.backend import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reports saves.")


class Watched(Clock):
    def __init__(self, folder):
        self.a, self.b = folder / "a.yaml", folder / "more" / "b.yaml"
        self.loads, self.sound, self.pauses = [], True, 0
        self.b.parent.mkdir()
        self.a.write_text("[]")
        self.b.write_text("[]")
        self.watch = Watch(Registry(root=folder, manifests="."), self.reload, self)

    async def reload(self, saved):
        self.loads.append(saved and (saved.path.name, saved.content))
        return self.sound

    async def sleep(self, delay_s):
        self.pauses += 1

    async def look_twice(self):
        await self.watch.tick()
        await self.watch.tick()

    async def heard(self):
        """What is loaded once the listener has dealt with all that has happened."""
        pauses = self.pauses
        await until(lambda: self.pauses > pauses)
        await asyncio.sleep(0.02)
        loads, self.loads = self.loads, []
        return loads


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
async def files(tmp_path):
    files = Watched(tmp_path)
    listening = asyncio.create_task(files.watch.listen())
    await until(lambda: files.watch._saves)
    await files.look_twice()
    files.loads.clear()
    yield files
    listening.cancel()
    await asyncio.gather(listening, return_exceptions=True)


async def test_a_save_in_place_or_by_renaming_is_loaded_alone_and_once(files):
    files.a.write_text("one")
    assert await files.heard() == [("a.yaml", b"one")]
    (draft := files.b.with_name(".b.tmp")).write_text("two")
    draft.replace(files.b)
    assert await files.heard() == [("b.yaml", b"two")]
    await files.look_twice()
    assert files.loads == []


async def test_a_file_is_not_loaded_until_its_writer_closes_it(files):
    with files.a.open("wb", buffering=0) as file:
        file.write(b"half")
        assert await files.heard() == []
        file.write(b" and half")
    assert await files.heard() == [("a.yaml", b"half and half")]


async def test_a_file_that_is_written_in_parts_waits_until_it_holds_still(files):
    for text in ("", "one", "one and two"):
        files.a.write_text(text)
        assert await files.heard() == []
    await files.look_twice()
    assert files.loads == [None]


@pytest.mark.parametrize(
    "other",
    [
        lambda files: files.b.write_text("two"),
        lambda files: files.b.unlink(),
        lambda files: files.b.with_name("new.json").write_text("{}"),
        lambda files: files.b.with_name("folder").mkdir(),
    ],
)
async def test_changes_to_several_files_are_loaded_together(files, other):
    other(files)
    files.a.write_text("one")
    assert await files.heard() == []
    await files.look_twice()
    assert files.loads == [None]
    files.a.write_text("later")
    assert await files.heard() == [None, ("a.yaml", b"later")]


async def test_while_one_file_is_refused_no_other_is_loaded_alone(files):
    files.sound = False
    files.a.write_text("broken")
    assert await files.heard() == [("a.yaml", b"broken")]
    files.b.write_text("two")
    assert await files.heard() == []


async def test_after_a_load_that_crashed_no_other_file_is_loaded_alone(files, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(files.watch, "_reload", failing(MemoryError()))
        files.a.with_name("new.json").write_text("{}")
        await files.look_twice()
    await files.look_twice()
    files.b.write_text("two")
    assert await files.heard() == []


async def test_a_folder_that_was_replaced_is_heard_again(files):
    shutil.rmtree(files.b.parent)
    files.b.parent.mkdir()
    files.b.write_text("[]")
    await files.heard()
    await files.look_twice()
    files.a.write_text("one")
    files.b.write_text("two")
    assert await files.heard() == [None]


async def test_while_a_folder_cannot_be_heard_no_file_is_loaded_alone(files, monkeypatch):
    monkeypatch.setattr(
        "inotify_simple.INotify.add_watch", failing(OSError(errno.ENOSPC, "No watch is left"))
    )
    (unheard := files.a.parent / "new" / "c.yaml").parent.mkdir()
    unheard.write_text("[]")
    await files.heard()
    await files.look_twice()
    unheard.write_text("three")
    files.a.write_text("one")
    assert await files.heard() == [None]
    await files.look_twice()
    assert files.loads == [None]


async def test_with_no_listener_to_be_had_the_looks_load_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr("inotify_simple.INotify", failing(OSError(errno.EMFILE, "Too many")))
    files = Watched(tmp_path)
    await files.watch.listen()
    await files.look_twice()
    files.loads.clear()
    files.a.write_text("one")
    await files.look_twice()
    assert files.loads == [None]


def test_a_list_that_stops_between_items_which_end_alike_may_be_unfinished(tmp_path):
    items = [b"- name: tool%d\n  access_level: read\n  executor: builtins:dict\n" % n for n in range(4)]
    (file := tmp_path / "m.yaml").write_bytes(whole := b"".join(items))
    registry = Registry(root=tmp_path, manifests=file.name)
    assert all(registry.may_be_unfinished(Saved(file, whole[:end])) for end in range(len(whole)))
    assert not registry.may_be_unfinished(Saved(file, whole.replace(b"tool1", b"t")))
