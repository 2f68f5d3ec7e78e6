"""Ask a CLI through `cli-gateway mcp` with the `mcp` package's client, and verify its receipt.

Usage: mcp_client.py CLI        (under with-mock, with the Python that `install-clis DIR mcp` sets up)
"""

import asyncio
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters  # type: ignore[import-not-found]


async def ask_and_verify(cli: str, mode: str) -> None:
    server = StdioServerParameters(command="cli-gateway", args=["mcp"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:

        async def call(tool: str, **arguments: str) -> Any:
            return (await client.call_tool(tool, arguments)).structured_content

        assert len((await client.list_tools()).tools) == 12
        asked = await call("ask", cli=cli, prompt="plain")
        while asked.get("state") == "running":
            asked = await call("wait", id=asked["id"])
        assert asked.get("verdict") == "ok", asked
        for quotation, is_true in ((asked["answer"], True), ("words it never said", False)):
            found = await call("verify_report", report=f"{asked['receipt']}\n\n> {quotation}\n", cli=cli)
            assert found["ok"] is is_true, found
        print(client.protocol_version, asked["receipt"])


if __name__ == "__main__":
    # The protocol's revision without a handshake, and then one with it.
    for mode in ("auto", "legacy"):
        asyncio.run(ask_and_verify(sys.argv[1], mode))
