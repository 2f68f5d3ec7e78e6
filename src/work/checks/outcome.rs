//! One check, as a recorded call in the copy.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::results::{Collector, is_report};
use super::{Bench, OrderCheck, SealedProgram};
use crate::base::text::excerpt;
use crate::call::{GatewayResult, Recording};
use crate::engine::Engine;
use crate::model::{Context, Result, State, Stream, Trial, Verdict};
use crate::plan::{Options, Planner, Target};
use crate::spec::cli::StdinMode;
use crate::work::Desk;
use crate::work::judge::{Ending, Outcome};
use crate::workspace::copy::Traces;
use crate::workspace::trees::Tree;

const USUAL_TIMEOUT: Duration = Duration::from_mins(30);
/// What a shell and `cmd` end with if they cannot start a command.
const NO_COMMAND: [i32; 3] = [126, 127, 9009];

pub(super) struct Checked {
    pub(super) outcome: Outcome,
    pub(super) traces: Traces,
    /// Whether it wrote a file that the terms name as its results.
    pub(super) has_named_results: bool,
}

impl Bench<'_> {
    pub(super) fn check(&mut self, check: &OrderCheck, trial: Trial, tree: &Tree) -> Result<Checked> {
        let folder = self.copy.moved.path(if check.in_root { self.site.root } else { self.site.folder });
        fs::create_dir_all(&folder).at("create", &folder)?;
        let results = self.site.trees.scratch_folder()?;
        // Whatever is there afterwards is this check's.
        self.copy.files_matching(&self.named_results).iter().try_for_each(fs::remove_file).at("clear", &folder)?;
        self.site.options.tell(&format!("running `{}` {}", check.command, trial.in_words()));
        let called = self.call(check, trial, &folder, results.path())?;
        let (traces, named) = (self.copy.traces(tree), self.copy.files_matching(&self.named_results));
        let mut outcome = Outcome { command: check.command.as_str().into(), ..Outcome::default() };
        match called {
            Ok(call) => self.read(&call, (&folder, results.path()), (&named, &traces), &mut outcome)?,
            Err((ending, why)) => (outcome.ending, outcome.words) = (ending, format!("was not run: {why}")),
        }
        Ok(Checked { outcome, traces, has_named_results: !named.is_empty() })
    }

    fn call(
        &self,
        check: &OrderCheck,
        trial: Trial,
        folder: &Path,
        results: &Path,
    ) -> Result<Result<Recording, (Ending, String)>> {
        let (given, moved) = (self.site.options, &self.copy.moved);
        if given.cancel.is_cancelled() {
            return Ok(Err((Ending::NotRun, "the judgement was cancelled".into())));
        }
        let mut desk: Desk = self.desk.clone();
        moved.variables(&mut desk.caller.variables)?;
        self.runners.steer(&mut desk.caller, self.copy.root(), results)?;
        let argv: Vec<String> = check.argv.iter().map(|word| moved.text(word)).collect();
        let in_copy = |it: &SealedProgram| SealedProgram {
            path: moved.text(&it.path),
            target: it.target.as_deref().map(|it| moved.text(it)),
        };
        let (sealed, registered) =
            (in_copy(&check.program), check.registered || given.must_be_registered(&check.command));
        // A program of the project's own is there or not as the work has it.
        let is_own = Path::new(&sealed.path).starts_with(self.copy.root());
        match desk.program_of_check(&argv, folder, registered) {
            Err(why) => return Ok(Err((if is_own { Ending::Unable } else { Ending::NotRun }, why))),
            Ok(now) if in_copy(&now) != sealed && !(is_own && now.path == sealed.path) => {
                return Ok(Err((Ending::NotRun, format!("it leads to {now}, and the order has {}", check.program))));
            }
            Ok(_) => {}
        }
        let options =
            Options::new().task(self.site.task).cwd(folder).stdin(StdinMode::Null).capture(true).changes(false);
        let options = options.timeout(given.timeout.unwrap_or(USUAL_TIMEOUT)).cancel(&given.cancel);
        let args: Vec<OsString> = self.runners.arguments(&argv).into_iter().map(Into::into).collect();
        let (program, spec) = (OsString::from(&argv[0]), registered.then(|| desk.registry.get(&argv[0])));
        let target =
            spec.as_ref().map_or(Target::Command(&program, &desk.registry), |it| Target::Cli(&argv[0], it.as_ref()));
        let mut plan = Planner::new(&desk.caller, target, &args, &options).plan()?;
        plan.trial = Some(trial);
        let engine = Engine { store: &desk.store, caller: &desk.caller, cancel: &given.cancel, sole_call: false };
        Ok(Ok(engine.call(&plan, &mut ())?.recording))
    }

    fn read(
        &self,
        call: &Recording,
        (folder, results): (&Path, &Path),
        (named, traces): (&[PathBuf], &Traces),
        outcome: &mut Outcome,
    ) -> Result<()> {
        let (root, result) = (self.copy.root(), call.brief()?);
        let mut collector = Collector::new(root, folder);
        for stream in [Stream::Stdout, Stream::Stderr] {
            let formats = self.runners.outputs().filter(|_| named.is_empty());
            outcome.output += &collector.read_stream(call.stream(stream), formats).at("read", call.path())?;
        }
        let asked_for = fs::read_dir(results).into_iter().flatten().flatten().map(|entry| entry.path());
        named.iter().cloned().chain(asked_for.filter(|_| named.is_empty())).for_each(|it| collector.read_report(&it));
        if collector.is_empty() {
            let written = traces.written.iter().map(|path| path.under(root));
            written.filter(|file| is_report(file)).for_each(|file| collector.read_report(&file));
        }
        (outcome.tests, outcome.results_fault) = collector.finish();
        outcome.ending = match result.state {
            _ if result.verdict == Verdict::Ok => Ending::Passed,
            State::Completed | State::Killed
                if outcome.tests.is_empty() && self.is_unable(&result, &outcome.output) =>
            {
                Ending::Unable
            }
            State::Completed | State::Killed => Ending::Failed,
            State::Cancelled | State::NotFound | State::SpawnError | State::Denied => Ending::NotRun,
            _ => Ending::CutShort,
        };
        if outcome.ending != Ending::Passed {
            let how = result
                .error
                .as_ref()
                .map_or_else(|| format!("with exit code {}", result.exit_status()), |why| format!("({why})"));
            let last = outcome.output.lines().next_back().map(|line| format!(": {}", excerpt(line, 200)));
            outcome.words = format!("fails {how}{}", last.unwrap_or_default());
        } else if outcome.tests.failing().next().is_none() {
            outcome.output.clear();
        }
        outcome.call = Some(result.id);
        Ok(())
    }

    fn is_unable(&self, result: &GatewayResult, output: &str) -> bool {
        result.exit_code.is_some_and(|code| NO_COMMAND.contains(&code)) || self.runners.says_it_cannot_run(output)
    }
}
