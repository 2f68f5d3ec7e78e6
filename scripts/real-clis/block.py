"""Add something that blocks the agents to the settings that with-mock wrote.

Usage: block.py WHAT HOME

  prompt   a hook rejects the prompt (claude, codex, qwen, gemini, opencode, kilo)
  stop     a hook stops the agent after its first tool (claude, codex, qwen, gemini)
  tool     a write needs an approval that nobody is there to give (opencode, kilo), or a hook
           refuses it (hermes); claude, codex, qwen and gemini refuse it as they are
"""

import json
import sys
from pathlib import Path

from protocols import Json

REJECT = "echo 'A hook said no.' >&2; exit 2"
STOP = """echo '{"continue": false, "stopReason": "A hook said stop."}'"""
PLUGIN = 'export const Block = async () => ({"chat.message": async () => { throw new Error("A hook said no.") }})\n'


def merge(path: Path, settings: Json) -> None:
    path.parent.mkdir(exist_ok=True)
    before = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(before | settings))


def add_hooks(home: Path, event: str, gemini_event: str, command: str) -> None:
    hooks = [{"hooks": [{"type": "command", "command": command}]}]
    for name in (".claude/settings.json", ".codex/hooks.json", ".qwen/settings.json"):
        merge(home / name, {"hooks": {event: hooks}})
    merge(home / ".gemini/settings.json", {"hooks": {gemini_event: hooks}})


def block(what: str, home: Path) -> None:
    configs = [home / f".config/{cli}/{cli}.json" for cli in ("opencode", "kilo")]
    if what == "prompt":
        add_hooks(home, "UserPromptSubmit", "BeforeAgent", REJECT)
        plugin = home / "block.js"
        plugin.write_text(PLUGIN)
        for config in configs:
            merge(config, {"plugin": [plugin.as_uri()]})
    elif what == "stop":
        add_hooks(home, "PostToolUse", "AfterTool", STOP)
    elif what == "tool":
        for config in configs:
            merge(config, {"permission": {"edit": "ask"}})
        command = """echo '{"decision": "block", "reason": "A hook said no."}'"""
        with (home / ".hermes/config.yaml").open("a") as file:
            file.write(f"hooks_auto_accept: true\nhooks: {json.dumps({'pre_tool_call': [{'command': command}]})}\n")
    else:
        sys.exit(f"block.py: {what!r} is not one of prompt, stop and tool")


if __name__ == "__main__":
    block(sys.argv[1], Path(sys.argv[2]))
