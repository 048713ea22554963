import asyncio
import hmac
from base64 import b64encode

import pytest
from pydantic import ValidationError

from agent_reach.config.credentials import Credential
from tests.support.upstream import answer

BASIC = b64encode(b"ann:pass word1").decode()


def call(reach, name="me", arguments=None, *, user="u1", tenant="t1"):
    return reach.session(user=user, tenant=tenant, allow=["*"]).call(name, arguments or {})


def echo(seen):
    return {"headers": dict(seen.headers), "target": seen.target}


@pytest.mark.parametrize(
    ("credential", "on_the_wire", "secret"),
    [
        ({"bearer": "token-123"}, "'Authorization': 'Bearer token-123'", "token-123"),
        ({"header": {"X-Key": "Token key-123"}}, "'X-Key': 'Token key-123'", "key-123"),
        ({"query": {"key": "a/b+c=123"}}, "/me?key=a%2Fb%2Bc%3D123", "%3D123"),
        ({"cookie": {"sid": "cookie-123"}}, "'Cookie': 'sid=cookie-123'", "cookie-123"),
        (
            {"basic": {"username": "ann", "password": "pass word1"}},
            f"'Authorization': 'Basic {BASIC}'",
            BASIC,
        ),
    ],
)
async def test_a_credential_is_sent_and_never_comes_back(
    reach_with, upstream, tmp_path, credential, on_the_wire, secret
):
    upstream.on("/me", echo, lambda seen: answer({"message": str(echo(seen))}, 403))
    async with reach_with(credential) as reach:
        results = [await call(reach), await call(reach)]
    assert on_the_wire in str(echo(upstream.seen[0]))
    assert [result.status for result in results] == ["success", "failed"]
    assert secret not in repr(results)
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.glob(".reach/state.db*"))


async def test_an_argument_cannot_replace_a_credential_in_the_query(reach_with, upstream):
    async with reach_with({"query": {"key": "operator-key"}}) as reach:
        await call(reach, arguments={"key": "mine", "q": "1"})
    assert upstream.seen[0].query == "q=1&key=operator-key"


async def test_a_file_is_read_again_when_it_changes(reach_with, upstream, tmp_path):
    upstream.on("/me", echo)
    file = tmp_path / "token"
    file.write_bytes(b"\xef\xbb\xbffirst-token\r\n")
    async with reach_with({"bearer": {"file": "token"}}) as reach:
        await call(reach)
        file.write_text("the-second-token\n")
        result = await call(reach)
    sent = [seen.headers["Authorization"] for seen in upstream.seen]
    assert sent == ["Bearer first-token", "Bearer the-second-token"]
    assert "second-token" not in result.text


@pytest.mark.parametrize(
    "credential",
    [
        None,
        {"bearer": "${REACH_TEST_UNSET}"},
        {"bearer": ""},
        {"bearer": "two\nlines"},
        {"bearer": {"file": "absent"}},
        {"per_user": True},
        {"signed": True},
    ],
)
async def test_without_a_usable_credential_nothing_is_sent(reach_with, upstream, credential):
    async with reach_with(credential) as reach:
        assert (await call(reach, "pay")).error == "unavailable"
    assert upstream.seen == []


@pytest.mark.parametrize("written", [{}, {"bearer": "a", "per_user": True}, {"oauth2": {"token_url": "u"}}])
def test_a_credential_that_means_nothing_or_two_things_is_an_error(written):
    with pytest.raises(ValidationError):
        Credential.model_validate(written)


async def test_each_user_is_served_with_their_own_token_alone(reach_with, upstream):
    upstream.on("/me", lambda seen: answer({"you": seen.headers["Authorization"]}, Set_Cookie="sid=1"))
    tokens = {("t1", "u1"): "T1", ("t1", "u2"): "T2", ("t2", "u1"): "T3"}
    reach = reach_with({"per_user": True}, manifest={"cache_ttl_ms": 60_000})
    reach.user_token("shop")(lambda caller: tokens.get((caller.tenant, caller.user)))
    async with reach:
        for _ in range(2):
            results = await asyncio.gather(
                *(call(reach, user=user, tenant=tenant) for tenant, user in tokens)
            )
            assert [result.data["you"] for result in results] == ["Bearer T1", "Bearer T2", "Bearer T3"]
        await call(reach, arguments={"fresh": 1})
        stranger = await call(reach, user="u3")
    assert stranger.error == "auth_denied" and "authorise" in stranger.text
    assert len(upstream.seen) == 4
    assert not any("Cookie" in seen.headers for seen in upstream.seen)


async def test_a_users_token_is_scrubbed_and_one_that_is_refused_asks_them_again(reach_with, upstream):
    upstream.on("/me", echo, answer(status=401))
    reach = reach_with({"per_user": True, "token_header": "X-Token"})

    @reach.user_token("shop")
    async def token(caller):
        return "a-users-own-token"

    async with reach:
        echoed, expired = await call(reach), await call(reach)
    assert upstream.seen[0].headers["X-Token"] == "a-users-own-token"
    assert echoed.ok and "own-token" not in repr(echoed)
    assert expired.error == "auth_denied" and len(upstream.seen) == 2


async def test_a_signer_sees_the_bytes_that_are_sent(reach_with, upstream):
    def signature(target, body):
        return hmac.new(b"key", target.encode() + body, "sha256").hexdigest()

    reach = reach_with({"signed": True, "query": {"app": "app-123"}})

    @reach.signer("shop")
    def sign(request):
        request.headers["X-Signature"] = signature(request.url.removeprefix(upstream.url), request.body)

    async with reach:
        assert (await call(reach, "pay", {"note": "杯子"})).ok
        assert (
            await call(reach, "me")
        ).error == "unavailable"  # The signer raises on a request with no body.
    [seen] = upstream.seen
    assert seen.headers["X-Signature"] == signature(seen.target, seen.body)


@pytest.mark.parametrize("credential", [{"bearer": "token-123"}, {"per_user": True}])
async def test_a_token_is_taken_out_of_an_attachment(reach_with, upstream, credential):
    upstream.on("/me", answer(b"\xff\x00 token-123", content_type="application/pdf"))
    reach = reach_with(credential)
    if "per_user" in credential:
        reach.user_token("shop")(lambda caller: "token-123")
    async with reach:
        assert (await call(reach)).attachments[0].content == b"\xff\x00 [redacted]"
