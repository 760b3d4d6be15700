"""A provider that answers at once, for bench_gateway.py: `python gateway_upstream.py PORT`."""

import asyncio
import json
import sys

from aiohttp import web

PIECES = 50
_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "m"}
_USAGE = {"prompt_tokens": 250, "completion_tokens": 1, "total_tokens": 251}
_CHOICE = {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
_WHOLE = json.dumps(_HEAD | {"object": "chat.completion", "choices": [_CHOICE], "usage": _USAGE})


def _chunk(delta: dict, finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps(_HEAD | {'choices': [choice]})}\n\n".encode()


async def complete(request: web.Request) -> web.StreamResponse:
    """A stream counts slowly, and marks each number with the request's `user`."""
    body = await request.json()
    if not body.get("stream"):
        return web.json_response(text=_WHOLE)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for number in range(PIECES):
        await response.write(_chunk({"content": f"{body['user']}.{number} "}))
        await asyncio.sleep(0.05)
    await response.write(_chunk({}, "stop") + b"data: [DONE]\n\n")
    return response


if __name__ == "__main__":
    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=1024, print=None)
