//! What is known about a call before it starts.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fields::{Fields, Lines};
use super::{STDOUT, codec};
use crate::base::clock::Moment;
use crate::base::digest::Digest;
use crate::base::text::{printable, shell_quote};
use crate::model::{Format, Trial};

/// The format that is written. Every earlier one is read too.
pub(super) const FORMAT: u32 = 2;

/// The `playback` of a call that a given text answered.
pub(crate) const STUB: &str = "stub";

#[derive(Clone, Debug, Default)]
pub(crate) struct Header {
    pub(crate) id: String,
    pub(crate) started: Moment,
    pub(crate) pid: Option<u32>,
    pub(crate) argv: Vec<Vec<u8>>,
    /// The argv before format flags were added, if any were.
    pub(crate) asked: Option<Vec<Vec<u8>>>,
    pub(crate) prompt: Option<String>,
    /// The session that the call was asked to continue.
    pub(crate) resumed_session: Option<String>,
    /// The level of access that was asked for.
    pub(crate) access: Option<String>,
    pub(crate) capture: bool,
    pub(crate) capture_via: Option<String>,
    /// `recorded`, `null` or `inherited, not recorded`.
    pub(crate) stdin: Option<String>,
    pub(crate) cwd: Option<String>,
    pub(crate) env_overrides: BTreeMap<String, String>,
    /// The inherited variables that the spec took away. `None` in a log from before they were noted.
    pub(crate) env_removed: Option<Vec<String>>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) tail: Option<usize>,
    pub(crate) task: Option<String>,
    pub(crate) bonds: Vec<String>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) parent: Option<String>,
    pub(crate) chain: Option<ChainMark>,
    pub(crate) element: String,
    pub(crate) observe: Option<Format>,
    pub(crate) program: Option<String>,
    /// Where `program` leads, if it is a link or a shim.
    pub(crate) program_target: Option<String>,
    /// The id of the recording that stood in for the program, or [`STUB`].
    pub(crate) playback: Option<String>,
    pub(crate) trial: Option<Trial>,
    /// What tells a record from the others of its kind.
    pub(crate) label: Option<String>,
    pub(crate) git_head: Option<String>,
    /// The digest of the recipe that judges the call.
    pub(crate) recipe_digest: Option<String>,
    /// The version that wrote the log. A writer that leaves it out names this version.
    pub(crate) gateway: Option<String>,
    /// The kind of a record that is no call.
    pub(crate) record: Option<String>,
}

/// What another atom gave this one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Input {
    pub(crate) atom: String,
    pub(crate) part: Part,
    /// Unknown for a pipe, whose bytes do not exist yet.
    #[serde(flatten)]
    pub(crate) digest: Option<Digest>,
    /// Where it starts in this call's stdin. `None` if it went into a template or an argument.
    pub(crate) at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Part {
    Stdout,
    Stderr,
    Answer,
}

/// Which step of which chain a call is, so that `--resume` needs nothing but the logs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ChainMark {
    pub(crate) file: String,
    /// The folder that the chain was run in.
    pub(crate) folder: String,
    /// Shared by a run and the runs that resume it.
    pub(crate) run: String,
    pub(crate) step: String,
    /// The calls that had to finish first, and passed no data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) after: Vec<String>,
    /// Its place in the step's `for_each` list, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) item: Option<usize>,
    /// A digest of that item, by which a resume knows it wherever it stands in the list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) item_digest: Option<String>,
    /// Which try it belongs to, from 1, if the step has several.
    #[serde(default, rename = "try", skip_serializing_if = "Option::is_none")]
    pub(crate) attempt: Option<u32>,
    /// Its place in the step's `fallback` list, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fallback: Option<usize>,
    /// It is the step's `expect.check`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) check: bool,
    /// The call of the same item that this one checks, tries again or takes over from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) follows: Option<String>,
    /// It ran in a worktree of its own, so what it changed is not in the caller's tree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) worktree: bool,
    /// The branch of the tree that its worktree is a copy of, or `HEAD` if that was on none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) branch: Option<String>,
    /// A digest of the files that the step may not change, as the call found them. It outlasts a kill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) guarded: Option<String>,
    /// A digest of the step's definition and inputs.
    pub(crate) key: String,
}

/// How people are shown one of a step's calls: `fix`, `review[2]` or `fix try 2 check`.
pub(crate) fn call_label(step: &str, item: Option<usize>, attempt: Option<u32>, is_check: bool) -> String {
    let item = item.map(|item| format!("[{item}]")).unwrap_or_default();
    let attempt = attempt.map(|attempt| format!(" try {attempt}")).unwrap_or_default();
    format!("{step}{item}{attempt}{}", if is_check { " check" } else { "" })
}

/// The stored sizes of stdout and stderr, which frame those sections.
pub(super) type Sizes = Option<[u64; 2]>;

/// The two lines that are rewritten in place, once the child has started and once it has ended.
/// Their length never changes: the padding of `sizes` gives way to the digits of `pid`.
pub(super) fn slot(pid: u32, sizes: Sizes) -> String {
    let pid = pid.to_string();
    let width = 26 - pid.len();
    match sizes {
        Some([stdout, stderr]) => format!("# pid: {pid}\n# sizes: {stdout:0width$} {stderr:016}\n"),
        None => format!("# pid: {pid}\n# sizes: {:.<width$} {:.<16}\n", "", ""),
    }
}

fn lossy(argv: &[Vec<u8>]) -> Vec<String> {
    argv.iter().map(|arg| String::from_utf8_lossy(arg).into_owned()).collect()
}

impl Header {
    pub(crate) fn argv_text(&self) -> Vec<String> {
        lossy(&self.argv)
    }

    pub(crate) fn asked_text(&self) -> Vec<String> {
        lossy(self.asked.as_ref().unwrap_or(&self.argv))
    }

    /// The text before the slot, and the text after it.
    pub(super) fn render(&self) -> (String, String) {
        let encode = |argv: &Vec<Vec<u8>>| argv.iter().map(|arg| codec::encode(arg)).collect::<Vec<_>>();
        let mut before = Lines::default();
        before.text("command", printable(&shell_quote(&self.argv_text())));
        before.text("timestamp", self.started.rfc3339());

        let mut after = Lines::default();
        // Spelled as the Python tool spells it.
        after.text("capture", if self.capture { "True" } else { "False" });
        after.text("cwd", self.cwd.as_deref().unwrap_or_default());
        after.json("env_overrides", [&self.env_overrides]);
        after.text("timeout", self.timeout.map_or("none".into(), |limit| format!("{:?}", limit.as_secs_f64())));
        after.each("task", &self.task);
        after.each("bond", &self.bonds);
        after.text("element", &self.element);
        after.each("observe", self.observe);
        after.text("format", FORMAT);
        after.text("gateway", self.gateway.as_deref().unwrap_or(env!("CARGO_PKG_VERSION")));
        after.text("id", &self.id);
        after.each("record", &self.record);
        after.each("recipe_digest", &self.recipe_digest);
        after.json("argv", [encode(&self.argv)]);
        after.json("asked", self.asked.as_ref().map(encode));
        after.json("prompt", &self.prompt);
        after.json("env_removed", self.env_removed.as_ref().filter(|names| !names.is_empty()));
        after.each("resumed_session", &self.resumed_session);
        after.each("access", &self.access);
        after.each("program", &self.program);
        after.each("program_target", &self.program_target);
        after.each("playback", &self.playback);
        after.each("trial", self.trial.map(|trial| trial.to_string()));
        after.each("label", &self.label);
        after.each("git_head", &self.git_head);
        after.each("capture_via", &self.capture_via);
        after.each("stdin", &self.stdin);
        after.each("tail", self.tail);
        after.each("parent", &self.parent);
        after.json("chain", &self.chain);
        after.json("input", &self.inputs);
        (before.0, after.0 + STDOUT)
    }

    pub(super) fn parse(fields: &Fields<'_>) -> Option<Self> {
        let argv = |key| {
            let stored = fields.json::<Vec<String>>(key).next()?;
            Some(stored.iter().map(|arg| codec::decode(arg.as_bytes())).collect())
        };
        Some(Self {
            id: fields.text("id").unwrap_or_default(),
            started: Moment::parse(&fields.text("timestamp")?)?,
            pid: fields.value("pid").filter(|&pid| pid != 0),
            argv: argv("argv").unwrap_or_default(),
            asked: argv("asked"),
            prompt: fields.json("prompt").next(),
            resumed_session: fields.text("resumed_session"),
            access: fields.text("access"),
            capture: fields.text("capture").is_none_or(|capture| capture != "False"),
            capture_via: fields.text("capture_via"),
            stdin: fields.text("stdin"),
            cwd: fields.text("cwd"),
            env_overrides: fields.json("env_overrides").next().unwrap_or_default(),
            env_removed: (fields.value::<u32>("format") > Some(1))
                .then(|| fields.json("env_removed").next().unwrap_or_default()),
            timeout: fields.value("timeout").and_then(|limit| Duration::try_from_secs_f64(limit).ok()),
            tail: fields.value("tail"),
            task: fields.text("task"),
            bonds: fields.texts("bond").collect(),
            inputs: fields.json("input").collect(),
            parent: fields.text("parent"),
            chain: fields.json("chain").next(),
            element: fields.text("element").unwrap_or_default(),
            observe: fields.text("observe").map(|name| if name == "jsonl" { Format::Jsonl } else { Format::Text }),
            program: fields.text("program"),
            program_target: fields.text("program_target"),
            playback: fields.text("playback"),
            trial: fields.text("trial").and_then(|name| name.parse().ok()),
            label: fields.text("label"),
            git_head: fields.text("git_head"),
            recipe_digest: fields.text("recipe_digest"),
            gateway: fields.text("gateway"),
            record: fields.text("record"),
        })
    }
}

pub(super) fn parse_sizes(fields: &Fields<'_>) -> Sizes {
    let sizes = fields.text("sizes")?;
    let (stdout, stderr) = sizes.split_once(' ')?;
    // No sum of sizes can then overflow.
    let size = |text: &str| text.parse().ok().filter(|&size| size < 1 << 60);
    Some([size(stdout)?, size(stderr)?])
}
