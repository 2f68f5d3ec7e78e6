#!/usr/bin/env python3
"""Print what a recipe reads of a real CLI's journal, with no paths or settings in it.

Usage: keep_journal.py CLI HOME        (HOME as record-ending left it)

That is a JSON line for each request to the model, or for crush the SQL that makes its database.
"""

import json
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# The files, the member that marks a request's record with its value, and the members to keep.
JOURNALS = {
    "gemini": (
        "telemetry",
        ("attributes/event.name", "gemini_cli.api_response"),
        ["attributes/role", "attributes/finish_reasons"],
    ),
    "qwen": (
        "telemetry",
        ("name", "qwen-code.llm_request"),
        ["attributes/llm_request.context", "attributes/finish_reason"],
    ),
    "copilot": (
        ".copilot/session-state/*/events.jsonl",
        ("type", "session.usage_record"),
        ["data/usage/interactionType", "data/usage/finishReason"],
    ),
    "kimi": (
        ".kimi-code/sessions/*/*/agents/main/wire.jsonl",
        ("event/type", "step.end"),
        ["event/finishReason", "event/providerFinishReason", "event/usage"],
    ),
    "vibe": (
        "export/session/journal/*.jsonl",
        ("payload/result/type", "completion_succeeded"),
        ["type", "payload/result/result/finish_reason"],
    ),
}
# The session is dated ahead, so that it is new whenever it is played.
CRUSH_TABLES = """\
CREATE TABLE sessions (id, parent_session_id, created_at);
CREATE TABLE messages (session_id, role, is_summary_message, parts);
INSERT INTO sessions VALUES ('s', NULL, unixepoch() + 3600);"""


def documents(text: str) -> Iterator[Any]:
    while text := text.lstrip():
        document, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield document


def member(document: Any, path: str) -> Any:
    for key in path.split("/"):
        document = document.get(key) if isinstance(document, dict) else None
    return document


def only(document: Any, paths: list[str]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for path in paths:
        if (value := member(document, path)) is not None:
            *parents, last = path.split("/")
            place = kept
            for key in parents:
                place = place.setdefault(key, {})
            place[last] = value
    return kept


def main(cli: str, home: Path) -> None:
    if cli == "crush" and (database := home / "project/.crush/crush.db").exists():
        print(CRUSH_TABLES)
        turns = "SELECT is_summary_message, quote(parts) FROM messages WHERE role = 'assistant' ORDER BY rowid"
        for is_summary, parts in sqlite3.connect(database).execute(turns):
            print(f"INSERT INTO messages VALUES ('s', 'assistant', {is_summary}, {parts});")
    elif cli in JOURNALS:
        files, (mark, value), paths = JOURNALS[cli]
        for file in sorted(home.glob(files)):
            for document in documents(file.read_text(encoding="utf-8")):
                if member(document, mark) == value:
                    print(json.dumps(only(document, [mark, *paths]), separators=(",", ":")))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
