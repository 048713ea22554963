"""A model provider on loopback. A script writes its replies, and it refuses what real providers refuse."""

import inspect
import re
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count

from aiohttp import web

from agent_reach.model.json import digest, dumps, loads
from agent_reach.testing.http import serving

KEY = "sk-scripted-0123456789"
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Rejected(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Rejected(message)


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each is `(name, arguments)` or `(name, arguments, id)`."""
    reasoning: str = ""
    tokens: int = 10
    cut_off: bool = False


def calls(*made, **more):
    return Reply(calls=list(made), **more)


def call(name, arguments=None, **more):
    return calls((name, {} if arguments is None else arguments), **more)


@dataclass
class Request:
    body: dict
    headers: dict
    tools: list = field(default_factory=list)
    """The names that the model can see."""
    said: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    """Each answered call's name and result."""

    @property
    def results(self):
        return [text for _, text in self.steps]


class Provider:
    """Each of `script` is used once, and the last for ever: a text, a `Reply`, an aiohttp response, or a
    function of the `Request` that gives one."""

    def __init__(self):
        self.url = ""
        self.requests = []
        self.rejections = []
        self.binds_thinking = False
        """As the newest Claude models do."""
        self._script = ["Done."]
        self._ids = count()
        self._reasoning = {}

    def script(self, *replies):
        self._script = list(replies)

    def config(self, provider="openai", **more):
        base_url = f"{self.url}/v1" if provider == "openai" else self.url
        return {"provider": provider, "name": "scripted", "base_url": base_url, "api_key": KEY} | more

    @asynccontextmanager
    async def running(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._route(self._read_chat, self._chat))
        app.router.add_post("/v1/messages", self._route(self._read_anthropic, self._anthropic))
        app.router.add_post("/v1/responses", self._route(self._read_responses, self._responses))
        async with serving(app) as self.url:
            yield self

    def _route(self, read, write):
        async def handle(http):
            request = Request(loads(await http.read()), {k.lower(): v for k, v in http.headers.items()})
            try:
                require(http.content_type == "application/json", "the body must be JSON")
                require(request.body.get("tools") != [], "tools must not be empty")
                read(request)
                require(all(map(_NAME.fullmatch, request.tools)), "a tool's name does not match the pattern")
                require(len(set(request.tools)) == len(request.tools), "tool names must be unique")
            except Rejected as error:
                self.rejections.append(str(error))
                problem = {"type": "invalid_request_error", "message": str(error)}
                return web.json_response({"type": "error", "error": problem}, status=400)
            self.requests.append(request)
            reply = self._script.pop(0) if len(self._script) > 1 else self._script[0]
            if inspect.isroutine(reply):
                reply = reply(request)
            if inspect.isawaitable(reply):
                reply = await reply
            if isinstance(reply, web.StreamResponse):
                return reply
            reply = Reply(reply) if isinstance(reply, str) else reply
            made = [(*each, f"call_{next(self._ids)}")[:3] for each in reply.calls]
            return web.json_response({"model": "scripted-1"} | write(request, reply, made))

        return handle

    def _read_chat(self, request):
        functions = [tool["function"] for tool in request.body.get("tools", ())]
        require(len(functions) <= 128, "at most 128 tools")
        require(
            all("properties" in each["parameters"] for each in functions), "object schema missing properties"
        )
        request.tools = [each["name"] for each in functions]
        waiting = {}
        for message in request.body["messages"]:
            if message["role"] == "tool":
                require(message["tool_call_id"] in waiting, "a tool message answers no call")
                request.steps.append((waiting.pop(message["tool_call_id"]), message["content"]))
                continue
            require(not waiting, "tool_calls must be followed by a tool message for each id")
            require(message.get("content") or message.get("tool_calls"), "a message must have content")
            if message["role"] == "user":
                request.said.append(message["content"])
            for made in message.get("tool_calls") or ():
                require(made["id"] and made["id"] not in waiting, "each call needs an id of its own")
                require(_NAME.fullmatch(made["function"]["name"]), "a call's name does not match the pattern")
                require(_is_object(made["function"]["arguments"]), "arguments must be a JSON object")
                if thought := self._reasoning.get(made["id"]):
                    require(
                        message.get("reasoning_content") == thought, "reasoning_content must be passed back"
                    )
                waiting[made["id"]] = made["function"]["name"]
        require(not waiting, "tool_calls must be followed by a tool message for each id")

    def _chat(self, request, reply, made):
        message = {"role": "assistant", "content": reply.text or None}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
            self._reasoning |= {call_id: reply.reasoning for *_, call_id in made}
        if made:
            message["tool_calls"] = [
                {"id": call_id, "type": "function", "function": {"name": name, "arguments": _text(arguments)}}
                for name, arguments, call_id in made
            ]
        reason = "length" if reply.cut_off else "tool_calls" if made else "stop"
        return {
            "id": f"chat-{next(self._ids)}",
            "object": "chat.completion",
            "created": 1,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": reply.tokens, "completion_tokens": 0, "total_tokens": reply.tokens},
        }

    def _read_anthropic(self, request):
        body, tools = request.body, request.body.get("tools", ())
        require(
            "max_tokens" in body and "anthropic-version" in request.headers, "a required field is missing"
        )
        require(
            not any({"oneOf", "anyOf", "allOf"} & t["input_schema"].keys() for t in tools),
            "a union at the root",
        )
        request.tools = [tool["name"] for tool in tools if not tool.get("defer_loading")]
        deferred = {tool["name"] for tool in tools if tool.get("defer_loading")}
        waiting = {}
        for index, message in enumerate(body["messages"]):
            require(message["role"] in ("user", "assistant") and message["content"], "a message is empty")
            blocks = message["content"]
            if isinstance(blocks, str):
                request.said.append(blocks)
                blocks = [{"type": "text", "text": blocks}]
            first = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            require(
                set(first) == set(waiting),
                "tool_use ids were found without tool_result blocks immediately after",
            )
            for block in blocks:
                if block["type"] == "tool_result":
                    require(block["tool_use_id"] in waiting, "a tool_result answers no tool_use")
                    request.steps.append((waiting.pop(block["tool_use_id"]), block["content"]))
                    loaded = (
                        []
                        if isinstance(block["content"], str)
                        else [b["tool_name"] for b in block["content"]]
                    )
                    require(set(loaded) <= {*deferred, *request.tools}, "a tool_reference names no tool")
                    request.tools += [name for name in loaded if name not in request.tools]
                elif block["type"] == "tool_use":
                    require(isinstance(block["input"], dict), "input must be an object")
                    require(_NAME.fullmatch(block["name"]), "a call's name does not match the pattern")
                    require(
                        block["id"] not in self._reasoning or blocks[0]["type"] == "thinking",
                        "thinking is missing",
                    )
                    waiting[block["id"]] = block["name"]
                elif block["type"] == "thinking":
                    self._check_thinking(request, block, index)
                else:
                    require(block["text"].strip(), "text blocks must not be blank")
        require(not waiting, "tool_use ids were found without tool_result blocks immediately after")
        require(body["messages"][-1]["role"] == "user", "the conversation must end with a user message")

    def _check_thinking(self, request, block, index):
        own, prefix = block["signature"].split(".")
        require(own == digest(block["thinking"]), "thinking blocks cannot be modified")
        binding = request.body.get("thinking", {}).get("block_binding")
        knows = self.binds_thinking and "thinking-binding-controls" in request.headers.get(
            "anthropic-beta", ""
        )
        require(knows or not binding, "thinking.block_binding: Extra inputs are not permitted")
        if self.binds_thinking and binding != {"prefix_mismatch_behavior": "drop_block"}:
            require(prefix == _prefix(request.body, index), "The block is bound to a different conversation")

    def _anthropic(self, request, reply, made):
        blocks = [{"type": "text", "text": reply.text}]
        blocks += [
            {"type": "tool_use", "id": call_id, "name": name, "input": sent} for name, sent, call_id in made
        ]
        if reply.reasoning:
            signature = f"{digest(reply.reasoning)}.{_prefix(request.body, None)}"
            blocks.insert(0, {"type": "thinking", "thinking": reply.reasoning, "signature": signature})
            self._reasoning |= {call_id: reply.reasoning for *_, call_id in made}
        return {
            "id": f"msg_{next(self._ids)}",
            "type": "message",
            "role": "assistant",
            "content": blocks,
            "stop_reason": "max_tokens" if reply.cut_off else "tool_use" if made else "end_turn",
            "usage": {"input_tokens": reply.tokens, "output_tokens": 0},
        }

    def _read_responses(self, request):
        request.tools = [tool["name"] for tool in request.body.get("tools", ()) if tool["type"] == "function"]
        waiting, reasoned = {}, set()
        for item in request.body["input"]:
            kind = item.get("type", "message")
            require(item.get("status", "") is not None, "status must not be null")
            if kind == "reasoning":
                reasoned.add(item["id"])
            elif kind in ("function_call", "tool_search_call"):
                thought = self._reasoning.get(item["call_id"])
                require(not thought or thought in reasoned, "a call was provided without its reasoning item")
                waiting[item["call_id"]] = item.get("name", "tool_search")
            elif kind in ("function_call_output", "tool_search_output"):
                require(item["call_id"] in waiting, "no tool call found for an output")
                request.steps.append((waiting.pop(item["call_id"]), item.get("output")))
                request.tools += [t["name"] for t in item.get("tools", ()) if t["name"] not in request.tools]
            elif item.get("role") == "user":
                request.said.append(item["content"])
        require(not waiting, "no tool output found for a function call")

    def _responses(self, request, reply, made):
        output = []
        if reply.reasoning:
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            output.append({"type": "reasoning", "id": f"rs_{next(self._ids)}", "summary": summary})
            self._reasoning |= {call_id: output[0]["id"] for *_, call_id in made}
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            said = {
                "type": "message",
                "id": f"msg_{next(self._ids)}",
                "role": "assistant",
                "content": content,
            }
            output.append(said | {"status": "completed"})
        for name, arguments, call_id in made:
            function = {"type": "function_call", "name": name, "arguments": _text(arguments)}
            search = {"type": "tool_search_call", "execution": "client", "arguments": arguments}
            common = {"id": f"fc_{next(self._ids)}", "call_id": call_id, "status": "completed"}
            output.append((search if name == "tool_search" else function) | common)
        usage = {
            "input_tokens": reply.tokens,
            "output_tokens": 0,
            "total_tokens": reply.tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        head = {"id": f"resp_{next(self._ids)}", "object": "response", "created_at": 1}
        return head | {
            "status": "incomplete" if reply.cut_off else "completed",
            "output": output,
            "usage": usage,
        }


def _text(arguments):
    return arguments if isinstance(arguments, str) else dumps(arguments)


def _is_object(text):
    try:
        return isinstance(loads(text), dict)
    except ValueError:
        return False


def _prefix(body, index):
    return digest([body.get("system"), body.get("tools"), body["messages"][:index]])
