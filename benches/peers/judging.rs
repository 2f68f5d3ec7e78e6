//! What `judge` and the hooks cost.

use std::io;

use crate::race::Track;

const COMMIT: &str =
    "git add . && git -c gc.auto=0 -c user.name=Bench -c user.email=bench@example.com commit -qm files";
/// Fills the current folder.
const MANY_FILES: &str = r#"python3 -c '
import os
for n in range(50_000):
    os.makedirs(f"d{n // 100}", exist_ok=True)
    open(f"d{n // 100}/f{n}.js", "w").write(f"// {n}\n" * 20)
'"#;

pub(crate) fn judge(track: &Track) -> io::Result<()> {
    track.shell(&format!(
        "git init -q tree; cd tree; echo node_modules > .gitignore; echo 0 > code; {COMMIT}
         mkdir node_modules; cd node_modules; {MANY_FILES}; cd ..; sleep 2
         echo 1 > code; cli-gateway judge --check true --keep-green > /dev/null 2>&1"
    ))?;
    let lines = ["env -C tree cli-gateway judge --check true --keep-green", "find tree/node_modules -size +9M"];
    track.race("A second judge, beside 50,000 ignored files", 11, "echo 1 >> tree/code", &lines)
}

pub(crate) fn results(track: &Track) -> io::Result<()> {
    track.shell(&format!(
        r#"git init -q tree; cd tree; echo 0 > code
           (echo 1..100000; seq 100000 | sed 's/.*/ok & - tests of the parser: the case with the number &/') > results
           {COMMIT}"#
    ))?;
    let line = "env -C tree cli-gateway judge --check 'cat results' --keep-green";
    track.race("A judge of 100,000 results", 3, "echo 1 >> tree/code", &[line])
}

pub(crate) fn hook(track: &Track) -> io::Result<()> {
    track.shell(&format!(
        r#"git init -q tree; cd tree; {MANY_FILES}; echo 'checks = ["true"]' > .cli-gateway.toml; sleep 2; {COMMIT}
           printf '{{"session_id":"s","cwd":"%s"}}' "$PWD" > ../event"#
    ))?;
    let fed = |command: &str| format!("sh -c 'cd tree; exec {command} < ../event'");
    let (prompt, stop) = (fed("cli-gateway hook prompt claude"), fed("cli-gateway hook stop claude"));
    // The shell that feeds a hook is the host's, so it is timed alone too.
    let lines = [&stop[..], &prompt, &fed("timeout 10 true"), "timeout 10 true", "sh -c :"];
    track.race("A hook, in a project that has not asked for it", 501, "", &lines)?;

    let turn = "cd tree; cli-gateway hook prompt claude < ../event; cli-gateway hook stop claude < ../event";
    track.shell(&format!("(cd tree; cli-gateway init --hook claude > /dev/null 2>&1); {turn}"))?;
    track.race(
        "A turn that changes nothing, in 50,000 files",
        21,
        "",
        &[&format!("sh -c '{turn}'"), "git -C tree status"],
    )
}
