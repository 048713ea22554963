"""`reach approvals`, `reach writes`, `reach result`, and the audit in `reach check`."""

import json
import subprocess
import sys

import pytest
import yaml
from typer.testing import CliRunner

from agent_reach.cli import build

HANDLERS = """
import asyncio, os, pathlib

async def refund(amount, phone=None):
    await asyncio.sleep(0.05)
    with pathlib.Path(__file__).with_name("paid").open("a") as paid:
        paid.write(f"{amount} ")
    if amount == 13:
        raise KeyError(phone)
    if amount == 9:
        os._exit(9)
    return {"paid": amount, "phone": phone}
"""
CUSTOMER = ("--user", "u1", "--role", "customer")
SUPERVISOR = ("--user", "s1", "--role", "supervisor")
ROLES = {"customer": {"allow": "*", "hide": "phone"}, "supervisor": {"hide": "phone"}}


def schema(**properties):
    return {"type": "object", "properties": properties}


class Shop:
    def __init__(self, folder):
        self.folder, self.config = folder, str(folder / "reach.yaml")

    def configure(self, capabilities, roles=ROLES, **more):
        config = {"embedder": "lexical", "capabilities": capabilities, "roles": roles} | more
        (self.folder / "reach.yaml").write_text(yaml.safe_dump(config))

    def __call__(self, *words):
        return CliRunner().invoke(build(), [*words, "--config", self.config], catch_exceptions=False)

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)

    def ask(self, name, amount):
        return self.json("call", name, f"amount={amount}", "phone=13812345678", *CUSTOMER)

    @property
    def paid(self):
        paid = self.folder / "paid"
        return paid.read_text().split() if paid.exists() else []


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (tmp_path / "refunds.py").write_text(HANDLERS)
    monkeypatch.syspath_prepend(tmp_path)
    parameters = schema(amount={"type": "integer"}, phone={"type": "string"})
    pay = {
        "executor": "refunds:refund",
        "isolation": "none",
        "access_level": "write",
        "parameters": parameters,
    }
    refund = pay | {"requires_confirmation": True}
    shop = Shop(tmp_path)
    shop.configure({"pay": pay, "refund": refund, "slow_refund": refund | {"mode": "async"}})
    yield shop
    sys.modules.pop("refunds", None)


def test_an_approval_is_listed_shown_and_run_once(shop):
    id = shop.ask("refund", 5)["id"]
    assert shop.json("approvals", "list", *CUSTOMER) == []
    assert shop.json("approvals", "list", *SUPERVISOR, "--tenant", "t2") == []
    [listed] = shop.json("approvals", "list", *SUPERVISOR)
    assert (listed["id"], listed["user"], listed["arguments"]) == (id, "u1", {"amount": 5})
    assert id in shop("approvals", "list", *SUPERVISOR).stdout
    assert shop("approvals", "show", id, "--user", "u2").exit_code == 1
    assert shop.json("result", id, *CUSTOMER)["status"] == "pending_approval"
    assert shop("approvals", "approve", id, *CUSTOMER).exit_code == 1

    receipts = [shop.json("approvals", "approve", id, *SUPERVISOR) for _ in range(2)]
    assert [(each["data"], each["duplicate"]) for each in receipts] == [
        ({"paid": 5}, False),
        ({"paid": 5}, True),
    ]
    assert shop.json("approvals", "show", id, *CUSTOMER)["decided_by"] == "s1"
    assert shop.json("result", id, *CUSTOMER)["approved_by"] == "s1"
    assert shop.json("result", id, "--user", "u2", "--role", "customer")["error"] == "auth_denied"
    late = shop("approvals", "reject", id, *SUPERVISOR)
    assert (late.exit_code, "s1 has approved it" in late.stderr, shop.paid) == (1, True, ["5"])


def test_a_rejection_gives_its_reason_and_is_final(shop):
    id = shop.ask("refund", 5)["id"]
    assert shop("approvals", "reject", id, "--reason", "超过退货期", *SUPERVISOR).exit_code == 0
    assert shop("approvals", "approve", id, *SUPERVISOR).exit_code == 1
    result = shop("result", id, *CUSTOMER)
    assert (result.exit_code, "超过退货期" in result.stdout, shop.paid) == (1, True, [])


def test_an_approved_job_is_not_cut_off_when_the_command_ends(shop):
    id = shop.ask("slow_refund", 5)["id"]
    assert shop.json("approvals", "approve", id, *SUPERVISOR)["status"] == "success"
    assert shop.paid == ["5"]


@pytest.mark.parametrize("happened", [True, False])
def test_an_unknown_outcome_is_listed_and_settled_once(shop, happened):
    word, contrary = ("--happened", "--not-happened")[:: 1 if happened else -1]
    id = shop.ask("pay", 13)["id"]
    assert shop("result", id, *CUSTOMER).exit_code == 3
    assert [(each["id"], each["arguments"]) for each in shop.json("writes", "list")] == [(id, {"amount": 13})]
    assert "No write has that id" in shop("writes", "settle", "nothing", word).stderr
    assert [shop("writes", "settle", id, each).exit_code for each in (word, contrary, word)] == [0, 1, 0]
    assert shop.json("writes", "list") == []
    assert shop.ask("pay", 13)["duplicate"] is happened
    assert len(shop.paid) == (1 if happened else 2)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a dead process's claim has to run out")
def test_a_dead_processs_write_can_be_settled_at_once(shop, monkeypatch):
    monkeypatch.setattr("agent_reach.clock.Clock.now", lambda _: 0.0)  # No claim runs out.
    command = [sys.executable, "-m", "agent_reach", "call", "pay", "amount=9", *CUSTOMER, "-c", shop.config]
    assert subprocess.run(command).returncode == 9
    [write] = shop.json("writes", "list")
    assert shop("writes", "settle", write["id"], "--happened").exit_code == 0


TEXT = {"type": "string"}
WRITE = {"endpoint": "http://127.0.0.1:1/", "method": "POST", "access_level": "write"}
READ = WRITE | {"method": "GET", "access_level": "read"}
NESTED = schema(body=schema(customerId=TEXT))


@pytest.mark.parametrize(
    ("capabilities", "role", "found"),
    [
        ({"a": READ | {"parameters": schema(user_id=TEXT)}}, {}, "choose `user_id`"),
        ({"a": READ | {"parameters": schema(user_id=TEXT), "bind": {"user_id": "user"}}}, {}, None),
        ({"a": READ | {"parameters": schema(uid=TEXT), "rules": ["args.uid == user"]}}, {}, None),
        (
            {"a": READ | {"parameters": schema(uid=TEXT, uuid=TEXT), "rules": ["args.uuid != ''"]}},
            {},
            "`uid`",
        ),
        ({"a": WRITE | {"parameters": NESTED}}, {}, "bind: {body.customerId: user}"),
        ({"a": WRITE | {"parameters": NESTED, "bind": {"body.customerId": "user"}}}, {}, None),
        ({"a": WRITE | {"risk_level": "high", "requires_confirmation": False}}, {}, "high-risk"),
        ({"a": WRITE | {"risk_level": "high"}}, {"approve": "a"}, None),
        ({"a": WRITE | {"requires_confirmation": {"by": "boss"}}}, {}, "`boss`, which is not a role"),
        (
            {"a": WRITE | {"risk_level": "high", "fallback": ["b"]}, "b": WRITE},
            {"approve": "a"},
            "fallback b",
        ),
        ({"a": READ}, {"deny": "oder.*"}, "`oder.*` in the `deny`"),
        ({"a": READ | {"returns": schema(phone=TEXT)}}, {"hide": "phone", "mask": "emial"}, "`emial`"),
    ],
)
def test_check_finds_unguarded_spots(shop, capabilities, role, found):
    shop.configure(capabilities, {"agent": {"allow": "*"} | role})
    report = shop.json("check")
    assert report["errors"] == []
    assert [found in str(each) for each in report["unguarded"]] == ([True] if found else [])


def test_check_prints_which_role_may_use_what(shop):
    capabilities = {"look": READ, "pay": WRITE, "refund": WRITE | {"requires_confirmation": {"by": "clerk"}}}
    roles = {"reader": {"allow": [{"read": "*"}]}, "clerk": {"allow": "*", "deny": "pay"}}
    shop.configure(capabilities, roles, tenants={"t2": {"roles": {"clerk": {"allow": "pay"}}}})
    assert shop.json("check")["roles"] == {
        "reader": {"look": "read"},
        "clerk": {"look": "read", "refund": "write+approval"},
        "t2/clerk": {"pay": "write"},
    }
    assert ["refund", "write+approval", "-", "-"] in [
        line.split() for line in shop("check").stdout.splitlines()
    ]
