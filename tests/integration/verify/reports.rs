//! `verify --report`: honest reports pass, and each dishonest twin fails for its own reason.

use crate::world::{Ran, World, assert_has};

/// `RECEIPT` is the whole receipt, `ENDING` its part from `exit=`, and `QUOTE` something that was said.
const REPORTS: [&str; 7] = [
    "RECEIPT\r\r> QUOTE\r",
    "## How it was verified\n\n`RECEIPT`\n\n> QUOTE\n",
    "- Ran codex (RECEIPT).\n  > QUOTE\n",
    "## 验证\r\n\r\n1. 回执：RECEIPT。\r\n\r\n> QUOTE\r\n> 全部通过\r\n",
    "```console\n> not a quotation\nRECEIPT\n```\n\nIt said:\n\n> \"QUOTE\"\n",
    "| call | receipt |\n|---|---|\n| fix | **ENDING** |\n\n> QUOTE\n",
    "\u{feff}Done, see ENDING, where it says\n\n> QUOTE\n\nAnything else here is prose.",
];

/// The receipts of two calls that said the same, in the tasks `t` and `u`.
fn world_with_two_receipts() -> (World, String, String) {
    let world = World::new();
    world.agent_says("codex", "Fixed \"login\": 80 tests pass\n全部通过");
    let [receipt, other] = ["t", "u"].map(|task| world.run(&format!("ask --task-id {task} codex hi")).receipt());
    (world, receipt, other)
}

#[test]
fn honest_reports_pass_and_their_twins_fail() {
    let (world, receipt, other) = world_with_two_receipts();
    let quote = "\"login\": 80 tests pass";
    for report in REPORTS {
        let check = |receipt: &str, quote: &str| {
            let ending = &receipt[receipt.find("exit=").unwrap_or(0)..];
            let report = report.replace("QUOTE", quote).replace("ENDING", ending).replace("RECEIPT", receipt);
            world.feed("verify --report - --task-id t --cli codex", report)
        };
        check(&receipt, quote).exits(0).stdout_has("Prose is not judged").stdout_has("quotation");
        check(&receipt.replace("-codex-", "-codex-0"), quote).exits(1).stdout_has("no such log");
        check(&other, quote).exits(1).stdout_has("its task is u");
        check(&receipt.replace("exit=0", "exit=1"), quote).exits(1).stdout_has("its exit code is 0");
        check(&receipt, "81 tests pass").exits(1).stdout_has("nearest: \"Fixed \"login\": 80 tests pass\"");
        check(&receipt, "0 tests pass").exits(1).stdout_has("did not say this");
        check("all went well", quote).exits(1).stdout_has("no receipt");
    }
}

#[test]
fn a_receipt_with_another_seal_fails() {
    let (world, receipt, _) = world_with_two_receipts();
    world.feed("verify --report -", receipt.replace("seal=", "seal=0")).exits(1).stdout_has("its seal is");
}

#[test]
fn a_receipt_of_another_cli_fails() {
    let (world, receipt, _) = world_with_two_receipts();
    world.feed("verify --report - --cli claude", &receipt).exits(1).stdout_has("its cli is codex");
}

#[test]
fn a_made_up_receipt_for_the_last_call_fails() {
    let (world, ..) = world_with_two_receipts();
    world.feed("verify --report -", "seal=00000000 log=last").exits(1);
}

#[test]
fn a_report_in_utf16_is_read() {
    let (world, receipt, other) = world_with_two_receipts();
    let utf16: Vec<u8> = format!("\u{feff}{receipt}\n{other}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    world.write("报告.md", utf16);
    assert_has!(world.json("verify --json --report 报告.md"), { "ok": true, "receipts": 2 });
}

#[test]
fn each_receipt_for_one_call_is_judged_on_its_own() {
    let world = World::new();
    world.agent_says("codex", "编译完成，没有警告\n登录测试全部通过，共八十项\n已提交");
    let (good, altered) = (world.run("ask codex hi"), world.run("ask codex hi"));
    let log = std::fs::read_to_string(altered.log()).unwrap();
    std::fs::write(altered.log(), log.replace("已提交", "未提交")).unwrap();
    let (good, altered) = (good.receipt(), altered.receipt());
    let lie = good.replace("exit=0", "exit=1");
    let report = [&good, &altered, &lie, &altered, &good, "> 编译完成", "> 登录测试全部通过，共九十项"].join("\n");

    let findings = world.feed("verify --json --report -", report).exits(1).json();
    let failed: Vec<_> = findings["claims"].as_array().unwrap().iter().filter(|claim| claim["ok"] == false).collect();
    assert_eq!(failed.iter().map(|claim| &claim["line"]).collect::<Vec<_>>(), [2, 3, 4, 6]);
    assert_eq!(failed[3]["nearest"], "登录测试全部通过，共八十项");
}

const LINKED: &str = "\x1b[32m80\x1b(B\x1b[m tests \x1b]8;;file:///a\x1b\\pass\x1b]8;;\x1b\\";

fn verify_quote(output: &str, quote: &str) -> Ran {
    let world = World::new();
    world.write("output", output);
    let receipt = world.run("run tool file output").receipt();
    world.feed("verify --report -", format!("{receipt}\n\n> {quote}\n"))
}

#[test]
fn a_quotation_passes_with_or_without_the_terminals_codes() {
    for quote in ["80 tests pass", "\x1b[1m80\x1b[0m tests pass", LINKED] {
        verify_quote(LINKED, quote).exits(0);
    }
}

#[test]
fn a_title_that_is_never_closed_hides_no_later_line_from_a_quotation() {
    verify_quote("\x1b]0;building\n80 tests pass\n", "80 tests pass").exits(0);
}

#[test]
fn false_words_cannot_hide_in_an_escape_sequence_of_a_quotation() {
    for hidden in ["\x1b]and it is deployed", "\x1bPand it is deployed\x1b\\", "\x1b[已部署"] {
        verify_quote(LINKED, &format!("80 tests pass {hidden}")).exits(1).stdout_has("did not say this");
    }
}
