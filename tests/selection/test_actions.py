import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach.model.capability import Capability
from agent_reach.model.catalogue import Catalogue
from agent_reach.selection.actions import action_chances
from agent_reach.selection.verbs import ACTIONS, operation
from tests.support.ranking import THRESHOLD, best, rank

OPERATIONS = {
    "get": ("GET", "/{id}"),
    "list": ("GET", ""),
    "create": ("POST", ""),
    "update": ("PATCH", "/{id}"),
    "delete": ("DELETE", "/{id}"),
}


def api(actions=OPERATIONS, subjects=("invoice", "supplier", "warehouse")):
    """As an import gives it when the operations have no summaries."""
    tools = [
        Capability(
            name=f"erp.{action}_{subject}",
            description=f"{OPERATIONS[action][0]} /{subject}s{OPERATIONS[action][1]}",
            parameters={"properties": {"id": {"type": "string"}}},
        )
        for subject in subjects
        for action in actions
    ]
    return Catalogue({tool.name: tool for tool in tools})


@pytest.mark.parametrize(
    ("utterance", "action"),
    [
        ("what is the phone number of supplier 12?", "get"),
        ("which suppliers do we have in Leeds?", "list"),
        ("we have a new supplier, Oak & Co", "create"),
        ("rename supplier 12 to Oak & Co", "update"),
        ("could you remove supplier 12?", "delete"),
        ("12 号 supplier 的电话是多少", "get"),
        ("我们有哪些 supplier", "list"),
        ("加一个 supplier，叫橡木公司", "create"),
        ("把 12 号 supplier 改名叫橡木公司", "update"),
        ("12 号 supplier 不要了，删掉", "delete"),
    ],
)
async def test_the_action_chooses_among_the_operations_on_one_subject(selector, utterance, action):
    assert (await best(selector, api(), utterance)).name == f"erp.{action}_supplier"


@pytest.mark.parametrize("utterance", ["who deleted supplier 12?", "12 号 supplier 是谁删除的？"])
async def test_a_question_about_a_write_does_not_ask_for_it(selector, utterance):
    assert (await best(selector, api(), utterance)).name != "erp.delete_supplier"


async def test_another_action_is_not_run_for_one_that_is_missing_and_the_reasons_say_so(selector):
    ranking = await rank(selector, api(["get", "list"]), "remove supplier 12", explain=True)
    assert ranking.matches[0].probability < THRESHOLD
    assert "the request seems to ask to delete instead" in ranking.matches[0].reasons
    assert "instead" not in str((await best(selector, api(), "remove supplier 12", explain=True)).reasons)


@pytest.mark.parametrize(
    "utterance",
    [
        "remove the due date from invoice 7",
        "cancel the discount on invoice 7",
        "add a line to invoice 7",
        "send me invoice 7",
    ],
)
async def test_a_verb_alone_does_not_make_a_write_of_the_whole_record_certain(selector, utterance):
    match = await best(selector, api(), utterance)
    assert match.name not in ("erp.create_invoice", "erp.delete_invoice") or match.probability < THRESHOLD


@pytest.mark.parametrize(
    ("name", "description", "actions"),
    [
        ("order.cancel", "", "delete"),
        ("shopping_list_update", "", "update"),
        ("DeleteCredentialList", "", "delete"),
        ("getOrders", "", "list"),
        ("get_order_status", "", "get"),
        ("post_menu_getMenu", "POST /menu/getMenu", "get"),
        ("ban_user", "PUT /bans/{id}", "update"),
        ("purchase_history", "This tool returns what a customer bought.", "get"),
        ("upsert", "Create or update a record, and returns it.", "create update"),
        ("trips", "Search and book flights.", "list create"),
        ("t1", "根据订单号查询物流。不用于取消订单。", "get"),
        ("t2", "查询或修改收货地址", "get update"),
        ("取消订单", "", "delete"),
        ("t3", "取消原因查询", "get"),
        ("get_or_create_user", "", "get create"),
        ("create_cancellation", "", "create delete"),
        ("delete.user", "", "delete"),
        ("flight", "Get a flight, with times and stops.", "get"),
        ("rota", "Daily schedule of a doctor.", ""),
        ("inventory", "Order status change history.", ""),
    ],
)
def test_a_tools_action_is_read_from_its_name_and_the_start_of_its_description(name, description, actions):
    assert {ACTIONS[action] for action in operation(name, description, None).actions} == set(actions.split())


@pytest.mark.parametrize(
    ("name", "access_level", "actions"),
    [
        ("block_card", "write", "create update delete"),
        ("check_in", "write", "create update delete"),
        ("post_menu_getMenu", "write", "get"),
        ("generate_report", "read", "create get list"),
        ("block_card", None, ""),
    ],
)
def test_a_stated_access_level_settles_what_the_name_leaves_open(name, access_level, actions):
    assert {ACTIONS[action] for action in operation(name, "", access_level).actions} == set(actions.split())


@pytest.mark.parametrize(
    "utterance",
    ["τιμολόγιο", "Mostra a fatura 7", "¿Puedes eliminar el contacto 12?", "프로젝트 4를 삭제해 줄래요?"],
)
def test_a_request_in_another_language_favours_no_action(utterance):
    assert action_chances(utterance).tolist() == pytest.approx([0.2] * 5)


@settings(derandomize=True, max_examples=200)
@given(st.text(), st.text())
def test_any_text_has_chances_that_sum_to_one_and_a_set_of_actions(first, second):
    assert action_chances(first).sum() == pytest.approx(1)
    assert operation(first, second, None).actions <= set(range(len(ACTIONS)))
