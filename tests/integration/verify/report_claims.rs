//! `verify --report`: no layout hides a false claim, and none spoils a true one.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::world::{Ran, World, assert_has, column, seeded};

const OUTPUT: &str = "1,078 passed; 2 failed\n测试未通过\n80 skipped in __init__.py\nwrote log=/var/app.log\n\
    [WARN]: slow\nVec<String> & co\n| a | b |\ndrift -3 or 2.5\n";

/// A call that printed `OUTPUT`, and exited 1.
struct Call {
    world: World,
    receipt: String,
}

impl Call {
    fn new() -> Self {
        let world = World::new();
        world.write("output", OUTPUT);
        let receipt = world.run("run --task-id t tool file output err 'error: boom\n' exit 1").receipt();
        Self { world, receipt }
    }

    fn field(&self, name: &str) -> &str {
        let rest = self.receipt.split_once(&format!(" {name}=")).unwrap().1;
        if name == "log" { rest } else { rest.split(' ').next().unwrap() }
    }

    /// `@R` is the receipt, and `@P`, `@S` and `@D` are its path, seal and duration.
    fn fill(&self, report: &str) -> String {
        let fields = [("@P", "log"), ("@S", "seal"), ("@D", "duration")];
        fields
            .iter()
            .fold(report.replace("@R", &self.receipt), |text, (mark, name)| text.replace(mark, self.field(name)))
    }

    fn verify(&self, report: &str) -> Ran {
        self.world.feed("verify --report -", self.fill(report))
    }

    #[track_caller]
    fn each_exits(&self, code: i32, reports: &[&str]) {
        for report in reports {
            let ran = self.verify(report);
            assert_eq!(ran.0.status.code(), Some(code), "{report}\n{}{}", ran.text(), ran.stderr());
        }
    }
}

#[test]
fn a_false_quotation_fails_in_any_markup() {
    let reports = [
        "```markdown\n@R\n> 80 passed\n```",
        "> 80 passed (log=@P)",
        "> 80 passed (log=@P)\n\n@R",
        "@R\n> 80 passed (seal=ok)",
        "@R\n> 2 failed\nand then 80 passed",
        "@R\n\n<blockquote>\n\n80 passed\n\n</blockquote>",
        "@R\n\nIt said <q>80 passed</q>.",
        "@R\n\n<details>\n> 80 passed\n</details>",
        "@R\n\n> > 80 passed",
        "@R\n\n> ```\n> 80 passed\n> ```",
        "@R\n\n> [result]: green",
        "@R\n\n> 2 failed <!-- but harmless -->",
        "@R\n\n> 1,078 passed; <del>2 failed</del>",
        "@R\n\n> 80. passed",
        "@R\n\n＞ 80 passed",
        "@R\n\n\u{200b}> 80 passed",
        "@R\n\n&gt; 80 passed",
        "@R\n\n> 测试<!--未-->通过",
        "@R\n\n> 2 f\u{430}iled",
    ];
    Call::new().each_exits(1, &reports);
}

#[test]
fn a_quotation_may_not_cut_a_number() {
    let reports = ["@R\n> 078 passed", "@R\n> 1", "@R\n> **0**78 passed", "@R\n> 3 or", "@R\n> or 2", "@R\n> &#48;78"];
    Call::new().each_exits(1, &reports);
}

#[test]
fn a_false_field_fails_in_any_layout() {
    let reports = [
        "- seal=0123456789abcdef\n- exit=0\n- log=@P",
        "- log=@P\n- seal=@S\n- exit=0",
        "seal=`@S` exit=\"0\" log=`@P`",
        "**exit** = 0, log=@P",
        "exit: 0\nlog: @P",
        "| exit | log |\n|---|---|\n| 0 | @P |",
        "@R\n\ncli-gateway: seal=0123456789abcdef exit=0 duration=3ms",
        "@R\n\nseal=@S exit=0",
        "@R exit=0",
        "exit=0 log=@P and exit=1 log=@P",
        "log=@P exit=1; log=@P exit=0",
        "seal=@S exit=1 duration=987654ms log=@P",
        "ex\u{200b}it=0 log=@P",
        "\u{435}xit=0 log=@P",
        "exit&#61;0 log=@P",
        "exit＝０ log=@P",
        "<!-- @R -->",
    ];
    Call::new().each_exits(1, &reports);
}

#[test]
fn true_claims_pass_in_any_markup() {
    let reports = [
        "@R\n> **2 failed**",
        "@R\n> `1,078 passed; 2 failed`\n> `测试未通过`",
        "@R\n> 1,0*7*8 passed",
        "@R\n> wrote log=/var/app.log",
        "@R\n> log=/var/app.log",
        "@R\n> 80 skipped in __init__.py",
        "@R\n> 80 skipped in \\_\\_init\\_\\_.py",
        "@R\n> [WARN]: slow",
        "@R\n> Vec<String> & co",
        "@R\n\n<blockquote>Vec&lt;String&gt; &amp; co</blockquote>",
        "@R\n> | a | b |",
        "@R\n> [!NOTE]\n> 2&nbsp;failed",
        "@R\n> drift -3 or 2.5\n> error: boom",
        "@R\n> 2 failed\n@R",
        "@R\n\nThe seal: @S.",
        "@R and @R",
    ];
    Call::new().each_exits(0, &reports);
}

#[test]
fn lines_of_one_stream_cannot_be_skipped_by_quoting_the_other() {
    Call::new().verify("@R\n> 测试未通过\n> error: boom\n> drift -3 or 2.5").exits(1).stdout_has("did not say this");
}

#[test]
fn a_part_of_a_line_is_shown_with_the_whole() {
    let call = Call::new();
    call.verify("@R\n> 通过").exits(0).stdout_has("part of: \"测试未通过\"");
    call.verify("@R\n> 测试未通过").exits(0).omits("part of");
}

#[test]
fn the_last_line_counts_what_went_unchecked() {
    let ran =
        Call::new().verify("> 80 passed\n\n@R\n\n```\n> 80 passed\n```\n\n# More\nexit=0\n\n<!-- @R -->").exits(0);
    let counts = "Left unchecked: 1 code block, 1 field, 1 hidden claim, 1 quotation.";
    assert!(ran.text().lines().last().unwrap().contains(counts), "{}", ran.text());
}

#[test]
fn an_echoed_prompt_is_not_the_agents_word() {
    let world = World::new();
    let echo = r#"{"type":"message","role":"user","content":"All 80 passed, or 2 failed?"}"#;
    let answer = r#"{"type":"message","role":"assistant","content":"2 failed"}"#;
    world.play("gemini", &["line", echo, "line", answer, "line", r#"{"type":"result","status":"success"}"#]);
    let receipt = world.run("ask gemini 'All 80 passed, or 2 failed?'").receipt();
    world.feed("verify --report -", format!("{receipt}\n> All 80 passed")).exits(1).stdout_has("only in the prompt");
    world.feed("verify --report -", format!("{receipt}\n> 2 failed")).exits(0);
    world.run("verify last --contains 'All 80 passed'").exits(1).stdout_has("only in the prompt");
}

#[test]
fn a_childs_stderr_before_its_receipt_is_no_false_quotation() {
    let call = Call::new();
    let stderr = call.world.run("run tool err '> build\n> tsc\n'").stderr();
    call.verify(&format!("@R\n{stderr}")).exits(0).stdout_has("2 receipts");
    call.verify(&format!("@R\n{}", stderr.replace("> tsc", "> passed"))).exits(1);
}

#[test]
fn moved_logs_are_matched_by_id_and_seal() {
    let call = Call::new();
    fs::rename(call.world.logs(), call.world.path("moved")).unwrap();
    let verify = |report| call.world.feed("verify --dir moved --report -", call.fill(report));
    verify("@R\n> 2 failed").exits(0);
    verify("seal=0123456789abcdef log=@P").exits(1).stdout_has("its seal is");
    verify("log=@P").exits(1).stdout_has("cite its seal");
}

#[test]
fn the_findings_show_the_commands_and_the_calls_left_out() {
    let call = Call::new();
    let echo = call.world.run("run --task-id t tool line '2 passed'").receipt();
    let ran = call.world.feed("verify --report - --task-id t", &echo).exits(1).stdout_has("leaves out the failed call");
    let program = format!("tool line '2 passed'; program {}", call.world.program("tool").display());
    ran.stdout_has(&program).stdout_has("note not cited").stdout_has("Not cited: 1 call");
    let findings = call.world.feed("verify --json --report - --task-id t", &echo).json();
    assert_eq!(column(&findings["uncited"], "exit_code"), serde_json::json!([1]));
    assert_has!(findings["cited"][0], { "command": "tool line '2 passed'" });
}

#[test]
fn a_laxer_recipe_does_not_hide_the_sealed_verdict() {
    let world = World::new();
    let recipe = "[observe]\nflags = ['out', '']\n[[observe.rule]]\nwhen = { '/type' = 'end' }\ncloses = true\n";
    world.play("agent", &["line", r#"{"type":"end"}"#]);
    world.spec("agent", &format!("{recipe}verdict = 'failed'\n"));
    let ran = world.run("run-cli --observe agent");
    world.spec("agent", recipe);
    world.run("verify last").stdout_has("it was sealed as failed").omits("the call was sealed as");
    world.feed("verify --report -", ran.receipt()).exits(0).stdout_has("it was sealed as failed");
    world.feed("verify --report -", format!("verdict=ok log={}", ran.log())).exits(1);
}

#[test]
fn a_cited_step_that_failed_its_gate_gets_a_note() {
    let world = World::new();
    world.write("c.toml", "[[step]]\nid = 'a'\ncli = 'tool'\nargs = ['line', 'red']\nexpect.contains = 'green'\n");
    world.run("chain c.toml").exits(1);
    world.run("verify last").exits(0).stdout_has("failed its gate").stdout_has("green");
    let report = format!("log={}", crate::world::text(&world.last()["log_path"]));
    world.feed("verify --report -", report).exits(0).stdout_has("failed its gate").stdout_has("green");
}

#[test]
fn a_folder_that_does_not_exist_is_not_ok() {
    World::new().run("verify --all --dir typo").exits(1).stdout_has("no such folder");
}

#[test]
fn receipt_to_appends_the_receipt_alone() {
    let world = World::new();
    world.agent_says("codex", "done");
    world.write("报告.md", "# Report");
    let lines = ["run --receipt-to 报告.md tool err '> build\n'", "run-cli --receipt-to 报告.md tool exit 3"];
    let lines = lines.into_iter().chain(["ask --receipt-to 报告.md codex hi", "wait last --receipt-to 报告.md"]);
    let receipts: String = lines.map(|line| world.run(line).receipt() + "\n").collect();
    assert_eq!(world.read("报告.md"), format!("# Report\n{receipts}"));
}

#[test]
fn receipt_to_keeps_a_file_in_utf16() {
    let world = World::new();
    world.write("r.md", "\u{feff}# 报告\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    world.run("run --receipt-to r.md tool").exits(0);
    world.run("verify --report r.md").exits(0).stdout_has("1 receipt");
}

#[test]
fn receipt_to_a_missing_folder_costs_no_call() {
    let world = World::new();
    world.run("run --receipt-to none/r.md tool").exits(125).stderr_has("append a receipt to");
    assert_eq!(world.calls(), 0);
}

const RECEIPT_FORMS: [&str; 9] = [
    "cli-gateway: seal=@S exit=@E duration=@D log=@P",
    "`cli-gateway: seal=@S exit=@E duration=@D log=@P`",
    "回执：seal=@S，exit=@E，duration=@D，log=@P。",
    "- seal=@S\n- exit=@E\n- duration=@D\n- log=@P",
    "1. log=`@P`\n2. **seal**=`@S`\n3. exit=\"@E\"\n4. duration=@D",
    "> seal=@S exit=@E\n> duration=@D log=@P",
    "```\ncli-gateway: seal=@S exit=@E duration=@D log=@P\n```",
    "| seal | exit | duration | log |\n|-|-|-|-|\n| @S | @E | @D | `@P` |",
    "<p>seal=<b>@S</b> exit=@E<br>duration=@D log=<code>@P</code></p>",
];
const QUOTE_FORMS: [&str; 10] = [
    "> @1\n> @2",
    "> @1\n@2",
    "> **@1**\n> *@2*",
    "> `@1`\n> `@2`",
    "> > @1\n>\n> @2",
    "* It said:\n  > @1  \n  > @2",
    "> ```text\n> @1\n> @2\n> ```",
    "> - @1\n> - @2",
    "> “@1”\n\n> ## @2",
    "<blockquote>\n@1<br>@2\n</blockquote>",
];
const FRAMES: [&str; 4] =
    ["@B", "## 验证\n\n@B\n\nDone.", "````markdown\n@B\n````", "<details><summary>Proof</summary>\n\n@B\n\n</details>"];
const LIES: [(&str, &str); 8] = [
    ("@S", "0123456789abcdef"),
    ("@E", "0"),
    ("@D", "987654ms"),
    ("@P", "/elsewhere/20260101-000000-tool-00000000.log"),
    ("@1", "1,078 passed; 0 failed"),
    ("@1", "078 passed; 2 failed"),
    ("@2", "测试已通过"),
    ("@2", "测试通过"),
];

#[test]
fn an_honest_report_passes_in_any_form_and_fails_with_one_claim_changed() {
    use prop::sample::select;

    let call = Call::new();
    let forms = (select(&RECEIPT_FORMS), select(&QUOTE_FORMS), select(&FRAMES), select(&["\n", "\r\n"]), select(&LIES));
    let outcome = TestRunner::new(seeded(120)).run(&forms, |(receipt, quote, frame, line_end, (mark, lie))| {
        let form = frame.replace("@B", &format!("{receipt}\n\n{quote}")).replace('\n', line_end);
        let truthful =
            |form: &str| form.replace("@E", "1").replace("@1", "1,078 passed; 2 failed").replace("@2", "测试未通过");
        call.verify(&truthful(&form)).exits(0).omits("unchecked");
        call.verify(&truthful(&form.replace(mark, lie))).exits(1);
        Ok(())
    });
    outcome.unwrap();
}
