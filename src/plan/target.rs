//! What a request names, and which spec has a say in it.

use std::borrow::Cow;
use std::ffi::OsString;

use super::{Refusal, program};
use crate::model::Error;
use crate::registry::{MergedSpec, Registry};

/// What is to be run.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    /// Any program. A spec of its name lends only its recipe and `capture_via`.
    Command(&'a OsString, &'a Registry),
    /// A registered CLI, or why this name is none.
    Cli(&'a str, Result<&'a MergedSpec, &'a Error>),
}

#[derive(Default)]
pub(super) struct Resolved<'a> {
    pub(super) element: String,
    /// The programs to try, in order.
    pub(super) commands: Vec<OsString>,
    /// The spec whose settings and policy govern the call.
    pub(super) governing: Option<&'a MergedSpec>,
    /// The spec that says how to read the program's output.
    pub(super) describing: Option<Cow<'a, MergedSpec>>,
    /// How many arguments belong to a wrapper such as `cmd /c`, and not to the CLI.
    pub(super) wrapper_args: usize,
    pub(super) refusal: Option<Refusal>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Target<'a> {
    pub(super) fn is_empty(self) -> bool {
        match self {
            Self::Command(command, _) => command.is_empty(),
            Self::Cli(name, _) => name.is_empty(),
        }
    }

    pub(super) fn resolve(self, args: &[OsString]) -> Resolved<'a> {
        match self {
            Self::Cli(name, Ok(spec)) => Resolved {
                element: name.to_owned(),
                commands: spec.commands.iter().map(Into::into).collect(),
                governing: Some(spec),
                describing: Some(Cow::Borrowed(spec)),
                refusal: spec.disabled().map(|message| Refusal { message, rule: Some("enabled".into()) }),
                ..Resolved::default()
            },
            Self::Cli(name, Err(error)) => Resolved {
                element: name.to_owned(),
                commands: vec![name.into()],
                refusal: Some(error.to_string().into()),
                ..Resolved::default()
            },
            Self::Command(command, registry) => resolve_command(command, args, registry),
        }
    }
}

fn resolve_command(command: &OsString, args: &[OsString], registry: &Registry) -> Resolved<'static> {
    let argv: Vec<_> = [command].into_iter().chain(args).map(|arg| arg.to_string_lossy()).collect();
    let (element, wrapper_args) = program::element_of(&argv);
    let mut resolved = Resolved { commands: vec![command.clone()], wrapper_args, ..Resolved::default() };
    match registry.find(&element) {
        Ok(spec) => resolved.describing = spec.map(Cow::Owned),
        Err(error) => {
            let fault = error.to_string().lines().take(2).map(str::trim).collect::<Vec<_>>().join(" ");
            resolved.warnings.push(format!("the spec of `{element}` was not used: {fault}"));
        }
    }
    Resolved { element, ..resolved }
}
