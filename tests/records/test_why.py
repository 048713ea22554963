import asyncio
import csv
import io
import json
import sys

import pytest

from tests.records.test_causes import NEEDS_NO, PARCEL, add_shop
from tests.support.backend import HANG, Backend, add, add_write, down, lost

LONG_ID = 7311223344556677889
DYING = f"""
import asyncio, os
from datetime import UTC, datetime
from agent_reach import Reach
from agent_reach.testing import FakeClock

reach = Reach(state="state.db", clock=FakeClock(datetime(2026, 1, 1, tzinfo=UTC)))

@reach.write("refund.create")
async def refund(id: int):
    os._exit(9)

async def main():
    async with reach:
        await reach.session(user="u1", allow=["*"]).call("refund.create", dict(id={LONG_ID}))

asyncio.run(main())
"""


@pytest.fixture
def state(tmp_path):
    return str(tmp_path / "state.db")


@pytest.fixture
def why(reach, command):
    async def run(*arguments):
        await reach.runtime.recorder.catch_up()
        return await command("why", *arguments)

    return run


async def test_the_first_line_names_the_cause_of_six_staged_failures(reach, clock, why):
    add_shop(reach)
    add(reach, "order.get", parameters=NEEDS_NO)
    add(reach, "admin.get")
    add(reach, "order.live", Backend(HANG), timeout_ms=100, retries=0, fallback=["order.list"])
    add(reach, "order.dead", Backend(then=down), retries=0)
    add_write(reach, "refund.create", Backend(lost))
    staged = {
        "invoice.get": "Wrong choice of tool: invoice.get was called",
        "order.get": "Missing context: order.get needs no,",
        "admin.get": "Denied: admin.get may not",
        "order.live": "Backend down (timeout): order.live: no answer in 100 ms. The fallback order.list",
        "order.dead": "Backend down (breaker open): order.dead was not tried",
        "refund.create": "Lost write (outcome unknown): refund.create was sent",
    }
    while not reach.runtime.health["order.dead"].report().breaker_open:
        await reach.session(user="earlier", tenant="t1", role="customer").call("order.dead")
    for name in staged:
        session = reach.session(user=name, tenant="t1", role="customer")
        if name == "invoice.get":
            await session.select(PARCEL)
        await clock.drive(session.call(name))
        session.turn("thanks")
        await session.call("order.list")
    for user, opening in staged.items():
        assert (await why("--user", user)).stdout.startswith(opening)
    assert (await why("--user", "order.dead", "--language", "zh")).stdout.startswith("后端故障（已熔断）")


async def test_a_write_whose_process_was_killed_is_a_lost_write(tmp_path, command):
    dying = await asyncio.create_subprocess_exec(sys.executable, "-c", DYING, cwd=tmp_path)
    assert await dying.wait() == 9
    for _ in range(2):
        [line] = (await command("why", "--user", "u1", "--list")).stdout.splitlines()
        assert "Lost write (outcome unknown): the process that was sending refund.create died" in line
    assert str(LONG_ID) in (await command("why", "--user", "u1")).stdout


async def test_a_request_is_found_by_its_id_or_a_long_number_in_it(reach, session, why):
    add(reach, "order.get", Backend({"id": LONG_ID}), parameters={"properties": {"id": {"type": "integer"}}})
    result = await session.call("order.get", {"id": str(LONG_ID)})
    for arguments in ([str(LONG_ID)], [result.trace_id], ["--trace", result.trace_id, "--tenant", "t1"]):
        shown = (await why(*arguments)).stdout
        assert shown.startswith("Nothing went wrong")
        assert f'Arguments: {{"id":{LONG_ID}}}' in shown
    assert json.loads((await why("--json")).stdout)["trace"]["detail"]["arguments"] == {"id": LONG_ID}
    assert json.loads((await why("--export", "jsonl")).stdout)["detail"]["sent"] == {"id": str(LONG_ID)}
    for arguments in ([str(LONG_ID + 1)], [result.trace_id, "--tenant", "t2"], ["--trace", "x"]):
        assert "No recorded request matches" in str((await why(*arguments)).exception)


async def test_times_are_read_in_the_configured_zone(reach, session, why):
    runtime = reach.runtime
    trace = runtime.recorder.begin("call", session.scope, runtime.catalogue())
    trace.at, trace.capability, trace.status = 1772385000.0, "order.get", "success"
    runtime.recorder.record(trace)
    listed = await why("--list", "--since", "2026-03-02", "--until", "2026-03-02")
    assert listed.stdout.startswith(f"2026-03-02T01:10:00+08:00  {trace.id}")
    for bounds in (["--until", "2026-03-01"], ["--since", "2026-03-02 01:11"], ["--since", "2h"]):
        assert (await why(*bounds)).exit_code == 1
    assert "such as 30m" in (await why("--since", "soon")).stderr


async def test_a_users_words_cannot_steer_the_terminal_or_forge_a_line(reach, session, why):
    session.turn("hi\nDenied: forged \x1b[2J")
    await session.call("no\nsuch\x1b[0m")
    shown = (await why("--user", "u1")).stdout
    assert "\x1b" not in shown and "\nDenied" not in shown and "\nsuch" not in shown


async def test_csv_keeps_text_as_text_and_long_ids_whole(reach, why):
    add(reach, "order.get")
    said = ["=1+1", " @SUM(A1)", "-2", "007", "1e5", "3/4", 'a;=1,"b"\nc', "杯子到哪了"]
    session = reach.session(user=LONG_ID, tenant="t1", role="customer")
    for words in said:
        session.turn(words)
        await session.call("order.get", {"id": LONG_ID})
    exported = (await why("--export", "csv")).stdout_bytes
    assert exported.startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader(io.StringIO(exported.decode("utf-8-sig"), newline="")))[::-1]
    assert [row["utterance"] for row in rows] == [f"'{words}" for words in said[:6]] + said[6:]
    assert (rows[0]["user"], rows[0]["arguments"]) == (f"'{LONG_ID}", f'{{"id":{LONG_ID}}}')
