//! What the log says of a call before it starts.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::side_file;
use crate::base::clock::Moment;
use crate::log::{Header, new_id};
use crate::plan::{Environment, Plan, Program, Stdin};
use crate::store::Store;
use crate::workspace;

/// A refused argument may be far longer than any that could run; the log keeps this much of it.
const REFUSED_ARGUMENT: usize = 128 << 10;

pub(super) fn header(
    plan: &Plan,
    caller: &Environment,
    store: &Store,
    id: Option<String>,
    program: Option<&Program>,
) -> Header {
    let started = Moment::now();
    let name = program.map_or(&plan.commands[0], |program| &program.name);
    let longest = if plan.refusal.is_some() { REFUSED_ARGUMENT } else { usize::MAX };
    let bytes = |arg: &OsString| arg.as_encoded_bytes()[..arg.len().min(longest)].to_vec();
    let argv = |args: &Vec<OsString>| [name].into_iter().chain(args).map(bytes).collect();
    let cwd = plan.cwd.as_ref().map(PathBuf::from).or_else(|| caller.folder.clone());
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let stdin = match plan.stdin {
        Stdin::Inherit => "inherited, not recorded",
        Stdin::Null => "null",
        Stdin::Recorded(_) => "recorded",
    };
    let id = id.unwrap_or_else(|| new_id(started, &plan.element));
    let args = side_file::arguments(plan, &store.path_of(&id));
    Header {
        id,
        started,
        pid: None,
        argv: argv(&args),
        asked: plan.asked.as_ref().or((args != plan.args).then_some(&plan.args)).map(argv),
        prompt: plan.prompt.clone(),
        resumed_session: plan.session.clone(),
        access: plan.access.map(|level| level.to_string()),
        capture: plan.capture.is_some(),
        capture_via: plan.capture.map(|via| via.to_string()),
        stdin: Some(stdin.into()),
        git_head: cwd.as_deref().and_then(workspace::head),
        cwd: cwd.as_deref().map(text),
        env_overrides: plan.masked_environment(),
        env_removed: Some(plan.env_remove.iter().filter(|name| caller.variable(name).is_some()).cloned().collect()),
        timeout: plan.limits.timeout,
        tail: Some(plan.tail),
        task: plan.task.clone(),
        bonds: plan.bonds.clone(),
        inputs: plan.inputs.clone(),
        parent: caller.parent_call(),
        chain: plan.chain.clone(),
        element: plan.element.clone(),
        observe: plan.observe.as_ref().map(|(format, _)| *format),
        recipe_digest: plan.observe.as_ref().map(|(_, recipe)| recipe.digest()),
        program: program.map(|program| text(&program.executable)),
        program_target: program.and_then(Program::target).as_deref().map(text),
        ..Header::default()
    }
}
