"""Reading the record."""

import errno
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from . import _words as words
from ._program import command
from ._words import StrPath


def _view(call: str, *options: str, parameter: str = "log_path") -> bytes:
    return command(["replay", *options, "--", call], CALL=parameter).output()


def replay(log_path: StrPath) -> str:
    """A call's whole log, with `\\n` for every line break. A call's id, or `last`, will do for the path."""
    call = words.path("log_path", log_path)
    if not call or os.path.isdir(call):
        raise FileNotFoundError(errno.ENOENT, f"log_path: {call!r} is no file")
    is_file = os.path.isfile(call)
    try:
        log = _view(os.path.abspath(call) if is_file else call)
    except ValueError:
        # The Python tool gave the text of any file.
        if not is_file:
            raise
        log = Path(call).read_bytes()
    return _with_timeout_marker(re.sub(r"\r\n?", "\n", log.decode(errors="replace")))


def _with_timeout_marker(log: str) -> str:
    """Scripts look for the Python tool's words for a timeout. Output that quotes another log stays as it is."""
    limit = re.search(r"^# timeout: ([\d.]+)$", log.partition("\n--- STDOUT ---\n")[0], re.MULTILINE)
    start, end, trailer = log.rpartition("\n--- END ---\n")
    if not limit:
        return log
    reason = r"(?<=\n# state: timed_out\n# error: )timed out after .*"
    return start + end + re.sub(reason, f"TIMEOUT after {limit[1]}s", trailer, count=1)


def read_output(log_path: StrPath, stream: Literal["stdout", "stderr", "stdin"] = "stdout") -> bytes:
    """All of one stream of a call, byte for byte. A result holds only the tails."""
    if stream not in ("stdout", "stderr", "stdin"):
        raise ValueError(f"stream: expected 'stdout', 'stderr' or 'stdin', not {stream!r}")
    return _view(words.path("log_path", log_path), f"--{stream}")


def list_logs(log_dir: StrPath | None = None) -> list[Path]:
    """The logs of a folder's calls, newest first. What is no folder has none."""
    try:
        lines = command(["logs", *words.folders(log_dir)]).output().splitlines()
    except NotADirectoryError:
        return []
    return [Path(os.fsdecode(line)) for line in lines]


def read_events(sidecar: StrPath) -> list[dict[str, Any]]:
    """The events in an observed call's `.events.jsonl` file, or those that are derived from any call's `.log`.

    A line that is not JSON, such as one that is still being written, is passed over.
    """
    file = words.path("sidecar", sidecar)
    if not os.path.isfile(file):
        raise FileNotFoundError(errno.ENOENT, f"sidecar: {file!r} is no file")
    content = _view(file, "--events", parameter="sidecar") if file.endswith(".log") else Path(file).read_bytes()
    events = []
    for line in content.splitlines():
        with suppress(ValueError):
            events.append(json.loads(line))
    # The Python tool's answer only points to its log, and one over 4 MiB has no text. The log lies beside its events.
    log = os.path.abspath(file).removesuffix(".events.jsonl")
    if log.endswith(".log") and os.path.isfile(log):
        for event in events:
            if isinstance(event, dict) and event.get("kind") == "answer" and "text" not in event["payload"]:
                event["payload"]["text"] = _view(log, "--answer", parameter="sidecar").decode(errors="replace")
    return events


def answer_text(events: Iterable[Mapping[str, Any]]) -> str:
    """The final answer among a call's events. Empty if there is none."""
    event = next((event for event in events if event.get("kind") == "answer"), {})
    return str(event.get("payload", {}).get("text") or "")


def task_atoms(task_id: str, log_dir: StrPath | None = None) -> list[dict[str, Any]]:
    """A task's calls in the order they started, as `cli-gateway task --json` gives them."""
    task = command(["task", "--json", *words.folders(log_dir), "--", words.text("task_id", task_id)], ID="task_id")
    return [{**atom, "events_path": atom["events_path"] or ""} for atom in task.document()["atoms"]]


def task_outcome(task_id: str, log_dir: StrPath | None = None) -> str:
    """Where a task stands, such as `accepted`: the `outcome` that every other view shows."""
    task = command(["task", "--json", *words.folders(log_dir), "--", words.text("task_id", task_id)], ID="task_id")
    return str(task.document()["outcome"])


def task_formula(atoms: Iterable[Mapping[str, Any]]) -> str:
    """Calls counted by their kind of CLI, such as `claude×2 + codex×1`, or `(empty)`."""
    counts = Counter(atom["element"] for atom in atoms if atom.get("element"))
    return " + ".join(f"{element}×{count}" for element, count in counts.most_common()) or "(empty)"
