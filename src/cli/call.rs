//! What `run`, `run-cli` and `ask` share: their options, and making one call in the open.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use indicatif::ProgressBar;

use super::output::{self, notice_text, print, print_json, to_stderr};
use super::{progress, receipt, signals};
use crate::base::files::{FnWriter, expand_home};
use crate::base::units::{parse_limit, parse_size_limit};
use crate::call::{GatewayResult, Recording};
use crate::engine::{CallWatcher, Engine, Finished, live};
use crate::exec::{Cancel, Output, Sink, sys};
use crate::gateway::Gateway;
use crate::model::{Context, Result, State, Stream};
use crate::observe::Findings;
use crate::plan::{Options, Plan, Stdin};
use crate::spec::cli::{CaptureVia, StdinMode};
use crate::store::Store;

#[derive(clap::Args)]
pub(super) struct CallArgs {
    /// End the call, and all it started, after this long (10, 0.5, 90s, 10m)
    #[arg(long, value_name = "T", value_parser = parse_limit, allow_hyphen_values = true)]
    timeout: Option<Duration>,
    /// End the call once it has printed nothing for this long
    #[arg(long, value_name = "T", value_parser = parse_limit, allow_hyphen_values = true)]
    idle_timeout: Option<Duration>,
    /// End the call once it has printed more than this [default: 4GiB]
    #[arg(long, value_name = "BYTES", value_parser = parse_size_limit)]
    max_output: Option<u64>,
    /// Run in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Set a variable for the child; may be repeated
    #[arg(long, value_name = "K=V", value_parser = OsStringValueParser::new().try_map(assignment))]
    env: Vec<(String, OsString)>,
    /// What the child gets on stdin [default: inherit; record for agents and observed calls]
    #[arg(long, value_name = "MODE", value_parser = PossibleValuesParser::new(["record", "inherit", "null"]).map(stdin_mode))]
    stdin: Option<StdinMode>,
    /// The same as --stdin null
    #[arg(long, conflicts_with = "stdin")]
    stdin_devnull: bool,
    /// How many characters of each stream the result holds [default: 2000]
    #[arg(long, value_name = "N")]
    tail: Option<usize>,
    /// Record the call but not its output
    #[arg(long)]
    no_capture: bool,
    /// What the child's stdout is; a file suits programs that exit without flushing a pipe
    #[arg(long, value_name = "KIND", value_parser = PossibleValuesParser::new(["pipe", "file"]).map(capture_via))]
    capture_via: Option<CaptureVia>,
    /// Try again this many times if the program is missing or cannot start
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    retry_count: u32,
    /// Ask the CLI for its JSON stream, and derive events, an answer and usage from it
    #[arg(long)]
    observe: bool,
    /// Make the call part of this task
    #[arg(long, value_name = "ID")]
    task_id: Option<String>,
    /// Record that the input came from this earlier call; may be repeated
    #[arg(long, value_name = "CALL")]
    bond: Vec<String>,
    /// Run in the background, and print the log's path at once
    #[arg(long)]
    detach: bool,
    /// Print the result object instead of the output
    #[arg(long, group = "form")]
    json: bool,
    /// Print a summary line and the tails, as the Python tool did
    #[arg(long, group = "form")]
    summary: bool,
    /// Print only the receipt
    #[arg(long, group = "form")]
    quiet: bool,
}

fn assignment(text: OsString) -> Result<(String, OsString), &'static str> {
    let (name, value) =
        text.to_str().and_then(|text| text.split_once('=')).ok_or("write it as NAME=VALUE, in UTF-8")?;
    Ok((name.to_owned(), value.into()))
}

fn stdin_mode(name: String) -> StdinMode {
    match name.as_str() {
        "record" => StdinMode::Record,
        "inherit" => StdinMode::Inherit,
        _ => StdinMode::Null,
    }
}

fn capture_via(name: String) -> CaptureVia {
    if name == "file" { CaptureVia::File } else { CaptureVia::Pipe }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Live,
    Json,
    Summary,
    Quiet,
}

impl CallArgs {
    pub(super) fn options(&self) -> Options {
        Options {
            timeout: self.timeout,
            idle_timeout: self.idle_timeout,
            max_output: self.max_output,
            cwd: self.cwd.as_deref().map(expand_home),
            env: self.env.clone(),
            stdin: self.stdin.or(self.stdin_devnull.then_some(StdinMode::Null)),
            tail: self.tail,
            capture: self.no_capture.then_some(false),
            capture_via: self.capture_via,
            retry_count: self.retry_count,
            observe: self.observe,
            task: self.task_id.clone(),
            bonds: self.bond.clone(),
            ..Options::new()
        }
    }

    fn form(&self) -> Form {
        let by_default = || std::env::var_os("CLI_GATEWAY_OUTPUT").is_some_and(|form| form == "summary");
        match self {
            Self { json: true, .. } => Form::Json,
            Self { quiet: true, .. } => Form::Quiet,
            _ if self.summary || by_default() => Form::Summary,
            _ => Form::Live,
        }
    }

    pub(super) fn perform(&self, gateway: &Gateway, plan: Plan) -> Result<i32> {
        let (store, form, cancel) = (gateway.store()?, self.form(), Cancel::new());
        if self.detach {
            return detach(&store, plan, form);
        }
        let forwarding = signals::forward_to(&cancel)?;
        sys::adopt_orphans();
        let shows_progress = form == Form::Live && plan.answers && io::stderr().is_terminal();
        let mut terminal =
            Terminal { form, bar: shows_progress.then(|| progress::line(ProgressBar::new_spinner(), &plan.element)) };
        let finished = Engine { store: &store, cancel: &cancel, sole_call: true }.call(&plan, &mut terminal);
        terminal.bar.iter().for_each(ProgressBar::finish_and_clear);
        let Finished { recording, delivery } = finished?;
        let delivered = delivery.map_or(Ok(()), |delivery| delivery.wait()).doing(|| "pass the output on".into());
        drop(forwarding);

        let result = if matches!(form, Form::Json | Form::Summary) { recording.result() } else { recording.brief() }?;
        let printed = delivered.and_then(|()| match form {
            Form::Live if plan.answers => print(|out| recording.print_answer(out)),
            Form::Json => print_json(&result),
            Form::Summary => print(|out| write!(out, "{}\n{}", receipt::ending(&result), result.stdout_tail)),
            Form::Live | Form::Quiet => Ok(()),
        });
        let mut closing = match form {
            Form::Summary => summary_stderr(&result),
            Form::Live if left_a_line_open(&recording, plan.answers) => "\n".into(),
            _ => String::new(),
        };
        closing += &receipt::remarks(&result);
        let failure = printed.err().filter(|error| !error.is_broken_pipe());
        closing.extend(failure.iter().map(notice_text));
        closing.extend((form != Form::Summary).then(|| receipt::receipt(&result)));
        say_last(closing, result.state != State::Completed);
        Ok(if failure.is_some() { 125 } else { receipt::status(&result, plan.prompt.is_some()) })
    }
}

fn summary_stderr(result: &GatewayResult) -> String {
    let open = !result.stderr_tail.is_empty() && !result.stderr_tail.ends_with('\n');
    let notice = result
        .truncated
        .then(|| notice_text(format!("the output was truncated; all of it is in {}", result.log_path.display())));
    let more = result.truncated || !receipt::remarks(result).is_empty();
    format!("{}{}{}", result.stderr_tail, if open && more { "\n" } else { "" }, notice.unwrap_or_default())
}

/// Whether the receipt would otherwise start in the middle of the child's last line.
fn left_a_line_open(call: &Recording, answers: bool) -> bool {
    let open = |stream| call.log.stream(stream).tail(1).is_ok_and(|(last, _)| !last.is_empty() && last != "\n");
    let unknown = !call.log.header.capture && call.log.header.pid.is_some();
    let stdout_is_raw = !answers || call.format() == crate::model::Format::Text;
    unknown || open(Stream::Stderr) || (stdout_is_raw && open(Stream::Stdout) && sys::share_a_destination())
}

/// A reader that has stalled must not keep a call that was ended from being over.
fn say_last(text: String, hurried: bool) {
    if !hurried {
        return to_stderr(&text);
    }
    let (done, said) = mpsc::channel::<()>();
    let _ = std::thread::Builder::new().spawn(move || {
        to_stderr(&text);
        drop(done);
    });
    let _ = said.recv_timeout(Duration::from_secs(1));
}

fn detach(store: &Store, mut plan: Plan, form: Form) -> Result<i32> {
    // As with `nohup`: the terminal goes back to the shell.
    if matches!(plan.stdin, Stdin::Inherit) && io::stdin().is_terminal() {
        plan.stdin = Stdin::Null;
    }
    let id = live::detach(store, &super::own_program()?, &plan)?;
    let result = store.recipes.open(&store.path_of(&id))?.result()?;
    match form {
        Form::Json => print_json(&result)?,
        _ => print(|out| write_path(out, &result.log_path))?,
    }
    if result.pid.is_some() {
        return Ok(0);
    }
    to_stderr(&(receipt::remarks(&result) + &receipt::receipt(&result)));
    Ok(result.exit_status())
}

/// On a line, in its own bytes.
pub(super) fn write_path(out: &mut dyn io::Write, path: &Path) -> io::Result<()> {
    out.write_all(path.as_os_str().as_encoded_bytes()).and_then(|()| writeln!(out))
}

struct Terminal {
    form: Form,
    bar: Option<ProgressBar>,
}

impl CallWatcher for Terminal {
    fn sink(&mut self, stream: Stream) -> io::Result<Option<Sink>> {
        let sink = (self.form == Form::Live).then(|| output::sink(stream)).transpose()?;
        Ok(sink.map(|mut sink| match self.bar.clone() {
            Some(bar) => Box::new(FnWriter(move |bytes: &[u8]| bar.suspend(|| sink.write_all(bytes)))),
            None => sink,
        }))
    }

    fn uncaptured(&self) -> Output {
        match self.form {
            Form::Live | Form::Summary => Output::Inherited,
            Form::Json => Output::OnStderr,
            Form::Quiet => Output::Discarded,
        }
    }

    fn progress(&mut self, found: &Findings) {
        self.bar.iter().for_each(|bar| progress::update(bar, found));
    }

    fn retrying(&mut self, failed: &Recording) {
        let why = failed.log.trailer.as_ref().and_then(|trailer| trailer.error.as_deref());
        output::notice(format!("{}; trying again after {}", why.unwrap_or_default(), failed.log.id()));
    }
}
