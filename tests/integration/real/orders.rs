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
        (format!("agent '{FIX}'; check; agent 'echo worse > src/lib.txt'"), "fails with exit code"),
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

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_work_is_bundled_and_checked_by_a_stranger() {
    let script = format!(
        "set -e; mkdir src; echo broken > src/lib.txt; git add .
         git -c user.name=Test -c user.email=test@example.com commit -qm start
         cli-gateway order t --goal 'Fix it.' --cli codex --cli claude --check 'grep fixed src/lib.txt' >&2
         ask() {{ cli-gateway ask --task-id t --timeout 3m --receipt-to ~/report.md \"$@\" >&2; }}
         ask --access edit codex 'shell {FIX}'
         ask claude 'shell echo 收到 > 说明.txt' -- --allowedTools Bash
         cli-gateway accept t --report ~/report.md >&2
         ssh-keygen -q -t ed25519 -N '' -f ~/key; echo \"ci@example.com $(cat ~/key.pub)\" > ~/signers
         cli-gateway task t --bundle ~/t.zip --sign ~/key
         git add .; accepted=$(git write-tree)

         export HOME=~/stranger; mkdir ~; cd
         cli-gateway verify --bundle ../t.zip --signers ../signers --report ../report.md
         unzip -q ../t.zip -d t; cd t
         ssh-keygen -Y verify -f ../../signers -I ci@example.com -n cli-gateway -s SHA256SUMS.sig < SHA256SUMS
         sha256sum --check --strict SHA256SUMS
         git clone -q ../../project ../clone; cd ../clone; git apply --index ../t/changes.patch
         test $(git write-tree) = $accepted"
    );
    let said = World::new().mocked(&script).exits(0).stdout_has("signed by ci@example.com. Its work is accepted.");
    said.stdout_has("into the tree that was judged").stdout_has("page.html: OK");
}

#[test]
#[ignore = "needs the real CLIs"]
fn real_clis_codex_works_in_a_worktree_and_its_work_lands_both_ways() {
    let script =
        "set -e; seq 40 > long; git add .; git -c user.name=Test -c user.email=test@example.com commit -qm start
         cli-gateway order t --goal 'Fix it.' --cli codex --worktree --check 'grep -q two long' >&2
         cli-gateway ask --task-id t --timeout 3m --access edit codex 'shell sed -i 2s/2/two/ long' >&2
         sed -i 30s/30/mine/ long
         cli-gateway accept t --branch fix >&2; cli-gateway accept t --apply >&2
         git show fix:long | grep '[a-z]'; grep '[a-z]' long";
    World::new().mocked(script).exits(0).prints("two\ntwo\nmine\n");
}
