//! Signatures, made and checked by `ssh-keygen`, so that its agents and hardware keys work.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::{SIGNATURE, SUMS};
use crate::base::files;
use crate::base::temporary::Temporary;
use crate::base::text::excerpt;
use crate::exec::spawning;
use crate::model::{Context, Error, Result};

/// Keeps a signature that was made for git or for mail from passing for one of a bundle.
const NAMESPACE: &str = "cli-gateway";

pub(crate) struct Signer {
    program: PathBuf,
    key: PathBuf,
    /// Whether `ssh-keygen` may ask for a passphrase or a touch.
    may_ask: bool,
}

impl Signer {
    /// Fails before any work is done if there is no key or no `ssh-keygen`.
    pub(crate) fn new(key: &Path, may_ask: bool) -> Result<Self> {
        let key = files::expand_home(key);
        key.metadata().at("read the key", &key).map_err(Error::into_usage)?;
        Ok(Self { program: program()?, key, may_ask })
    }

    pub(crate) fn sign(&self, sums: &str) -> Result<String> {
        let sign = || {
            // In a file, since stdin is where a passphrase is typed.
            let folder = Temporary::folder()?;
            fs::write(folder.path().join(SUMS), sums)?;
            let mut command = keygen(&self.program, "sign");
            command.args(["-q", "-n", NAMESPACE, "-f"]).arg(&self.key).arg(folder.path().join(SUMS));
            if self.may_ask {
                command.stdin(Stdio::inherit()).stderr(Stdio::inherit());
            }
            let output = run(&mut command)?;
            if !output.status.success() {
                let advice = "give a private key, or the public half of one that ssh-agent holds";
                return Err(io::Error::other(format!("ssh-keygen failed{}; {advice}", complaint(&output))));
            }
            fs::read_to_string(folder.path().join(SIGNATURE))
        };
        sign().at("sign with", &self.key)
    }
}

/// What `ssh-keygen` makes of a signature.
pub(crate) enum Finding {
    /// It is over this list. `signer` is the name that the file of signers has for the key.
    Good {
        key: String,
        signer: Option<String>,
    },
    /// It is over this list, and the file of signers does not allow its key.
    Stranger {
        key: String,
        why: String,
    },
    Bad {
        why: String,
    },
}

/// `signers` is the text of a file of allowed signers.
pub(crate) fn check(sums: &[u8], signature: &[u8], signers: Option<&str>) -> Result<Finding> {
    let program = program()?;
    let check = || {
        let folder = Temporary::folder()?;
        for (name, bytes) in [(SUMS, sums), (SIGNATURE, signature)] {
            fs::write(folder.path().join(name), bytes)?;
        }
        let ask = |operation, more: &[&str]| {
            let mut command = keygen(&program, operation);
            command.args(["-s", SIGNATURE]).args(more).current_dir(folder.path());
            run(command.stdin(File::open(folder.path().join(SUMS))?))
        };
        let alone = ask("check-novalidate", &["-n", NAMESPACE])?;
        if !alone.status.success() {
            return Ok(Finding::Bad { why: complaint(&alone) });
        }
        let said = String::from_utf8_lossy(&alone.stdout);
        let key = said.trim().rsplit(" with ").next().unwrap_or_default().to_owned();
        let Some(signers) = signers.map(|text| text.replace("\r\n", "\n")) else {
            return Ok(Finding::Good { key, signer: None });
        };
        let find_signer = |lines: &str| {
            fs::write(folder.path().join("signers"), lines)?;
            let named = ask("find-principals", &["-f", "signers"])?;
            let mut why = complaint(&named);
            for name in String::from_utf8_lossy(&named.stdout).lines() {
                // Only this step heeds a line's limits, such as its namespaces.
                let verified = ask("verify", &["-n", NAMESPACE, "-f", "signers", "-I", name])?;
                if verified.status.success() {
                    return Ok((Ok(name.to_owned()), true));
                }
                why = complaint(&verified);
            }
            io::Result::Ok((Err(why), named.status.success()))
        };
        let (mut signer, has_key) = find_signer(&signers)?;
        // `find-principals` stops at the first line with the key, and a later one may allow more.
        let mut lines = signers.lines().filter(|_| has_key);
        while let (Err(_), Some(line)) = (&signer, lines.next()) {
            signer = find_signer(&format!("{line}\n"))?.0.or(signer);
        }
        Ok(match signer {
            Ok(name) => Finding::Good { key, signer: Some(name) },
            Err(why) => Finding::Stranger { key, why },
        })
    };
    check().doing(|| "check the signature".into())
}

fn program() -> Result<PathBuf> {
    let absent = io::Error::new(io::ErrorKind::NotFound, "it is not on PATH; install OpenSSH 8.2 or later");
    which::which("ssh-keygen")
        .ok()
        .and_then(|found| std::path::absolute(found).ok())
        .ok_or(Error::io("run ssh-keygen", absent))
}

fn keygen(program: &Path, operation: &str) -> Command {
    let mut command = Command::new(program);
    command.args(["-Y", operation]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn run(command: &mut Command) -> io::Result<Output> {
    spawning::alone(|| command.spawn())?.wait_with_output()
}

/// Its words in brackets after a space, or nothing.
fn complaint(output: &Output) -> String {
    match excerpt(&String::from_utf8_lossy(&output.stderr), 300) {
        none if none.is_empty() => none,
        words => format!(" ({words})"),
    }
}
