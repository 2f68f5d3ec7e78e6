"""Chains, reports, orders and acceptance."""

import os
from collections.abc import Iterable, Mapping

from . import _words as words
from ._program import command
from ._results import Acceptance, ChainResult, Order, ReportVerification
from ._words import StrPath


def chain(
    file: StrPath,
    *,
    vars: Mapping[str, str] | None = None,
    input: str | bytes = b"",
    task_id: str | None = None,
    resume: bool = False,
    approve: str | Iterable[str] = (),
    jobs: int | None = None,
    max_cost: float | None = None,
    playback: StrPath | None = None,
    stub: Mapping[str, StrPath] | None = None,
    log_dir: StrPath | None = None,
    registry: StrPath | Iterable[StrPath] | None = None,
) -> ChainResult:
    """Runs a chain file, with `input` as its stdin. A chain that fails, or waits for an approval, has a result."""
    line = [
        "chain",
        "--json",
        *words.folders(log_dir, registry),
        *words.pair_options("var", "vars", vars),
        *words.text_options(task_id=task_id),
        *words.switches(resume=resume),
        *words.list_options(approve=approve),
        *words.whole_options(jobs=jobs),
        *words.number_options(max_cost=max_cost),
        *words.path_options(playback=playback),
        *words.pair_options("stub", "stub", stub),
        "--",
        words.path("file", file),
    ]
    stdin = input if isinstance(input, bytes) else words.utf8("input", input)
    return ChainResult(command(line, stdin=stdin).document())


def verify_report(
    report: str | os.PathLike[str],
    *,
    task_id: str | None = None,
    cli: str | None = None,
    log_dir: StrPath | None = None,
    registry: StrPath | Iterable[StrPath] | None = None,
) -> ReportVerification:
    """Checks a report's receipts and quotes against the record. A `str` is its text, and a `Path` is its file."""
    option, stdin = _report(report)
    claims = words.text_options(task_id=task_id, cli=cli)
    line = ["verify", "--json", *words.folders(log_dir, registry), *claims, *option]
    return ReportVerification(command(line, stdin=stdin).document())


def order(
    task_id: str,
    goal: str,
    *,
    cli: str | Iterable[str] = (),
    scope: str | Iterable[str] = (),
    protect: str | Iterable[str] = (),
    check: str | Iterable[str] = (),
    read_only: bool = False,
    worktree: bool = False,
    cwd: StrPath | None = None,
    log_dir: StrPath | None = None,
    registry: StrPath | Iterable[StrPath] | None = None,
) -> Order:
    """Seals what a task is to do, with the git work tree as it stands. A task has one order."""
    start, end = ["order", *words.folders(log_dir, registry)], ["--", words.text("task_id", task_id)]
    options = [
        *words.text_options(goal=words.text("goal", goal)),
        *words.list_options(cli=cli, scope=scope, protect=protect, check=check),
        *words.switches(read_only=read_only, worktree=worktree),
        *words.path_options(cwd=cwd),
    ]
    data = command([*start, "--json", *options, *end]).document()
    markdown = command([*start, "--show", *end]).output().decode()
    return Order({**data, "markdown": markdown, "seal": data["record"]["seal"]})


def accept(
    task_id: str,
    *,
    report: str | os.PathLike[str] | None = None,
    seal: str | None = None,
    apply: bool = False,
    onto: str | None = None,
    branch: str | None = None,
    dry_run: bool = False,
    timeout: float | None = None,
    log_dir: StrPath | None = None,
    registry: StrPath | Iterable[StrPath] | None = None,
) -> Acceptance:
    """Holds a task's work against its order, and runs the order's checks. Work that is rejected has a result."""
    option, stdin = ([], b"") if report is None else _report(report)
    line = [
        "accept",
        "--json",
        *words.folders(log_dir, registry),
        *option,
        *words.text_options(seal=seal, onto=onto, branch=branch),
        *words.switches(apply=apply, dry_run=dry_run),
        *words.number_options(timeout=timeout),
        "--",
        words.text("task_id", task_id),
    ]
    return Acceptance(command(line, stdin=stdin).document())


def _report(report: str | os.PathLike[str]) -> tuple[list[str], bytes]:
    """A text is never tried as a path: an operator could then answer with the name of somebody's honest report."""
    if isinstance(report, str):
        return ["--report=-"], words.utf8("report", report)
    if not isinstance(report, os.PathLike):
        raise words.wrong_type("report", "its text as str, or its file as a Path", report)
    file = words.path("report", report)
    return words.path_options(report="./-" if file == "-" else file), b""
