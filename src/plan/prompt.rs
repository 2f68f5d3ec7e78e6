//! How a prompt reaches a CLI, and what a command line can carry.

use std::ffi::OsString;

use super::Piece;
use super::format::is_flag;
use crate::base::text::printable;
use crate::base::units::show_size;
use crate::registry::MergedSpec;
use crate::spec::cli::{Prompt, Via};
use crate::spec::config;

/// The longest argument: Linux's limit for one, and on the other systems what their limit for
/// the whole command line leaves.
const MAX_ARGUMENT: usize = if cfg!(windows) {
    32_000 * 3
} else if cfg!(target_os = "linux") {
    (128 << 10) - 1
} else {
    960 << 10
};
/// How much of a prompt the header repeats. All of it is in the log's argv or stdin.
const HEADER_PROMPT: usize = 1 << 20;

/// Arguments, with a place for format flags that keeps them out of the prompt.
#[derive(Default)]
pub(super) struct CommandLine {
    /// The spec's arguments that start a headless run.
    start: Vec<OsString>,
    /// A prompt that must follow them at once, as the value of their last flag.
    early_prompt: Option<OsString>,
    /// The caller's arguments, up to any `--`.
    options: Vec<OsString>,
    /// The spec's arguments that continue a conversation.
    resume: Vec<OsString>,
    /// The caller's `--`, and all that follows it.
    operands: Vec<OsString>,
    /// A prompt that goes last, behind its separator.
    late_prompt: Vec<OsString>,
}

impl CommandLine {
    pub(super) fn plain(args: &[OsString]) -> Self {
        let (options, operands) = args.split_at(args.iter().position(|arg| arg == "--").unwrap_or(args.len()));
        Self { options: options.to_vec(), operands: operands.to_vec(), ..Self::default() }
    }

    pub(super) fn without_prompt(&self) -> Vec<OsString> {
        [&self.start[..], &self.options, &self.resume, &self.operands].concat()
    }

    /// Whether a subcommand resumes, and an option of the caller's could take it for one more of its values, as in
    /// `-i a.png resume ID`. The format flags then go between the two, since a flag ends such a list.
    fn resume_needs_a_guard(&self) -> bool {
        let is_option = |arg: &OsString| is_flag(&arg.to_string_lossy());
        self.resume.first().is_some_and(|first| !is_option(first)) && self.options.iter().any(is_option)
    }

    /// Format flags that the caller gave are not added again, so they are moved to where they guard the subcommand.
    pub(super) fn guard_resume_with(&mut self, flags: &[String]) {
        if flags.is_empty() || !self.resume_needs_a_guard() {
            return;
        }
        let are_flags = |words: &[OsString]| words.iter().zip(flags).all(|(word, flag)| word == flag.as_str());
        if let Some(at) = self.options.windows(flags.len()).position(are_flags) {
            self.options[at..].rotate_left(flags.len());
        }
    }

    pub(super) fn joined(&self, flags: &[String]) -> Vec<OsString> {
        let mut args = [&self.start[..], self.early_prompt.as_slice(), &self.options].concat();
        let after_options = args.len();
        args.extend([&self.resume[..], &self.operands, &self.late_prompt].concat());
        let latest = if self.resume_needs_a_guard() { after_options } else { args.len() - self.late_prompt.len() };
        let is_prompt = |at: usize| self.early_prompt.is_some() && at == self.start.len();
        let separator = (0..args.len()).find(|&at| args[at] == "--" && !is_prompt(at));
        let at = separator.unwrap_or(args.len()).min(latest);
        args.splice(at..at, flags.iter().map(Into::into));
        args
    }
}

/// Puts the prompt in the arguments, or at the start of `feed`. An error is a refusal.
pub(super) fn arrange(
    name: &str,
    spec: &Prompt,
    text: &str,
    session: Option<&str>,
    args: &[OsString],
    feed: &mut Option<Vec<Piece>>,
) -> Result<CommandLine, String> {
    let more = feed.replace(Vec::new()).unwrap_or_default();
    let mut line = CommandLine::plain(args);
    line.start = spec.args.iter().map(Into::into).collect();
    if let Some(session) = session {
        let resume = spec
            .resume
            .as_ref()
            .ok_or_else(|| format!("`{name}` cannot resume a conversation: its spec has no `prompt.resume`"))?;
        // The id comes from a child's output, and must not turn into a flag.
        if session.starts_with('-') {
            return Err(format!("the session id {session:?} would be taken for a flag"));
        }
        line.resume = resume.iter().map(|arg| arg.replace("{session}", session).into()).collect();
    }

    if spec.via != Some(Via::Arg) {
        let has_more = more.iter().any(|piece| !matches!(piece, Piece::Own { .. }));
        let start = format!("{text}{}", if has_more { blank_line(text) } else { "" });
        let lead = |piece| match piece {
            Piece::Own { .. } if !has_more && !text.is_empty() => Piece::Own { lead: blank_line(text).into() },
            piece => piece,
        };
        *feed = Some([Piece::Bytes(start.into())].into_iter().chain(more.into_iter().map(lead)).collect());
        return Ok(line);
    }

    let mut text = text.to_owned();
    for piece in more {
        let Piece::Bytes(bytes) = piece else {
            return Err(format!("`{name}` takes its prompt as an argument, so input cannot be streamed to it"));
        };
        let input = String::from_utf8(bytes)
            .map_err(|_| format!("`{name}` takes its prompt as an argument, which must be UTF-8 text"))?;
        text = format!("{text}{}{input}", if input.is_empty() { "" } else { blank_line(&text) });
    }
    match (&spec.flag, &spec.separator) {
        (Some(flag), _) => line.early_prompt = Some(format!("{flag}={text}").into()),
        (None, Some(separator)) => line.late_prompt = vec![separator.into(), text.into()],
        (None, None) if text.starts_with('-') => {
            return Err(format!(
                "`{name}` would take a prompt that starts with `-` for a flag; reword it, or set `prompt.flag` or `prompt.separator` in its spec"
            ));
        }
        (None, None) => line.early_prompt = Some(text.into()),
    }
    check_length(&line.joined(&[])).map_err(|why| format!("`{name}` takes its prompt as an argument, and {why}"))?;
    Ok(line)
}

/// The lines that a spec without a `[prompt]` table needs. They work as they stand for a CLI that reads stdin.
const PROMPT_TABLE: &str = r#"[prompt]
args = []      # what starts a run that answers and exits, such as ["exec"] or ["--print"]
via = "stdin"  # or "arg", if it takes the prompt as an argument"#;

/// Says what to add to a spec that has no `[prompt]` table, and where.
pub(super) fn missing_table(entry: &MergedSpec) -> String {
    let name = &entry.name;
    let own_file = entry.layers.iter().rfind(|layer| !layer.built_in).map(|layer| layer.source.name.clone());
    let file = own_file.unwrap_or_else(|| {
        let folder = config::folder().unwrap_or_else(|| "~/.config/cli-gateway".into());
        folder.join(format!("{name}.toml")).display().to_string()
    });
    let fault = printable(&format!("the spec of `{name}` does not say how to prompt it"));
    let file = printable(&file);
    format!("{fault}. Use run-cli, or add these lines at the end of {file}:\n\n{PROMPT_TABLE}")
}

/// What makes the next text follow a blank line.
fn blank_line(text: &str) -> &'static str {
    match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    }
}

pub(super) fn for_header(text: &str) -> String {
    text[..text.floor_char_boundary(HEADER_PROMPT)].to_owned()
}

/// Refuses a command line that the system would.
pub(super) fn check_length(args: &[OsString]) -> Result<(), String> {
    if args.iter().any(|arg| arg.as_encoded_bytes().contains(&0)) {
        return Err("an argument cannot hold a NUL byte; send it on stdin (in a chain, with `from`)".into());
    }
    let (size, limit) = if cfg!(windows) {
        // In UTF-16 units, with the quotes and escapes that are added.
        let quoted = |arg: &OsString| {
            let text = arg.to_string_lossy();
            text.encode_utf16().count() + text.matches('"').count() + 3
        };
        (args.iter().map(quoted).sum(), MAX_ARGUMENT / 3)
    } else if cfg!(target_os = "linux") {
        (args.iter().map(|arg| arg.len()).max().unwrap_or(0), MAX_ARGUMENT)
    } else {
        (args.iter().map(|arg| arg.len() + 1).sum(), MAX_ARGUMENT)
    };
    if size > limit {
        let (size, limit) = (show_size(size as u64), show_size(limit as u64));
        return Err(format!(
            "an argument of {size} is too long for this system, which takes {limit}; send it on stdin (in a chain, with `from`)"
        ));
    }
    Ok(())
}
