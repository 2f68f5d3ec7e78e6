"""An MCP server on stdio with one tool, `add`, which fails when its first number is zero."""

import json
import sys
from typing import Any

Json = dict[str, Any]
NUMBER = {"type": "number"}
TOOL = {
    "name": "add",
    "description": "Add two numbers",
    "annotations": {"readOnlyHint": True},
    "inputSchema": {"type": "object", "properties": {"a": NUMBER, "b": NUMBER}},
}


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        server = {"name": "demo", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": server}
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method == "tools/call":
        a, b = params["arguments"]["a"], params["arguments"]["b"]
        return {"content": [{"type": "text", "text": f"sum: {a + b}" if a else "too small"}], "isError": not a}
    return {}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
