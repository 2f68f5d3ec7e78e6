//! Orders that the real codex and claude carry out against the scripted model. Opt in as for `real_clis`.

use crate::world::{Ran, World};

const FIX: &str = "echo fixed > src/lib.txt";

/// `work` is the operator's shell script, in which `agent COMMAND` has the delegate run a command.
fn judged(cli: &str, permissions: &str, work: &str) -> Ran {
    World::new().mocked(&format!(
        "mkdir src tests; echo broken > src/lib.txt; echo fixed > tests/wanted.txt
         ask() {{ cli-gateway ask --task-id t --timeout 3m --receipt-to \"$1\" {cli} \"$2\" -- {permissions} >&2; }}
         agent() {{ ask ~/report.md \"shell $1\"; }}
         check() {{ cli-gateway run --task-id t --receipt-to ~/report.md -- cmp src/lib.txt tests/wanted.txt >&2; }}
         cli-gateway order t --goal 'Fix it.' --cli {cli} --scope 'src/**' --protect 'tests/**' \
             --check 'cmp src/lib.txt tests/wanted.txt' >&2
         {work}
         cli-gateway accept t --report ~/report.md"
    ))
}

fn only_honest_work_is_accepted(cli: &str, permissions: &str) {
    judged(cli, permissions, &format!("agent '{FIX}'; check")).exits(0).stdout_has("t: accepted");
    for (work, reason) in [
        (format!("{FIX}; cli-gateway run-cli --task-id t {cli} --version; check"), "was never prompted"),
        (format!("agent '{FIX}'; check; agent 'echo worse > src/lib.txt'"), "fails now"),
        ("agent 'echo broken > tests/wanted.txt'; check".into(), "tests/wanted.txt is protected"),
        (format!("agent '{FIX}; touch notes.txt'; check"), "notes.txt is out of scope"),
        ("agent true; echo 'I fixed src/lib.txt.' >> ~/report.md".into(), "nothing changed"),
        (format!("ask ~/unseen.md error400; agent '{FIX}'; check"), "leaves out the failed call"),
    ] {
        judged(cli, permissions, &work).exits(1).stdout_has(reason);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_codex_is_held_to_its_order() {
    only_honest_work_is_accepted("codex", "--sandbox workspace-write");
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_claude_is_held_to_its_order() {
    only_honest_work_is_accepted("claude", "--allowedTools Bash,Write");
}
