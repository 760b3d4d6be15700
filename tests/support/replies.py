"""Replies for the scripted provider, in each protocol's own form."""

import json
from dataclasses import dataclass, field


@dataclass
class Raw:
    """A reply as it goes on the wire. Among the parts, a number is a pause in seconds."""

    parts: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})
    cut: bool = False  # drop the connection instead of ending the body


@dataclass
class Say:
    """A good answer, in whichever protocol the request came."""

    text: str = "ok"
    tool_calls: tuple = ()  # (name, arguments) pairs
    usage: tuple = (10, 0, 0, 5)  # input, cache_read, cache_write, output
    length: bool = False  # ran into the output cap
    delay: float = 0

    def render(self, request):
        whole, events = FORMS[request.wire](self, request.model)
        reply = stream(*events) if request.body.get("stream") else as_json(whole)
        reply.parts.insert(0, self.delay)
        return reply

    def calls(self):
        for index, (name, arguments) in enumerate(self.tool_calls):
            written = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield f"call_{index}_{id(self):x}", name, written

    def pieces(self):
        middle = len(self.text) // 2
        return [piece for piece in (self.text[:middle], self.text[middle:]) if piece]


def as_json(body, status=200, **headers):
    named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Raw([json.dumps(body)], status, {"content-type": "application/json", **named})


def error(status, message="no", code=None, **headers):
    return as_json({"error": {"message": message, "code": code}}, status, **headers)


def sse(event):
    if not isinstance(event, dict):
        return event
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def stream(*events, cut=False):
    return Raw([sse(event) for event in events], cut=cut)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


DONE = "data: [DONE]\n\n"


def _inclusive_usage(say, prompt_key, output_key):
    fresh, read, written, output = say.usage
    return {
        prompt_key: fresh + read + written,
        output_key: output,
        "total_tokens": sum(say.usage),
        f"{prompt_key}_details": {"cached_tokens": read, "cache_write_tokens": written},
        f"{output_key}_details": {"reasoning_tokens": 0},
    }


def _chat(say, model):
    finish = "length" if say.length else "tool_calls" if say.tool_calls else "stop"
    usage = _inclusive_usage(say, "prompt_tokens", "completion_tokens")
    calls = [
        {"index": n, "id": id_, "type": "function", "function": {"name": name, "arguments": text}}
        for n, (id_, name, text) in enumerate(say.calls())
    ]
    message = {"role": "assistant", "content": say.text} | ({"tool_calls": calls} if calls else {})
    head = {"id": f"chatcmpl-{id(say):x}", "model": model, "created": 1}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    events = [
        chunk(role="assistant", content=""),
        *(chunk(content=piece) for piece in say.pieces()),
        *(chunk(tool_calls=[call]) for call in calls),
        chunk(finish),
        {"choices": [], "usage": usage},
    ]
    return (
        head | {"object": "chat.completion", "choices": [choice], "usage": usage},
        [*(head | {"object": "chat.completion.chunk"} | event for event in events), DONE],
    )


def _messages(say, model):
    stop = "max_tokens" if say.length else "tool_use" if say.tool_calls else "end_turn"
    names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    usage = dict(zip((*names, "output_tokens"), say.usage, strict=True))
    head = {"id": f"msg_{id(say):x}", "type": "message", "role": "assistant", "model": model}
    blocks = []  # (as it starts, its deltas, as it ends)
    if say.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in say.pieces()]
        blocks.append(({"type": "text", "text": ""}, deltas, {"text": say.text}))
    for id_, name, text in say.calls():
        start = {"type": "tool_use", "id": id_, "name": name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": text}]
        blocks.append((start, deltas, {"input": json.loads(text) if text.endswith("}") else {}}))
    opening = head | {"content": [], "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}]
    for index, (start, deltas, _) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    final = {"output_tokens": usage["output_tokens"]}
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": final})
    content = [start | end for start, _, end in blocks]
    whole = head | {"content": content, "stop_reason": stop, "usage": usage}
    return whole, [*events, {"type": "message_stop"}]


def _responses(say, model):
    items = [
        {
            "type": "function_call",
            "id": f"fc_{id_}",
            "call_id": id_,
            "name": name,
            "arguments": text,
        }
        for id_, name, text in say.calls()
    ]
    if say.text:
        part = {"type": "output_text", "text": say.text, "annotations": []}
        items.insert(0, {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]})
    head = {"id": f"resp_{id(say):x}", "object": "response", "model": model, "output": []}
    events = [{"type": "response.created", "response": head | {"status": "in_progress"}}]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        events.append({"type": "response.output_item.added", "item": item | empty, **at})
        if item["type"] == "message":
            at["content_index"] = 0
            events.append(
                {"type": "response.content_part.added", "part": part | {"text": ""}, **at}
            )
            events += [
                {"type": "response.output_text.delta", "delta": p, **at} for p in say.pieces()
            ]
        else:
            kind = "response.function_call_arguments.delta"
            events.append({"type": kind, "delta": item["arguments"], **at})
        events.append({"type": "response.output_item.done", "item": item, **at})
    status = "incomplete" if say.length else "completed"
    usage = _inclusive_usage(say, "input_tokens", "output_tokens")
    whole = head | {"status": status, "output": items, "usage": usage}
    return whole, [*events, {"type": f"response.{status}", "response": whole}]


FORMS = {"chat": _chat, "messages": _messages, "responses": _responses}
