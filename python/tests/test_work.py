"""`ask`, `chain`, `verify_report`, and judging, doing and ordering work."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from cli_gateway import (
    Acceptance,
    ChainResult,
    Order,
    ReportVerification,
    accept,
    amend,
    ask,
    chain,
    do,
    judge,
    order,
    run,
    verify_report,
)

CHAIN = """
[[step]]
id = "first"
cli = "helper"
prompt = "{{ vars.say }}"

[[step]]
id = "second"
cli = "git"
args = ["stripspace"]
approve = true
"""


@pytest.mark.parametrize("prompt", ["你好\r\n世界\n", "--help", "-"])
def test_a_prompt_arrives_as_it_was_given(agent, prompt):
    result = ask(agent, prompt)
    assert (result.ok, result.answer) == (True, prompt)


def test_ask_passes_its_options_on(agent):
    assert {"--model", "small", "--more"} <= set(ask(agent, "args", "--more", model="small").answer.split())
    assert ask(agent, "hello", access="read").state == "denied"
    for name, arguments in [("access", {"prompt": "hello", "access": "all"}), ("prompt", {"prompt": " "})]:
        with pytest.raises(ValueError, match=f"^{name}: "):
            ask(agent, **arguments)


def test_an_agent_that_fails_and_exits_0_is_not_ok(agent):
    result = ask(agent, "fail")
    assert (result.success, result.ok, result.verdict, result.reasons) == (True, False, "failed", ["no credit"])


def test_a_chain_is_true_only_once_it_has_succeeded(agent):
    Path("chain.toml").write_text(CHAIN)
    failed = chain("chain.toml", vars={"say": "fail"})
    waiting = chain(Path("chain.toml"), vars={"say": "a=b"})
    done = chain("chain.toml", vars={"say": "a=b"}, resume=True, approve="second")
    outcomes = [(bool(run), run.outcome) for run in (failed, waiting, done)]
    assert outcomes == [(False, "failed"), (False, "waiting"), (True, "ok")]
    assert done.steps[1]["result"]["stdout_tail"] == "a=b\n"


def test_a_chain_gets_its_input():
    Path("chain.toml").write_text('[[step]]\nid = "a"\ncli = "git"\nargs = ["stripspace"]\nfrom = "stdin"\n')
    assert chain("chain.toml", input="你好  ").steps[0]["result"]["stdout_tail"] == "你好\n"


def test_a_chain_that_cannot_run_raises(agent):
    Path("chain.toml").write_text(CHAIN)
    Path("bad.toml").write_text("[[step]]\nid = 3\n")
    with pytest.raises(FileNotFoundError, match="file: "):
        chain("nowhere.toml")
    with pytest.raises(ValueError, match="^file: (?s:.*)bad.toml:2"):
        chain("bad.toml")
    with pytest.raises(ValueError, match="^vars: "):
        chain("chain.toml")


def test_a_report_is_true_only_if_it_verifies():
    receipt = run(["git", "--version"], task_id="t").receipt
    Path("report.md").write_text(f"完成。\r\n\r\n{receipt}\r\n", encoding="utf-16")
    assert verify_report(receipt, task_id="t").receipts == 1
    assert verify_report(receipt) and verify_report(Path("report.md"))
    for report in ("", "All done.", "report.md", receipt.replace("exit=0", "exit=1")):
        assert not verify_report(report)
    assert not any(verify_report(receipt, **claim) for claim in ({"task_id": "u"}, {"task_id": ""}, {"cli": "codex"}))
    with pytest.raises(FileNotFoundError, match="report: "):
        verify_report(Path("-"))
    with pytest.raises(TypeError, match="^report: "):
        verify_report(None)


@pytest.mark.usefixtures("repository")
def test_work_is_accepted_by_its_order(agent):
    made = order("fix", "--写 a.txt", cli=agent, scope="a.txt", check=["git --version"], keep_green=True)
    assert made.scope == ["a.txt"] and "--写 a.txt" in made.markdown
    assert not accept("fix")
    receipt = ask(agent, "write a.txt", task_id="fix").receipt
    acceptance = accept("fix", report=receipt, seal=made.seal)
    assert acceptance and [file["path"] for file in acceptance.files] == ["a.txt"]
    assert json.loads(json.dumps(acceptance.to_dict()))["accepted"] is True
    for doubt in ({"report": ""}, {"seal": ""}, {"seal": "0" * 16}, {"dry_run": True}):
        assert not accept("fix", **doubt)
    ask(agent, "write b.txt", task_id="fix")
    assert [criterion["name"] for criterion in accept("fix").criteria if criterion["ok"] is False] == ["scope"]


@pytest.fixture
def needs_a(repository, python):
    """A check that fails until there is an `a.txt`."""
    Path("README").write_text("A project.")
    for name, value in [("user.name", "Test"), ("user.email", "test@example.com")]:
        subprocess.run(["git", "config", name, value], check=True)
    subprocess.run(["git", "add", "."], check=True)
    subprocess.run(["git", "commit", "--quiet", "--message", "Start"], check=True)
    return shlex.join(python("open('a.txt')"))


def test_a_change_is_judged_with_no_order(needs_a):
    Path("b.txt").write_text("b")
    assert not judge(check=needs_a)
    Path("a.txt").write_text("a")
    assert judge(check=needs_a)
    with pytest.raises(TypeError, match="checks"):
        judge(checks=needs_a)


def test_a_goal_is_taken_to_a_branch_and_rejected_work_is_kept(agent, needs_a):
    done = do(agent, "write a.txt", task_id="one", check=needs_a)
    assert (done.outcome, done.branch, Path("a.txt").exists()) == ("accepted", "cli-gateway/one", False)
    assert not do(agent, "write a.txt", task_id="two", tries=1, check="git --version")
    assert accept("two", seal=amend("two", keep_green=True).seal)


@pytest.mark.usefixtures("repository")
def test_an_order_that_cannot_be_made_or_found_raises():
    order("fix", "Fix it.")
    for name, call in [
        ("task_id", lambda: order("fix", "Again.")),
        ("goal", lambda: order("other", " ")),
        ("check", lambda: order("other", "Fix it.", check="git status && git diff")),
        ("task_id", lambda: accept("other")),
    ]:
        with pytest.raises(ValueError, match=f"^{name}: "):
            call()


@pytest.mark.parametrize(
    ("kind", "schema"),
    [
        (ChainResult, "chain-result"),
        (ReportVerification, "verify-report"),
        (Order, "order"),
        (Acceptance, "acceptance"),
    ],
)
def test_every_typed_attribute_is_in_the_programs_json(kind, schema, checkout):
    required = json.loads((checkout / f"schema/{schema}.schema.json").read_bytes())["required"]
    assert set(kind.__annotations__) - set(required) == ({"markdown", "seal"} if kind is Order else set())
