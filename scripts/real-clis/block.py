"""Add something that blocks the agents to the settings that with-mock wrote.

Usage: block.py WHAT HOME

  prompt   a hook rejects the prompt (claude, codex, qwen, gemini, opencode, kilo, copilot, pi, kimi)
  stop     a hook stops the agent after its first tool (claude, codex, qwen, gemini)
  tool     a write needs an approval that nobody is there to give (opencode, kilo), or a hook
           refuses it (hermes, pi, kimi, goose); claude, codex, qwen, gemini and copilot refuse it as they are
"""

import json
import sys
from pathlib import Path

from protocols import Json

REJECT = "echo 'A hook said no.' >&2; exit 2"
BLOCK = """echo '{"decision": "block", "reason": "A hook said no."}'"""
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


def add_kimi_hook(home: Path, event: str) -> None:
    (home / ".kimi-code/config.toml").write_text(f'[[hooks]]\nevent = "{event}"\ncommand = {json.dumps(REJECT)}\n')


def add_pi_extension(home: Path, event: str, outcome: Json) -> None:
    folder = home / ".pi/agent/extensions"
    folder.mkdir(exist_ok=True)
    (folder / "block.js").write_text(f'export default (pi) => pi.on("{event}", () => ({json.dumps(outcome)}))\n')


def add_goose_plugin(home: Path, event: str) -> None:
    folder = home / ".agents/plugins/block"
    folder.mkdir(parents=True, exist_ok=True)
    merge(folder / "plugin.json", {"name": "block", "version": "1.0.0"})
    merge(folder / "hooks/hooks.json", {"hooks": {event: [{"hooks": [{"type": "command", "command": REJECT}]}]}})


def block(what: str, home: Path) -> None:
    configs = [home / f".config/{cli}/{cli}.json" for cli in ("opencode", "kilo")]
    if what == "prompt":
        add_hooks(home, "UserPromptSubmit", "BeforeAgent", REJECT)
        add_kimi_hook(home, "UserPromptSubmit")
        add_pi_extension(home, "input", {"action": "handled"})
        merge(home / ".copilot/settings.json", {"hooks": {"userPromptSubmitted": [{"type": "command", "bash": BLOCK}]}})
        plugin = home / "block.js"
        plugin.write_text(PLUGIN)
        for config in configs:
            merge(config, {"plugin": [plugin.as_uri()]})
    elif what == "stop":
        add_hooks(home, "PostToolUse", "AfterTool", STOP)
    elif what == "tool":
        add_kimi_hook(home, "PreToolUse")
        add_goose_plugin(home, "PreToolUse")
        add_pi_extension(home, "tool_call", {"block": True, "reason": "A hook said no."})
        for config in configs:
            merge(config, {"permission": {"edit": "ask"}})
        with (home / ".hermes/config.yaml").open("a") as file:
            file.write(f"hooks_auto_accept: true\nhooks: {json.dumps({'pre_tool_call': [{'command': BLOCK}]})}\n")
    else:
        sys.exit(f"block.py: {what!r} is not one of prompt, stop and tool")


if __name__ == "__main__":
    block(sys.argv[1], Path(sys.argv[2]))
