//! Making one call in the open, as `run`, `run-cli` and `ask` do.

use std::io::{self, IsTerminal};
use std::sync::mpsc;
use std::time::Duration;

use indicatif::ProgressBar;

use super::call_options::{CallArgs, Form};
use crate::base::files::FnWriter;
use crate::call::{GatewayResult, Recording};
use crate::cli::ui::output::{notice, notice_text, print, print_json, to_stderr, write_path};
use crate::cli::ui::receipt::ReceiptFile;
use crate::cli::ui::{advice, output, progress, receipt};
use crate::cli::{package, signals};
use crate::engine::{CallWatcher, Progress, Uncaptured};
use crate::exec::{Cancel, Sink, sys};
use crate::gateway::{FinishedCall, Gateway, PreparedCall, Request};
use crate::model::{Format, Result, State, Stream};
use crate::plan::Options;

pub(crate) fn perform(gateway: &Gateway, request: Request, options: Options, args: &CallArgs) -> Result<i32> {
    let (form, cancel) = (args.form(), Cancel::new());
    let receipt_file = args.receipt_to.as_deref().map(ReceiptFile::new).transpose()?;
    let gateway = if args.detach { &gateway.clone().recorder(crate::cli::own_program()?) } else { gateway };
    // For a CLI that takes its prompt as an argument, planning reads stdin to its end.
    let may_wait = request.stdin_follows && (options.stdin.is_some() || !sys::stdin_is_host_channel());
    let request = request.options(options.cancel(&cancel));
    let prepare = || gateway.prepare(&request);
    let waiting = "waiting for stdin to end, since it follows the prompt; if nothing is to come, pass --stdin null";
    let call = if may_wait { output::mention_if_slow(waiting, prepare) } else { prepare() }?;
    let dropped_stdin = call.dropped_stdin();
    if dropped_stdin {
        notice(
            "stdin stayed silent for 3 s, so the prompt goes without it; --stdin record waits, --stdin null does not",
        );
    }
    if args.detach {
        return detach(call, form);
    }
    let forwarding = signals::forward_to(&cancel)?;
    let answers = call.gives_answer();
    let shows_progress = form == Form::Live && answers && io::stderr().is_terminal();
    let bar = shows_progress.then(|| progress::line(ProgressBar::new_spinner(), call.element()));
    let mut terminal = Terminal { form, bar };
    let finished = call.owning_the_process().run(&mut terminal);
    terminal.bar.iter().for_each(ProgressBar::finish_and_clear);
    drop(forwarding);
    let status = show_ending(finished?, form, answers, receipt_file)?;
    if dropped_stdin && sys::stdin_has_data() {
        notice("input came on stdin after the prompt had gone without it; ask again with --stdin record");
        return Ok(125);
    }
    Ok(status)
}

/// Prints what comes after the child's own output, and gives the exit status.
fn show_ending(
    FinishedCall { recording, output_error }: FinishedCall,
    form: Form,
    answers: bool,
    receipt_file: Option<ReceiptFile>,
) -> Result<i32> {
    if form == Form::Reply {
        return package::reply_with(&recording.result()?).map(|()| 0);
    }
    let result = if matches!(form, Form::Json | Form::Summary) { recording.result() } else { recording.brief() }?;
    package::reply_with(&result)?;
    let appended = receipt_file.map_or(Ok(()), |file| file.append(&result));
    let printed = output_error.map_or(Ok(()), Err).and_then(|()| match form {
        Form::Live if answers => print(|out| recording.print_answer(out)),
        Form::Json => print_json(&result),
        Form::Summary => print(|out| write!(out, "{}\n{}", result.summary_line(), summary_stdout(&result))),
        Form::Live | Form::Quiet | Form::Reply => Ok(()),
    });
    let mut closing = match form {
        Form::Summary => summary_stderr(&result),
        Form::Live if left_a_line_open(&recording, answers) => "\n".into(),
        _ => String::new(),
    };
    closing += &receipt::remarks(&result);
    let failure = printed.err().filter(|error| !advice::is_broken_pipe(error)).or(appended.err());
    closing.extend(failure.iter().map(notice_text));
    closing.extend((form != Form::Summary).then(|| receipt::receipt(&result)));
    say_last(closing, result.state != State::Completed);
    Ok(if failure.is_some() { 125 } else { receipt::status(&recording, &result) })
}

/// The Python tool's `main` gave the reason in place of the output of a command that never started.
fn summary_stdout(result: &GatewayResult) -> String {
    let gives_reason = result.pid.is_none() && package::mode() == Some(package::Mode::Summary);
    result.error.as_ref().filter(|_| gives_reason).map_or_else(|| result.stdout_tail.clone(), |why| format!("{why}\n"))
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
    let stdout_is_raw = !answers || call.format() == Format::Text;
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

fn detach(call: PreparedCall<'_>, form: Form) -> Result<i32> {
    let result = call.detach()?;
    match form {
        Form::Json => print_json(&result)?,
        _ => print(|out| write_path(out, &result.log_path))?,
    }
    if result.pid.is_some() {
        to_stderr(&receipt::remarks(&result));
        return Ok(0);
    }
    to_stderr(&(receipt::remarks(&result) + &receipt::receipt(&result)));
    Ok(result.exit_status())
}

struct Terminal {
    form: Form,
    bar: Option<ProgressBar>,
}

impl CallWatcher for Terminal {
    fn output(&mut self, stream: Stream) -> io::Result<Option<Sink>> {
        let sink = (self.form == Form::Live).then(|| output::sink(stream)).transpose()?;
        Ok(sink.map(|mut sink| match self.bar.clone() {
            Some(bar) => Box::new(FnWriter(move |bytes: &[u8]| bar.suspend(|| sink.write_all(bytes)))),
            None => sink,
        }))
    }

    fn uncaptured(&self) -> Uncaptured {
        match self.form {
            Form::Live | Form::Summary | Form::Reply => Uncaptured::Inherited,
            Form::Json => Uncaptured::OnStderr,
            Form::Quiet => Uncaptured::Discarded,
        }
    }

    fn progress(&mut self, now: &Progress<'_>) {
        self.bar.iter().for_each(|bar| progress::update(bar, now));
    }

    fn waiting_for_stdin(&mut self) {
        let say = || {
            notice(
                "the command may be waiting for stdin, which is open and silent; if nothing is to come, pass --stdin null",
            )
        };
        match &self.bar {
            Some(bar) => bar.suspend(say),
            None if self.form == Form::Reply => {}
            None => say(),
        }
    }

    fn retrying(&mut self, failed: &GatewayResult) {
        if self.form == Form::Reply {
            return;
        }
        notice(format!("{}; trying again after {}", failed.error.as_deref().unwrap_or_default(), failed.id));
    }
}
