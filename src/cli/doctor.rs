use std::ffi::OsString;
use std::thread;
use std::time::Duration;

use serde::Serialize;

use super::output::{print_json, print_text};
use super::signals;
use super::table::{Table, cell};
use crate::base::text::{count, excerpt};
use crate::base::units::parse_limit;
use crate::engine::{Engine, Nobody};
use crate::exec::Cancel;
use crate::gateway::Gateway;
use crate::model::{Result, State};
use crate::plan::{Options, ProgramForm, Request, Target};
use crate::registry::MergedSpec;
use crate::spec::cli::StdinMode;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway doctor --only claude codex")]
pub(super) struct Args {
    /// Check just these: registered names, or any commands
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    only: Vec<String>,
    /// Print an array of findings
    #[arg(long)]
    json: bool,
    /// Only look for the programs, and run nothing
    #[arg(long)]
    no_probe: bool,
    /// How long a probe may take
    #[arg(long, value_name = "T", default_value = "20s", value_parser = parse_limit, allow_hyphen_values = true)]
    timeout: Duration,
}

#[derive(Default, Serialize)]
struct Finding {
    name: String,
    cmd: String,
    form: ProgramForm,
    ok: bool,
    path: Option<String>,
    version: Option<String>,
    state: Option<State>,
    exit_code: Option<i32>,
    duration_ms: Option<u64>,
    log_path: Option<String>,
    /// Whether it counts for the exit status.
    required: bool,
    remark: Option<String>,
}

impl Args {
    pub(super) fn execute(&self, gateway: &Gateway) -> Result<i32> {
        let (store, cancel) = (gateway.store()?, Cancel::new());
        let forwarding = signals::forward_to(&cancel)?;
        let engine = Engine { store: &store, cancel: &cancel, sole_call: false };
        let names = if self.only.is_empty() { gateway.registry.names() } else { self.only.clone() };
        let findings = thread::scope(|scope| {
            let probes: Vec<_> =
                names.iter().map(|name| scope.spawn(|| self.examine(gateway, &engine, name))).collect();
            probes.into_iter().filter_map(|probe| probe.join().ok()?.transpose()).collect::<Result<Vec<Finding>>>()
        })?;
        drop(forwarding);

        let faults = findings.iter().filter(|finding| finding.required && !finding.ok).count();
        if self.json {
            print_json(&findings)?;
        } else {
            let mut table = Table::new(["CLI", "OK", "FORM", "VERSION", "PATH", "REMARK"]);
            for Finding { name, ok, form, version, path, remark, .. } in &findings {
                let (ok, form) =
                    (if *ok { "yes" } else { "no" }, cell(serde_json::json!(form).as_str()).replace('_', " "));
                table.add([
                    name.clone(),
                    ok.into(),
                    form,
                    cell(version.as_ref()),
                    cell(path.as_ref()),
                    cell(remark.as_ref()),
                ]);
            }
            print_text(format_args!("{table}{} checked, {}\n", findings.len(), count(faults, "problem")))?;
        }
        Ok(cancel.signal().map_or((faults > 0).into(), |signal| 128 + signal))
    }

    /// `None` for a CLI that is not worth a line.
    fn examine(&self, gateway: &Gateway, engine: &Engine<'_>, name: &str) -> Result<Option<Finding>> {
        let mut finding = Finding { name: name.to_owned(), cmd: name.to_owned(), required: true, ..Finding::default() };
        let entry = match gateway.registry.find(name) {
            Ok(entry) => entry,
            Err(error) => {
                return Ok(Some(Finding {
                    remark: Some(format!("bad spec: {}", excerpt(&error.to_string(), 160))),
                    ..finding
                }));
            }
        };
        if let Some(entry) = entry.as_ref().filter(|_| self.only.is_empty()) {
            if entry.disabled().is_some() {
                return Ok(None);
            }
            finding.required =
                entry.spec.probe.required.unwrap_or_else(|| entry.layers.iter().any(|layer| !layer.built_in));
        }
        // A policy limits callers, not the spec's own probe.
        let entry = entry.map(|entry| MergedSpec { policies: Vec::new(), ..entry });
        let args: Vec<OsString> = entry
            .as_ref()
            .map(|entry| entry.spec.probe.clone())
            .unwrap_or_default()
            .args()
            .iter()
            .map(Into::into)
            .collect();
        let (command, options) =
            (name.into(), Options::new().timeout(self.timeout).stdin(StdinMode::Null).capture(true));
        let target =
            entry.as_ref().map_or(Target::Command(&command, &gateway.registry), |entry| Target::Cli(name, Ok(entry)));
        let plan = Request::new(target, &args, &options).plan()?;

        finding.cmd = plan.commands[0].to_string_lossy().into_owned();
        let program = match plan.locate() {
            Ok(program) => program,
            Err((state, why)) => {
                let remark = Some(if state == State::NotFound { "not on PATH".into() } else { why });
                return Ok(finding.required.then_some(Finding { state: Some(state), remark, ..finding }));
            }
        };
        (finding.cmd, finding.path) =
            (program.name.to_string_lossy().into(), Some(program.found.to_string_lossy().into()));
        (finding.form, finding.ok, finding.remark) = (program.form(), plan.refusal.is_none(), plan.refusal.clone());
        if self.no_probe {
            return Ok(Some(finding));
        }

        let result = engine.call(&plan, &mut Nobody)?.recording.result()?;
        let first_line = |text: &str| text.lines().find(|line| !line.trim().is_empty()).map(|line| excerpt(line, 80));
        let (stdout, stderr) = (first_line(&result.stdout_tail), first_line(&result.stderr_tail));
        let version = stdout.or(stderr.clone()).filter(|_| result.success);
        let tested = entry.and_then(|entry| entry.spec.observe?.tested_with);
        let is_tested = |tested: &String| {
            version.iter().flat_map(|line| line.split([' ', 'v', '(', ')', ','])).any(|word| word == tested)
        };
        let remark = match result.success {
            true => {
                tested.filter(|tested| !is_tested(tested)).map(|tested| format!("the recipe was tested with {tested}"))
            }
            false => Some(result.reasons.iter().cloned().chain(stderr).collect::<Vec<_>>().join(": ")),
        };
        let log_path = Some(result.log_path.to_string_lossy().into());
        let (ok, state, exit_code, duration_ms) =
            (result.success, Some(result.state), result.exit_code, result.duration_ms);
        Ok(Some(Finding { ok, version, state, exit_code, duration_ms, log_path, remark, ..finding }))
    }
}
