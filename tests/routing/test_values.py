"""Values for plain functions, whose signatures say nothing of what a value looks like."""

import pytest

PARCEL, WEATHER = "where is my parcel", "what is the weather like"


@pytest.fixture
async def talk(make_reach):
    reach = await make_reach()

    @reach.read("order.track", examples=[PARCEL, "我的快递到哪了", "track my order"])
    async def track(order_no: str) -> dict:
        """Where a parcel is now."""
        return {"position": "Hangzhou"}

    @reach.write("order.refund", examples=["I want my money back", "我要退款"])
    async def refund(order_no: str, reason: str, coupon_code: str = "") -> dict:
        """Refund an order."""
        return {"refunded": True}

    @reach.read("weather.now", examples=[WEATHER, "今天天气怎么样"], remember=["city"])
    async def weather(city: str) -> dict:
        """The weather in a city."""
        return {"sky": "clear"}

    @reach.read("ticket.get", examples=["show my ticket"])
    async def ticket(ticket_id: int) -> dict:
        """Look up a support ticket."""
        return {"state": "open"}

    async def talk(*utterances):
        session = reach.session("u1", allow=["*"])
        return [await session.route(each) for each in utterances][-1]

    return talk


@pytest.mark.parametrize(
    ("utterance", "arguments"),
    [
        (f"{PARCEL} O-1024", {"order_no": "O-1024"}),
        ("我的快递到哪了，订单号是7", {"order_no": "7"}),
        ("track my order #88123", {"order_no": "88123"}),
        ("show my ticket 4711", {"ticket_id": 4711}),
        ("I want my money back, O-1024, coupon SAVE-100", {"order_no": "O-1024", "coupon_code": "SAVE-100"}),
    ],
)
async def test_an_identifier_is_known_by_its_name_or_its_look(talk, utterance, arguments):
    assert (await talk(utterance)).arguments == arguments


@pytest.mark.parametrize(
    "rest",
    [
        "iPhone15",
        "13800001111",
        "2027-01-14",
        "order 100 days",
        "order A7 or A9",
        "sku AB-1234",
        "not O-1024",
    ],
)
async def test_other_numbers_are_not_taken_for_it(talk, rest):
    decision = await talk(f"{PARCEL}, {rest}")
    assert (decision.capability, decision.arguments, decision.result) == ("order.track", {}, None)


@pytest.mark.parametrize(
    ("rest", "order_no"),
    [("", "O-1024"), ("O-2048", "O-2048"), ("B7", None), ("not O-1024", None), ("the other one", None)],
)
async def test_an_earlier_value_gives_way_to_what_is_said_now(talk, rest, order_no):
    assert (await talk(f"{PARCEL} O-1024", f"{PARCEL} {rest}")).arguments.get("order_no") == order_no


@pytest.mark.parametrize(
    ("request_", "reply", "arguments"),
    [
        (PARCEL, "it's 17", {"order_no": "17"}),
        (PARCEL, "let me see, A17", {"order_no": "A17"}),
        (PARCEL, "QWERTY", {"order_no": "QWERTY"}),
        (WEATHER, "It's Wuxi", {"city": "Wuxi"}),
        ("今天天气怎么样", "我在无锡", {"city": "无锡"}),
        ("我要退款", "订单号是O-1024，尺码不对", {"order_no": "O-1024", "reason": "尺码不对"}),
        (
            "I want my money back O-1024",
            "it does not fit",
            {"order_no": "O-1024", "reason": "it does not fit"},
        ),
    ],
)
async def test_a_reply_gives_its_value_without_the_words_around_it(talk, request_, reply, arguments):
    decision = await talk(request_, reply)
    assert (decision.reason, decision.arguments) == ("ready", arguments)


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        *(
            (PARCEL, each)
            for each in ("it was 3 days ago", "not O-1024", "my phone is 13800001111", "A1 or A2")
        ),
        *((WEATHER, each) for each in ("yes", "tell me a joke", "你好", "转人工", "no idea")),
    ],
)
async def test_a_reply_that_is_no_answer_gives_no_value(talk, request_, reply):
    decision = await talk(request_, reply)
    assert (decision.action, decision.arguments) == ("fallback", {})


@pytest.mark.parametrize(
    ("utterance", "reply", "city"),
    [
        (f"{WEATHER} in Paris", "Paris", "Paris"),
        ("北京今天天气怎么样", "是的", "Wuxi"),
        (f"{WEATHER} in paris", "no, Paris", "Paris"),
    ],
)
async def test_a_remembered_place_is_checked_when_another_is_named(talk, utterance, reply, city):
    await talk(WEATHER, "Wuxi")
    asked = await talk(utterance)
    assert (asked.action, "Wuxi" in asked.question) == ("clarify", True)
    assert (await talk(utterance, reply)).arguments == {"city": city}


async def test_a_field_with_no_description_is_named_in_the_users_language(talk):
    assert (await talk("我要退款")).question == "请提供订单号和原因。"
    assert (await talk(PARCEL)).question == "Could you tell me the order number?"


class Text(str):
    """As LangChain's `message.text` is."""


@pytest.mark.parametrize("odd", ["\0", "\ud800", " x" * 500_000], ids=["nul", "surrogate", "huge"])
async def test_no_utterance_raises(talk, odd):
    assert (await talk(Text(odd))).action == "fallback"
    assert (await talk(Text(PARCEL + odd[:2]), Text("O-1024 " + odd[:1]))).action == "execute"
