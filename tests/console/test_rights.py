import re

import pytest

from tests.support.backend import Backend, add


async def test_traces_are_for_their_user_and_their_tenants_overseers(office):
    customer = office.customer()
    await customer.select("my secret words")
    result = await customer.call("order.track", {})
    for who, sees in [
        (("u1", "customer"), True),
        (("s1", "supervisor"), True),
        (("u2", "customer"), False),
        (("f1", "finance"), False),
        (("u1", "customer", "other"), False),
        (("s1", "supervisor", "other"), False),
    ]:
        visitor = await office.visitor(*who)
        assert ("my secret words" in await visitor.read("traces", user="u1")) is sees, who
        assert (await visitor.get(f"traces/{result.trace_id}")).status == (200 if sees else 404), who


async def test_figures_and_misses_stay_in_their_tenant(office):
    await office.customer(tenant="acme").call("order.track", {})
    await office.customer(tenant="acme").route("zebra crossing")
    ours, theirs = await office.visitor(admin=True), await office.visitor(tenant="acme")
    assert "order.track" in await theirs.read("")
    assert "zebra" in await theirs.read("missed")
    assert "order.track" not in await ours.read("")
    assert "zebra" not in await ours.read("missed")


async def test_a_field_hidden_from_the_viewer_is_on_no_page_and_cannot_be_searched(office):
    customer = office.customer()
    tracked = await customer.call("order.track", {})
    pending = await customer.call("refund.create", {"phone": "13800005678", "amount": 4321})
    handed = await customer.call("order.notes", {"phone": "13800005678"})
    assert "13800005678" in tracked.text
    supervisor = await office.visitor()
    traces = [f"traces/{each.trace_id}" for each in (tracked, pending, handed)]
    for path in ("inbox", f"inbox/{pending.id}", f"inbox/{handed.id}", "traces", *traces):
        assert "13800005678" not in await supervisor.read(path), path
    assert "4321" in await supervisor.read(f"inbox/{pending.id}")
    assert "No traces match" in await supervisor.read("traces", q="13800005678")


async def test_an_approver_who_does_not_oversee_sees_only_the_calls_of_that_capability(office):
    customer = office.customer()
    await customer.call("order.track", {"city": "Suzhou"})
    await customer.call("refund.create", {"amount": 4321})
    pending = await customer.call("refund.create", {"amount": 1})
    for role, sees_all in (("finance", False), ("supervisor", True)):
        text = await (await office.visitor("s1", role)).read(f"inbox/{pending.id}")
        assert ("4321" in text, "Suzhou" in text) == (True, sees_all)


async def test_a_plain_user_is_not_shown_a_backends_fault(office):
    add(office.reach, "order.crash", Backend(then=lambda: RuntimeError("db-7.internal is full")))
    failed = await office.customer().call("order.crash", {})
    path = f"traces/{failed.trace_id}"
    assert "db-7.internal" in await (await office.visitor()).read(path)
    own = await (await office.visitor("u1", "customer")).read(path)
    assert "Handler failed" in own
    assert "db-7.internal" not in own


async def test_a_forbidden_capability_is_never_listed(office):
    customer = await office.visitor("u1", "customer")
    for path in ("catalogue", "catalogue/routes"):
        assert "order.track" in await customer.read(path)
        assert "vault" not in await customer.read(path)
        assert "vault.open" in await (await office.visitor(admin=True)).read(path)
    assert (await customer.get("catalogue/capability", name="vault.open")).status == 404
    assert "vault.open" not in (await customer.post("playground", q="Opens the vault.")).text


@pytest.mark.parametrize("who", [{}, {"tenant": "acme", "admin": True}])
async def test_only_an_operator_changes_the_catalogue(office, who):
    visitor = await office.visitor(**who)
    for tab in ("checks", "revisions", "publish", "upstream"):
        assert (await visitor.get(f"catalogue/{tab}")).status == 403
    for action, form in {
        "publish": {"step": "publish", "expect": "0", "text": "{name: order.track}"},
        "roll-back": {"to": "0"},
        "disable": {"name": "order.track"},
        "enable": {"name": "order.track"},
        "upstream/accept": {"fingerprint": "0"},
    }.items():
        assert (await visitor.post(f"catalogue/{action}", **form)).status == 403
    assert office.reach.runtime.publisher.number == 0


async def test_teaching_and_trying_another_role_need_an_admin(office):
    supervisor = await office.visitor()
    assert (await supervisor.post("playground", q="refund", role="customer")).status == 403
    assert (await supervisor.post("missed/teach", trace="1", capability="order.track")).status == 403


@pytest.mark.parametrize(
    "who", [("u1", "supervisor"), ("u2", "customer"), ("s1", "supervisor", "other"), ("a1", None, "default")]
)
async def test_who_may_not_decide_is_refused(office, who):
    customer, visitor = office.customer(), await office.visitor(*who, admin=who[1] is None)
    pending, lost = await customer.call("refund.create", {}), await customer.call("order.cancel", {})
    assert (await visitor.post(f"inbox/{pending.id}/approve")).status == 403
    assert (await visitor.post(f"inbox/{lost.id}/settle", happened="no")).status == 403
    assert office.refunds.calls == []
    assert (await customer.result(lost.id)).status == "outcome_unknown"
    assert (await visitor.get(f"inbox/{pending.id}")).status == (200 if who[0] == "u1" else 404)


async def test_the_menu_counts_what_each_viewer_may_decide(office):
    for number, (user, tenant) in enumerate([("u1", "default"), ("u2", "default"), ("u1", "t2")]):
        for name in ("refund.create", "order.notes"):
            await office.customer(user, tenant).call(name, {"n": number})
    await office.customer().call("order.cancel", {"order_id": 1})
    viewers = {("s1", "supervisor"): 5, ("u1", "supervisor"): 4, ("f1", "finance"): 2, ("u1", "customer"): 0}
    for (user, role), waiting in viewers.items():
        text = await (await office.visitor(user, role)).read("playground")
        assert re.findall(r'class="count"[^>]*>(\d+)<', text) == [str(waiting)] * bool(waiting)
