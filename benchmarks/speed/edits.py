"""How soon an edit on disk is live among 10,000 capabilities: `python -m benchmarks.speed.edits`."""

import asyncio
import gc
import json
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from agent_reach import Reach
from agent_reach.gateway.serving import collect_less

EDITED = {"name": "edited", "description": "ITS_VERSION", "access_level": "read", "executor": "builtins:dict"}
EDITS = 5


def lay_out(folder, layout, manifests, config):
    """Writes the files, and gives the one in which `ITS_VERSION` stands."""
    half = len(manifests) // 2
    manifests = [*manifests[:half], EDITED, *manifests[half:]]
    if layout == "one YAML file":
        files = {"tools/all.yaml": yaml.dump(manifests, Dumper=Unshared, allow_unicode=True)}
    elif layout == "a file for each":
        files = {f"tools/{n // 100}/{n}.json": json.dumps(each) for n, each in enumerate(manifests)}
    else:
        files = {"tools/all.json": json.dumps(manifests)}
    refined = {"capabilities": {"edited": {"description": "ITS_VERSION"}}} if layout == "reach.yaml" else {}
    files["reach.yaml"] = yaml.safe_dump(config | refined | {"manifests": "tools", "embedder": "lexical"})
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text, encoding="utf-8")
    return Path(folder, next(name for name in reversed(files) if EDITED["description"] in files[name]))


class Unshared(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


async def until_live(file, config):
    """From the end of the save until a call has run on the new catalogue, and the loop's longest wait."""
    text, waits, longest = file.read_bytes(), [], 0
    async with Reach.load(config) as reach:
        reach.runtime.publisher.watch()
        session = reach.session(user="u1", role="r0")
        collect_less()  # As `reach serve` does once it has started.
        await session.call("edited")
        await asyncio.sleep(3)  # Until the first looks are over.
        for version in map("version {}".format, range(EDITS)):
            await asyncio.to_thread(file.write_bytes, text.replace(b"ITS_VERSION", version.encode()))
            started, live = time.perf_counter(), False
            while not live:
                before = time.perf_counter()
                await asyncio.sleep(0.005)
                live = reach.capabilities["edited"].description == version
                assert (await session.call("edited")).ok
                longest = max(longest, time.perf_counter() - before - 0.005)
            waits.append(time.perf_counter() - started)
            await asyncio.sleep(0.3)
    live = f"{statistics.median(waits):.2f} s, at most {max(waits):.2f} s"
    return f"{live}; a call waited {longest * 1000:.0f} ms at most"


def measure(catalogue):
    """Rows for the catalogue of that `reach.yaml`, which is JSON and names one JSON file."""
    config, usual = json.loads(catalogue.read_text()), gc.get_threshold()
    manifests = json.loads(catalogue.with_name(config["manifests"]).read_text())
    for layout in ("one JSON file", "one YAML file", "a file for each", "reach.yaml"):
        with TemporaryDirectory() as folder:
            file = lay_out(folder, layout, manifests, config)
            figure = asyncio.run(until_live(file, Path(folder, "reach.yaml")))
        gc.unfreeze()
        gc.set_threshold(*usual)
        yield f"One capability edited on disk, until it is live: {layout}", figure


if __name__ == "__main__":
    from benchmarks.speed.scale import show, write_catalogue

    with TemporaryDirectory() as root:
        for row in measure(write_catalogue(root)):
            show(*row)
