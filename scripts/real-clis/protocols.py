"""One model turn in each wire protocol. `cut` is "length" or "refusal" for a turn that the provider stopped."""

import itertools
import json
import time
from typing import Any

Json = dict[str, Any]
Call = tuple[str, Any]
# A dict goes out as JSON, a list as server-sent events.
Reply = Json | list[Any]

TOKENS_IN, TOKENS_CACHED, TOKENS_OUT = 100, 40, 20  # per turn; TOKENS_IN includes the cached ones
serial = itertools.count(1)
# The ids of chat calls that were not the first of their turn. goose sends each back as if it were a turn of its own.
later_calls: set[str] = set()


def new_id(prefix: str) -> str:
    return f"{prefix}_{next(serial):04}"


def halves(text: str) -> list[str]:
    """Two chunks, so that streaming clients show their deltas."""
    middle = len(text) // 2
    return [part for part in (text[:middle], text[middle:]) if part]


def anthropic(model: str, think: str, say: str, calls: list[Call], stream: bool, cut: str) -> Reply:
    blocks: list[tuple[Json, Json, list[Json]]] = []  # (finished block, block at its start, deltas)
    if think:
        blocks.append(
            (
                {"type": "thinking", "thinking": think, "signature": "mock"},
                {"thinking": "", "signature": ""},
                [{"type": "thinking_delta", "thinking": think}, {"type": "signature_delta", "signature": "mock"}],
            )
        )
    if say:
        blocks.append(
            ({"type": "text", "text": say}, {"text": ""}, [{"type": "text_delta", "text": t} for t in halves(say)])
        )
    for name, args in calls:
        blocks.append(
            (
                {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": args},
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": t} for t in halves(json.dumps(args))],
            )
        )
    stop = {"length": "max_tokens", "refusal": "refusal"}.get(cut, "tool_use" if calls else "end_turn")
    usage = {
        "input_tokens": TOKENS_IN - TOKENS_CACHED,
        "cache_read_input_tokens": TOKENS_CACHED,
        "cache_creation_input_tokens": 0,
        "output_tokens": TOKENS_OUT,
    }
    message = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "usage": usage,
        "content": [block for block, _, _ in blocks],
        "stop_reason": stop,
        "stop_sequence": None,
    }
    if not stream:
        return message
    events: list[Json] = [
        {
            "type": "message_start",
            "message": {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}},
        }
    ]
    for index, (block, empty, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": {**block, **empty}})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return events + [
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop, "stop_sequence": None},
            "usage": {"output_tokens": TOKENS_OUT},
        },
        {"type": "message_stop"},
    ]


def responses(model: str, think: str, say: str, calls: list[Call], stream: bool, cut: str) -> Reply:
    items: list[Json] = []
    if think:
        items.append({"type": "reasoning", "id": new_id("rs"), "summary": [{"type": "summary_text", "text": think}]})
    if say:
        items.append(
            {
                "type": "message",
                "id": new_id("msg"),
                "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": say, "annotations": []}],
            }
        )
    for name, args in calls:
        if name == "web_search":  # the provider runs this tool itself
            items.insert(
                0,
                {
                    "type": "web_search_call",
                    "id": new_id("ws"),
                    "status": "completed",
                    "action": {"type": "search", **args},
                },
            )
            continue
        kind = (
            {"type": "custom_tool_call", "input": args}
            if isinstance(args, str)
            else {"type": "function_call", "arguments": json.dumps(args)}
        )
        namespace, _, name = name.rpartition(".")
        items.append(
            {
                **kind,
                "id": new_id("fc"),
                "call_id": new_id("call"),
                "name": name,
                **({"namespace": namespace} if namespace else {}),
            }
        )
    response = {
        "id": new_id("resp"),
        "object": "response",
        "model": model,
        "status": "completed",
        "output": items,
        "usage": {
            "input_tokens": TOKENS_IN,
            "input_tokens_details": {"cached_tokens": TOKENS_CACHED},
            "output_tokens": TOKENS_OUT,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": TOKENS_IN + TOKENS_OUT,
        },
    }
    if cut:
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}[cut]
        response.update(status="incomplete", incomplete_details={"reason": reason})
    if not stream:
        return response
    events: list[Json] = [{"type": "response.created", "response": {"id": response["id"]}}]
    for index, item in enumerate(items):
        events += [
            {"type": f"response.output_item.{phase}", "output_index": index, "item": item}
            for phase in ("added", "done")
        ]
    return events + [{"type": f"response.{response['status']}", "response": response}]


def chat(model: str, think: str, say: str, calls: list[Call], stream: bool, cut: str) -> Reply:
    tool_calls = [
        {
            "index": index,
            "id": new_id("call"),
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(args)},
        }
        for index, (name, args) in enumerate(calls)
    ]
    later_calls.update(str(call["id"]) for call in tool_calls[1:])
    head = {"id": new_id("chatcmpl"), "created": int(time.time()), "model": model}
    finish = {"length": "length", "refusal": "content_filter"}.get(cut, "tool_calls" if calls else "stop")
    usage = {
        "prompt_tokens": TOKENS_IN,
        "prompt_tokens_details": {"cached_tokens": TOKENS_CACHED},
        "completion_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    if not stream:
        message = {"role": "assistant", "content": say, "reasoning_content": think, "tool_calls": tool_calls or None}
        return {
            **head,
            "object": "chat.completion",
            "usage": usage,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        }
    head["object"] = "chat.completion.chunk"
    deltas: list[Json] = (
        [{"role": "assistant"}]
        + [{"reasoning_content": t} for t in halves(think)]
        + [{"content": t} for t in halves(say)]
        + [{"tool_calls": [call]} for call in tool_calls]
    )
    events: list[Any] = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    return events + [
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
        "[DONE]",
    ]


def gemini(model: str, think: str, say: str, calls: list[Call], stream: bool, cut: str) -> Reply:
    def chunk(parts: list[Json], **more: str) -> Json:
        return {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **more}]}

    parts: list[Json] = ([{"text": think, "thought": True}] if think else []) + [{"text": t} for t in halves(say)]
    parts += [{"functionCall": {"name": name, "args": args}, "thoughtSignature": "mock"} for name, args in calls]
    finish = {"length": "MAX_TOKENS", "refusal": "SAFETY"}.get(cut, "STOP")
    last = {
        **chunk(parts[-1:] if stream else parts, finishReason=finish),
        "usageMetadata": {
            "promptTokenCount": TOKENS_IN,
            "cachedContentTokenCount": TOKENS_CACHED,
            "candidatesTokenCount": TOKENS_OUT,
            "totalTokenCount": TOKENS_IN + TOKENS_OUT,
        },
    }
    return [chunk([part]) for part in parts[:-1]] + [last] if stream else last


APIS = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}
