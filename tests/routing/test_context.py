import asyncio

import pytest

from tests.routing.conftest import NEEDS_ORDER, ORDER_NO

STOCK = {
    "type": "object",
    "properties": {
        "warehouse": {"type": "string", "enum": ["华南", "华北"], "x-aliases": {"华南": ["南方仓库"]}},
        "day": {"type": "string", "format": "date", "x-prefer": "past"},
        "sku": {"type": "string", "description": "商品编号，如 SKU-12"},
    },
    "required": ["warehouse"],
}


def add_stock(shop, **manifest):
    shop.add(
        "stock.count", "查询仓库的库存", ["仓库还有多少库存", "查一下库存"], parameters=STOCK, **manifest
    )


@pytest.mark.parametrize(
    ("utterance", "arguments"),
    [
        ("查一下南方仓库的库存", {"warehouse": "华南"}),
        ("查一下库存，不是华南，是华北", {"warehouse": "华北"}),
        ("查一下库存：华北 昨天 ＳＫＵ-７７", {"warehouse": "华北", "day": "2027-01-14", "sku": "SKU-77"}),
    ],
)
async def test_values_are_found_by_enum_alias_date_and_sample(shop, session, utterance, arguments):
    add_stock(shop)
    assert (await session.route(utterance, execute=False)).arguments == arguments


@pytest.mark.parametrize("utterance", ["查一下库存，华南还是华北", "查一下库存，华南，昨天或者前天"])
async def test_two_possible_values_are_a_question(shop, session, utterance):
    add_stock(shop)
    assert ((await session.route(utterance)).reason, shop.calls) == ("missing_context", [])


async def test_one_value_is_not_guessed_into_two_fields(shop, session):
    city = {"type": "string", "enum": ["北京", "上海"]}
    trip = {
        "type": "object",
        "properties": {"origin": city, "destination": city},
        "required": ["origin", "destination"],
    }
    shop.add("flight.search", "搜索航班", ["查一下航班机票"], parameters=trip)
    assert (await session.route("查一下上海的航班机票")).candidates[0].missing == ("origin", "destination")


async def test_identity_never_comes_from_the_utterance(shop, session):
    ids = {name: {"type": "string", "pattern": r"^[a-z]\d$"} for name in ("user_id", "customer_id")}
    for name in ids:
        parameters = {"type": "object", "properties": {name: ids[name]}, "required": [name]}
        shop.add(f"points.{name}", "查询会员积分", ["我有多少积分"], parameters=parameters, scenes=name)
    by_user, by_customer = (shop.reach.session(user="u1", allow=["*"], scene=name) for name in ids)
    assert (await by_user.route("我是 u2，我有多少积分")).sources == {"user_id": "credential"}
    assert (await by_customer.route("我是 c2，我有多少积分")).reason == "missing_identity"
    assert shop.calls == [("points.user_id", {"user_id": "u1"})]


async def test_a_search_is_given_the_users_words(shop, session):
    parameters = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    shop.add("kb.search", "搜索政策说明", ["运费政策是什么"], parameters=parameters)
    assert (await session.route("运费政策是什么")).arguments == {"query": "运费政策是什么"}


async def test_a_profile_supplies_context_and_a_slow_one_is_left_out(shop, session, clock):
    shop.add("loan.list", "查询借阅记录", ["我借了哪些书"], required_context=["card_no"])
    asked = asyncio.Event()

    @shop.reach.context_provider
    async def slow(caller):
        asked.set()
        await asyncio.Event().wait()

    @shop.reach.context_provider
    async def profile(caller):
        return {"card_no": f"card-{caller.user}"}

    routing = asyncio.ensure_future(session.route("我借了哪些书"))
    await asked.wait()
    await clock.advance(1)
    decision = await routing
    assert (decision.sources, shop.calls) == ({"card_no": "profile"}, [("loan.list", {"card_no": "card-u1"})])


async def test_an_earlier_turn_supplies_a_value_to_its_own_conversation(shop, session):
    shop.add_tracking()
    await session.route("O-1024 我要退款")
    resumed = await shop.reach.session("u1", "t1", allow=["*"], id="c1").route("我的快递到哪了")
    assert (resumed.arguments, resumed.sources) == ({"order_no": "O-1024"}, {"order_no": "conversation"})
    for other in (("u2", "t1", "c1"), ("u1", "t2", "c1"), ("u1", "t1", "c2")):
        assert (
            await shop.reach.session(*other[:2], allow=["*"], id=other[2]).route("我的快递到哪了")
        ).action == "clarify"


@pytest.mark.parametrize(("count", "action"), [(1, "execute"), (2, "clarify")])
async def test_an_earlier_result_supplies_a_value_if_it_has_one(shop, session, count, action):
    shop.add_tracking()
    shop.add_search()
    del shop.orders[count:]
    await session.call("order.search")
    assert (await session.route("我的快递到哪了")).action == action


async def test_a_prerequisite_finds_the_order_that_the_words_describe(shop, session):
    shop.add_tracking(requires=["order.search"])
    shop.add_search()
    decision = await session.route("昨天买的杯子，我的快递到哪了")
    assert shop.calls == [
        ("order.search", {"placed_on": "2027-01-14"}),
        ("logistics.track", {"order_no": "O-1024"}),
    ]
    assert decision.sources == {"order_no": "prerequisite order.search"}
    assert decision.steps == ("order.search", "logistics.track")
    assert (await session.route("台灯呢，我的快递到哪了")).arguments == {"order_no": "O-1025"}


async def test_an_earlier_order_is_not_taken_for_one_that_was_not_found(shop, session):
    shop.add_tracking(requires=["order.search"])
    shop.add_search()
    await session.route("我的快递 O-1019 到哪了")
    assert (await session.route("前天买的，我的快递到哪了")).action == "clarify"


async def test_a_write_that_must_come_first_is_never_run_for_the_user(shop, session):
    shop.add("account.verify", "核验身份", access_level="write")
    shop.add_tracking(requires=["account.verify"])
    assert ((await session.route("我的快递 O-1024 到哪了")).reason, shop.calls) == ("prerequisite", [])
    await session.call("account.verify")
    assert (await session.route("我的快递 O-1024 到哪了")).action == "execute"


@pytest.mark.parametrize(
    "reply", ["O-1025", "订单号是o-1025", "第二个", "台灯那个", "昨天买的台灯", "the second one"]
)
async def test_the_next_turn_answers_the_question(shop, session, reply):
    shop.add_tracking(requires=["order.search"])
    shop.add_search()
    asked = await session.route("我的快递到哪了")
    assert all(word in asked.question for word in ("订单号", "O-1024", "台灯"))
    decision = await shop.reach.session("u1", "t1", allow=["*"], id="c1").route(reply)
    assert (decision.action, shop.calls[-1]) == ("execute", ("logistics.track", {"order_no": "O-1025"}))


@pytest.mark.parametrize("reply", ["不记得了", "我的快递到哪了"])
async def test_there_is_one_question_and_then_a_handoff(shop, session, reply):
    shop.add_tracking()
    assert (await session.route("我的快递到哪了")).question == "请提供订单号。"
    decision = await session.route(reply)
    assert (decision.action, decision.result.status, shop.calls) == ("fallback", "handed_off", [])


@pytest.mark.parametrize(
    ("reply", "capability", "reason"),
    [
        ("售后单审核了吗", "aftersales.progress", "ready"),
        ("O-1024 把钱退给我", "refund.create", "ready"),
        ("算了", "logistics.track", "dropped"),
    ],
)
async def test_the_user_may_change_the_subject(shop, session, reply, capability, reason):
    shop.add_tracking()
    await session.route("我的快递到哪了")
    decision = await session.route(reply)
    assert (decision.capability, decision.reason, "logistics.track" in shop.called) == (
        capability,
        reason,
        False,
    )


async def test_a_question_expires(shop, session, clock):
    shop.add_tracking()
    await shop.reach.runtime.background.aclose()
    await session.route("我的快递到哪了")
    await clock.advance(901)
    assert (await session.route("O-1024")).action == "fallback"


async def test_two_readings_are_a_question_and_the_users_pick_is_evidence(shop, session):
    shop.add("bill.water", "查询水费账单", ["查一下账单"])
    shop.add("bill.power", "查询电费账单", ["查一下账单"])
    asked = await session.route("查一下账单")
    assert (asked.reason, "水费" in asked.question, "电费" in asked.question) == ("ambiguous", True, True)
    assert ((await session.route("电费")).action, shop.called) == ("execute", ["bill.power"])
    assert [each.capability for each in await shop.reach.runtime.examples.all("t1")] == ["bill.power"]


async def test_a_stable_answer_is_asked_once_until_it_expires_or_is_erased(shop, clock):
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    shop.add("weather.now", "查询天气", ["what is the weather like"], parameters=city, remember=["city"])
    await shop.reach.runtime.background.aclose()

    async def ask(user="u1", tenant="t1", reply=None):
        session = shop.reach.session(user, tenant, allow=["*"])
        decision = await session.route("what is the weather like")
        return (await session.route(reply) if reply else decision).sources

    assert await ask(reply="Wuxi") == {"city": "answer"}
    assert (await ask(), shop.calls[-1][1]) == ({"city": "memory"}, {"city": "Wuxi"})
    assert await ask(user="u2") == await ask(tenant="t2") == {}
    await shop.reach.session("u1", "t1").forget()
    assert await ask(reply="Suzhou") == {"city": "answer"}
    await clock.advance(181 * 86_400)
    assert await ask() == {}


async def test_only_fields_that_opt_in_are_remembered(shop, session):
    shop.add_tracking(parameters=NEEDS_ORDER)
    await session.route("我的快递 O-1024 到哪了")
    assert (await shop.reach.session("u1", "t1", allow=["*"]).route("我的快递到哪了")).action == "clarify"


@pytest.mark.parametrize(
    ("utterance", "runs"),
    [
        ("昨天买的那个杯子，我的快递到哪了", False),
        ("昨天买的那个台灯，我的快递到哪了", True),
        ("昨天买的东西，我的快递到哪了", True),
        ("我的快递 O-99 到哪了", False),
        ("键盘的快递到哪了", False),
    ],
)
async def test_the_only_order_is_not_taken_for_another_that_was_described(shop, session, utterance, runs):
    shop.add_tracking(requires=["order.search"])
    shop.add_search()
    shop.orders = shop.orders[1:2]
    decision = await session.route(utterance)
    assert (decision.action, "logistics.track" in shop.called) == ("execute" if runs else "clarify", runs)


async def test_an_earlier_order_does_not_stand_in_for_a_search_that_failed(shop, session):
    shop.add_tracking(requires=["order.search"])
    shop.add_search()
    await session.route("我的快递 O-1019 到哪了")
    shop.down.add("order.search")
    assert (await session.route("昨天买的那个台灯，我的快递到哪了")).action == "clarify"


async def test_a_reply_that_is_a_listed_value_is_not_its_place_in_the_list(shop, session):
    room = {"type": "object", "properties": {"room_id": {"type": "integer"}}, "required": ["room_id"]}
    shop.add("room.list", "列出房间", answer=lambda: [{"room_id": 2}, {"room_id": 5}])
    shop.add("room.heat", "查询温度", ["现在多少度"], parameters=room, requires=["room.list"])
    await session.route("现在多少度")
    assert (await session.route("2")).arguments == {"room_id": 2}


@pytest.mark.parametrize(
    ("said", "order_no"),
    [
        (["昨天买的杯子，我的快递到哪了", "我要补差价", "1,200"], "O-1024"),
        (["昨天买的杯子，我的快递到哪了", "我要补差价", "O-1025，1200元"], "O-1025"),
        (["我要补差价", "台灯，1200元"], "O-1025"),
    ],
)
async def test_an_answer_adds_to_what_was_known_or_corrects_it(shop, session, said, order_no):
    shop.add_tracking(requires=["order.search"])
    shop.add_search()
    params = {"order_no": ORDER_NO | {"required": True}, "amount": {"type": "number", "required": True}}
    shop.add(
        "order.pay",
        "补交差价",
        ["我要补差价"],
        access_level="write",
        params=params,
        requires=["order.search"],
    )
    decision = [await session.route(each) for each in said][-1]
    assert (decision.action, decision.arguments) == ("confirm", {"order_no": order_no, "amount": 1200})
    assert decision.question.startswith("请确认")
