"""Judging, doing and ordering work, and chains and reports."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, TypedDict

from . import _words as words
from ._program import command
from ._results import Acceptance, ChainResult, Done, Order, ReportVerification
from ._words import StrPath

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Terms(TypedDict, total=False):
    """How work is judged, over the project's `.cli-gateway.toml`. Each is the option of the same name."""

    check: str | Iterable[str]
    setup: str | Iterable[str]
    results: str | Iterable[str]
    tests: str | Iterable[str]
    scope: str | Iterable[str]
    protect: str | Iterable[str]
    known_failure: str | Iterable[str]
    allow: str | Iterable[str]
    hidden_check: str | Iterable[str]
    hidden: StrPath | None
    keep_green: bool
    read_only: bool


def _terms(terms: Terms) -> list[str]:
    for name in terms.keys() - Terms.__annotations__.keys():
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    return [
        *words.list_options(
            check=terms.get("check", ()),
            setup=terms.get("setup", ()),
            results=terms.get("results", ()),
            tests=terms.get("tests", ()),
            scope=terms.get("scope", ()),
            protect=terms.get("protect", ()),
            known_failure=terms.get("known_failure", ()),
            allow=terms.get("allow", ()),
            hidden_check=terms.get("hidden_check", ()),
        ),
        *words.path_options(hidden=terms.get("hidden")),
        *words.switches(keep_green=terms.get("keep_green", False), read_only=terms.get("read_only", False)),
    ]


def judge(
    *,
    since: str | None = None,
    cwd: StrPath | None = None,
    timeout: float | None = None,
    log_dir: StrPath | None = None,
    **terms: "Unpack[Terms]",
) -> Acceptance:
    """Judges the tree against HEAD, or against where it left `since`. Work that is rejected has a result."""
    options = [*words.text_options(since=since), *words.path_options(cwd=cwd), *words.number_options(timeout=timeout)]
    return Acceptance(command(["judge", "--json", *words.folders(log_dir), *options, *_terms(terms)]).document())


def do(
    cli: str,
    goal: str = "",
    *,
    task_id: str | None = None,
    tries: int | None = None,
    apply: bool = False,
    examiner: str | None = None,
    access: str | None = None,
    model: str | None = None,
    max_cost: float | None = None,
    timeout: float | None = None,
    cwd: StrPath | None = None,
    log_dir: StrPath | None = None,
    registry: StrPath | Iterable[StrPath] | None = None,
    **terms: "Unpack[Terms]",
) -> Done:
    """Has an agent reach the goal, and lands its work once that passes. Work that is rejected has a result."""
    line = [
        "do",
        "--json",
        *words.folders(log_dir, registry),
        *words.text_options(task_id=task_id, examiner=examiner, access=access, model=model),
        *words.whole_options(tries=tries),
        *words.number_options(max_cost=max_cost, timeout=timeout),
        *words.switches(apply=apply),
        *words.path_options(cwd=cwd),
        *_terms(terms),
        "--",
        words.text("cli", cli),
    ]
    return Done(command(line, stdin=words.utf8("goal", goal)).document())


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
    worktree: bool = False,
    cwd: StrPath | None = None,
    log_dir: StrPath | None = None,
    registry: StrPath | Iterable[StrPath] | None = None,
    **terms: "Unpack[Terms]",
) -> Order:
    """Seals what a task is to do, with the git work tree as it stands. A task has one order."""
    options = [
        *words.text_options(goal=words.text("goal", goal)),
        *words.list_options(cli=cli),
        *words.switches(worktree=worktree),
        *words.path_options(cwd=cwd),
    ]
    return _order(task_id, words.folders(log_dir, registry), [*options, *_terms(terms)])


def amend(
    task_id: str,
    *,
    log_dir: StrPath | None = None,
    registry: StrPath | Iterable[StrPath] | None = None,
    **terms: "Unpack[Terms]",
) -> Order:
    """Seals new terms over the start of a task's order. The result has the seal to keep from then on."""
    return _order(task_id, words.folders(log_dir, registry), ["--amend", *_terms(terms)])


def _order(task_id: str, folders: list[str], options: list[str]) -> Order:
    start, end = ["order", *folders], ["--", words.text("task_id", task_id)]
    data = command([*start, "--json", *options, *end]).document()
    markdown = command([*start, "--show", *end]).output().decode()
    return Order({**data, "markdown": markdown, "seal": [data, *data["amendments"]][-1]["record"]["seal"]})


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
