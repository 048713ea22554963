from tests.support.backend import add, add_write
from tests.support.gateway import mcp_request


async def test_reads_go_on_in_a_session_that_cannot_be_loaded(make_gateway, postgresql, postgresql_url):
    gateway = await make_gateway(state=postgresql_url)
    customer, guest = await gateway.key("u1", "customer"), await gateway.key("u2", "guest")
    add(gateway.reach, "order.track", required_context=["user_id"])
    add(gateway.reach, "faq.hours", examples=["when are you open"])
    withheld = {
        "order.staff": add(gateway.reach, "order.staff", scenes=["back_office"]),
        "order.list": add(gateway.reach, "order.list", optional_context=["region"]),
        "order.cancel": add_write(gateway.reach, "order.cancel"),
    }
    for key in (customer, guest):
        await gateway.get("/v1/approvals", key)

    with postgresql.stopped():
        assert (await gateway.call(customer, "order.track", session="c1"))["status"] == "success"
        headers, body = mcp_request("call_read_tool", {"name": "order.track"}, {"reach/session": "c1"})
        assert not (await gateway.post("/mcp", customer, headers=headers, **body)).json["result"]["isError"]
        asked = {"utterance": "when are you open", "session": "c1"}
        assert (await gateway.post("/v1/select", guest, **asked)).json["names"] == ["faq.hours"]
        assert (await gateway.post("/v1/route", guest, **asked)).json["result"]["status"] == "success"

        assert (await gateway.post("/v1/select", customer, **asked)).status == 503
        for name, backend in withheld.items():
            reply = await gateway.post("/v1/call", customer, name=name, session="c1")
            assert (reply.status, backend.calls) == (503, [])
