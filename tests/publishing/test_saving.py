"""Saves that the system reports. Looks are made by hand here, so whatever else is loaded was heard."""

import asyncio
import sys

import pytest

from agent_reach.clock import Clock
from agent_reach.publishing.watching import Watch
from agent_reach.registry.registry import Registry
from tests.support.backend import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reports saves.")


class Watched(Clock):
    def __init__(self, folder):
        self.a, self.b, self.loads, self.sound, self.pauses = (
            folder / "a.yaml",
            folder / "b.yaml",
            [],
            True,
            0,
        )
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
