"""What the session and the manifest supply: bound identity, context and defaults."""

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
OWNED = {"type": "object", "properties": {"user_id": STRING, "state": STRING}, "required": ["user_id"]}


async def test_a_bound_parameter_is_the_callers_own(tool):
    track = tool({"user_id": STRING, "order_no": STRING}, ["user_id"], bind={"user_id": "user"})
    for sent in ({}, {"user_id": "u1"}, {"user_id": None}):
        assert await track.gets(sent) == {"user_id": "u1"}
    for other in ("u2", "U1", "", ["u1"], {"$ne": ""}):
        await track.refuses({"user_id": other, "order_no": []}, "auth_denied")
    assert "user_id" not in await track.refuses({"userid": "u2"})


async def test_an_identity_that_the_session_lacks_is_denied(tool):
    report = tool({"shop": STRING}, bind={"shop": "shop_id"})
    assert "shop_id" in await report.refuses({"shop": "s1"}, "auth_denied")


async def test_a_text_id_fits_an_integer_only_when_exact(tool):
    track = tool({"user_id": INTEGER}, bind={"user_id": "user"})
    for sent in ({}, {"user_id": 42}, {"user_id": "42"}):
        assert await track.gets(sent, user="42") == {"user_id": 42}
    for user in ("042", "42.0", "+42", "４２", "u1"):
        await track.refuses({}, "auth_denied", user=user)
    await track.refuses({"user_id": True}, "auth_denied", user="1")


async def test_a_bound_name_that_the_schema_does_not_list_is_passed(tool):
    closed = {"type": "object", "properties": {"q": STRING}, "additionalProperties": False}
    search = tool(parameters=closed, bind={"tenant": "tenant", "auth.user": "user"})
    whole = {"q": "1", "tenant": "t1", "auth": {"user": "u1"}}
    assert await search.gets({"q": 1}) == whole
    assert await search.gets(whole) == whole
    await search.refuses({"tenant": "t2"}, "auth_denied")
    await search.refuses({"auth": {"admin": True}})


async def test_a_dotted_path_binds_a_nested_field(tool):
    search = tool({"filter": OWNED}, bind={"filter.user_id": "user"})
    for sent in ({}, {"filter": None}, {"filter": "{}"}):
        assert await search.gets(sent) == {"filter": {"user_id": "u1"}}
    for other in ({"user_id": "u2"}, '{"user_id": "u2"}'):
        await search.refuses({"filter": other}, "auth_denied")
    await tool({"filter": {}}, bind={"filter.user_id": "user"}).refuses({"filter": '{"user_id": "u2"}'})


async def test_a_dotted_path_binds_every_item_of_an_array(tool):
    create = tool({"rows": {"type": "array", "items": OWNED}}, bind={"rows.user_id": "user"})
    assert await create.gets({"rows": [{}, "{}"]}) == {"rows": [{"user_id": "u1"}] * 2}
    assert await create.gets({}) == {}
    await create.refuses({"rows": [{}, {"user_id": "u2"}]}, "auth_denied")


async def test_context_fills_what_is_absent(tool):
    loans = tool(
        {"year": INTEGER}, required_context=["card_no", "tenant_id"], optional_context=["year", "branch"]
    )
    context = {"card_no": "C1", "year": "2026", "tenant_id": "t2", "other": 1}
    assert await loans.gets({}, context=context) == {"card_no": "C1", "year": 2026, "tenant_id": "t1"}
    received = await loans.gets({"card_no": "C2", "branch": "B"}, context={"card_no": "C1"})
    assert received == {"card_no": "C2", "branch": "B", "tenant_id": "t1"}
    assert "card_no: is required" in await loans.refuses({})
    await loans.refuses({"card_no": "C1", "tenant_id": "t2"}, "auth_denied")


async def test_a_manifests_valid_defaults_are_filled(tool):
    properties = {
        "program": {"enum": ["store", "online"], "default": "store"},
        "tags": {"type": "array", "default": []},
        "page": INTEGER | {"default": "none"},
        "owner": {"type": ["string", "null"], "default": None},
    }
    points = tool(properties, ["program"])
    (await points.gets({}))["tags"].append("changed")
    assert await points.gets({"tags": None}) == {"program": "store", "tags": []}
    assert await points.gets({"program": "online"}) == {"program": "online", "tags": []}


async def test_an_imported_tools_defaults_are_left_to_its_backend(tool):
    assert await tool({"page": INTEGER | {"default": 1}}, source="shop").gets({}) == {}


async def test_a_default_never_makes_a_call_invalid(tool):
    properties = {"cursor": STRING, "page": INTEGER | {"default": 1}, "size": INTEGER | {"default": 9}}
    listing = tool(
        parameters={"type": "object", "properties": properties, "not": {"required": ["cursor", "page"]}}
    )
    assert await listing.gets({"cursor": "c"}) == {"cursor": "c", "size": 9}


async def test_a_claim_is_bound_in_the_parameters_type(tool):
    report = tool({"shop": STRING}, bind={"shop": "shop_id"})
    assert await report.gets({}, claims={"shop_id": 7}) == {"shop": "7"}


async def test_a_stated_reason_is_not_an_argument(tool):
    sent = {"amount": 5, "approval_reason": "The cup arrived broken."}
    confirmation = {"reason": "required", "when": "args.amount > 100"}
    assert await tool({"amount": INTEGER}, requires_confirmation=confirmation).gets(sent) == {"amount": 5}
    assert "approval_reason: there is no such name" in await tool({"amount": INTEGER}).refuses(sent)
