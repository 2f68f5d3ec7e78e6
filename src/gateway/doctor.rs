//! `doctor`: whether the CLIs are installed and start.

use std::ffi::OsString;
use std::thread;
use std::time::Duration;

use serde::Serialize;

use super::Gateway;
use crate::base::text::excerpt;
use crate::call::GatewayResult;
use crate::engine::Engine;
use crate::exec::Cancel;
use crate::model::{Result, State};
use crate::plan::{Options, Plan, Planner, ProgramForm, Target};
use crate::registry::MergedSpec;
use crate::spec::cli::{Probe, StdinMode};

/// What [`Gateway::doctor`] checks.
#[derive(Clone, Debug)]
#[must_use]
pub struct DoctorRequest {
    only: Vec<String>,
    probe: bool,
    timeout: Duration,
    cancel: Cancel,
}

impl Default for DoctorRequest {
    fn default() -> Self {
        Self { only: Vec::new(), probe: true, timeout: Duration::from_secs(20), cancel: Cancel::new() }
    }
}

impl DoctorRequest {
    /// Probes every registered CLI that is required or installed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Checks just these: registered names, or any commands.
    pub fn only(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { only: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// With `false`, only looks for the programs, and runs nothing.
    pub fn probe(self, probe: bool) -> Self {
        Self { probe, ..self }
    }

    /// How long a probe may take. Default: 20 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Lets another thread stop the probes.
    pub fn cancel(self, handle: &Cancel) -> Self {
        Self { cancel: handle.clone(), ..self }
    }
}

/// What was found out about one CLI.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Diagnosis {
    /// The CLI's name.
    pub name: String,
    /// The command that its spec runs.
    pub cmd: String,
    /// What kind of file the command leads to.
    pub form: ProgramForm,
    /// It is installed, and its probe passed if there was one.
    pub ok: bool,
    /// The file that the command leads to.
    pub path: Option<String>,
    /// The first line that the probe printed.
    pub version: Option<String>,
    /// How the probe ended, or why it could not start.
    pub state: Option<State>,
    /// The probe's exit code.
    pub exit_code: Option<i32>,
    /// How long the probe took.
    pub duration_ms: Option<u64>,
    /// The probe's log.
    pub log_path: Option<String>,
    /// Whether it is a problem if this CLI is not `ok`.
    pub required: bool,
    /// What is wrong, or deserves a look.
    pub remark: Option<String>,
}

impl Gateway {
    /// Checks the CLIs, all at once. Each probe is a recorded call.
    ///
    /// # Errors
    /// If a probe's log cannot be written. A CLI that is missing or broken is no error.
    pub fn doctor(&self, request: &DoctorRequest) -> Result<Vec<Diagnosis>> {
        let (store, caller) = (self.store()?, self.environment());
        let engine = Engine { store: &store, caller: &caller, cancel: &request.cancel, sole_call: false };
        let names = if request.only.is_empty() { self.registry.names() } else { request.only.clone() };
        let mut findings: Vec<Diagnosis> = thread::scope(|scope| {
            let probes: Vec<_> =
                names.iter().map(|name| scope.spawn(|| self.examine(request, &engine, name))).collect();
            probes.into_iter().filter_map(|probe| probe.join().ok()?.transpose()).collect::<Result<_>>()
        })?;
        // One agent is enough. Of the others, a missing one counts only if the user named it or wrote a spec for it.
        let spec_of = |finding: &Diagnosis| self.registry.find(&finding.name).ok().flatten();
        let is_agent = |finding: &Diagnosis| spec_of(finding).is_some_and(|it| it.spec.prompt.is_some());
        if request.only.is_empty() && findings.iter().any(|it| it.ok && is_agent(it)) {
            for finding in findings.iter_mut().filter(|it| it.state == Some(State::NotFound)) {
                finding.required &= spec_of(finding).is_none_or(|it| it.layers.iter().any(|layer| !layer.built_in));
            }
        }
        Ok(findings)
    }

    /// `None` for a CLI that is not worth a line.
    fn examine(&self, request: &DoctorRequest, engine: &Engine<'_>, name: &str) -> Result<Option<Diagnosis>> {
        let mut found = Diagnosis { name: name.into(), cmd: name.into(), required: true, ..Diagnosis::default() };
        let spec = match self.registry.find(name) {
            // A policy limits callers, not the spec's own probe.
            Ok(spec) => spec.map(|spec| MergedSpec { policies: Vec::new(), ..spec }),
            Err(error) => {
                found.remark = Some(format!("bad spec: {}", excerpt(&error.to_string(), 160)));
                return Ok(Some(found));
            }
        };
        if let Some(merged) = spec.as_ref().filter(|_| request.only.is_empty()) {
            if merged.disabled().is_some() {
                return Ok(None);
            }
            let is_users_own = merged.layers.iter().any(|layer| !layer.built_in);
            found.required = merged.spec.probe.required.unwrap_or(is_users_own);
        }

        let plan = self.plan_probe(request, engine, name, spec.as_ref())?;
        found.cmd = plan.commands[0].to_string_lossy().into();
        let program = match plan.locate(engine.caller) {
            Ok(program) => program,
            Err((state, why)) => {
                let remark = Some(if state == State::NotFound { "not on PATH".into() } else { why });
                return Ok(found.required.then_some(Diagnosis { state: Some(state), remark, ..found }));
            }
        };
        found.cmd = program.name.to_string_lossy().into();
        found.path = Some(program.found.to_string_lossy().into());
        found.form = program.form();
        found.ok = plan.refusal.is_none();
        found.remark = plan.refusal.clone().map(|refusal| refusal.message);
        if request.probe {
            let tested_with = spec.and_then(|merged| merged.spec.observe?.tested_with);
            found.take_probe(&engine.call(&plan, &mut ())?.recording.result()?, tested_with);
        }
        Ok(Some(found))
    }

    fn plan_probe(
        &self,
        request: &DoctorRequest,
        engine: &Engine<'_>,
        name: &str,
        spec: Option<&MergedSpec>,
    ) -> Result<Plan> {
        let command = name.into();
        let (target, args) = match spec {
            Some(merged) => (Target::Cli(name, Ok(merged)), merged.spec.probe.args()),
            None => (Target::Command(&command, &self.registry), Probe::default().args()),
        };
        let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
        let options = Options::new().timeout(request.timeout).stdin(StdinMode::Null).capture(true);
        Planner::new(engine.caller, target, &args, &options).plan()
    }
}

impl Diagnosis {
    fn take_probe(&mut self, result: &GatewayResult, tested_with: Option<String>) {
        let first_line = |text: &str| text.lines().find(|line| !line.trim().is_empty()).map(|line| excerpt(line, 80));
        let stderr = first_line(&result.stderr_tail);
        if result.success {
            self.version = first_line(&result.stdout_tail).or(stderr);
            let mut words = self.version.iter().flat_map(|line| line.split([' ', 'v', '(', ')', ',']));
            let other = tested_with.filter(|tested| !words.any(|word| word == tested));
            self.remark = other.map(|tested| format!("the recipe was tested with {tested}"));
        } else {
            self.remark = Some(result.reasons.iter().cloned().chain(stderr).collect::<Vec<_>>().join(": "));
        }
        self.ok = result.success;
        self.state = Some(result.state);
        self.exit_code = result.exit_code;
        self.duration_ms = result.duration_ms;
        self.log_path = Some(result.log_path.to_string_lossy().into());
    }
}
