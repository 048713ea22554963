"""Every operation of seven public APIs is imported, exported and sent to a local server."""

import json
from random import Random

import jsonschema_rs
import pytest
import yaml

from agent_reach.formats.schemas import portable
from tests.openapi.samples import arguments_for
from tests.openapi.wire import CoreValidator, RawDescription

OPERATIONS = {
    "discord.json": 242,
    "gin_vue_admin.json": 127,
    "harbor.yaml": 203,
    "kubernetes.json": 843,
    "museum.yaml": 8,
    "petstore.yaml": 19,
    "twilio_api_v2010.json": 197,
}
BEYOND_CORE = {"create_guild_sticker"}
"""openapi-core raises TypeError for a multipart field whose `type` is a list."""


@pytest.mark.parametrize("file", OPERATIONS)
async def test_every_operation_is_sent_as_described(file, shared, make_reach, upstream):
    path = shared(f"data/openapi/{file}")
    text = path.read_text(encoding="utf-8")
    raw = RawDescription(json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.CSafeLoader))
    core = None if raw.is_swagger else CoreValidator(raw, upstream.url)
    reach = await make_reach(sources={"api": {"openapi": str(path), "base_url": upstream.url}})

    assert len(reach.capabilities) == len(raw.operations) == OPERATIONS[file]
    assert {capability.operation for capability in reach.capabilities.values()} == set(raw.operations)
    failures = []
    for name, capability in reach.capabilities.items():
        assert capability.endpoint.startswith(upstream.url + "/")
        assert capability.is_write == (raw.operations[capability.operation][0] not in ("get", "head"))
        exported = portable(capability.shown_parameters)
        for schema in (capability.parameters, exported, capability.returns or {}):
            jsonschema_rs.meta.validate(schema)
        for full in (True, False):
            try:
                arguments = arguments_for(capability.parameters, Random(name), full=full)
                result = await reach.session(user=f"u{full}", allow=["*"]).call(name, arguments)
                assert result.status == "success" or capability.method == "HEAD", result.text
                (seen,) = upstream.seen
                raw.check(capability.operation, arguments, seen, full=full)
                if core and capability.operation not in BEYOND_CORE:
                    core.check(seen)
            except Exception as error:
                failures.append(f"{name}, full={full}: {error!r:.300} {error.__cause__!r:.300}")
            upstream.seen.clear()
    assert not failures, f"{len(failures)} requests are wrong:\n" + "\n".join(failures[:20])
