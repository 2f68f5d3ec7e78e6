//! The library's errors in the command line's words, with their exit statuses.

use std::io::ErrorKind;

use crate::model::{Error, Setting};

/// The error's own words, and the flag or command that would help.
pub(crate) fn explain(error: &Error) -> String {
    let advice = match error {
        Error::Usage { setting: Some(setting), .. } | Error::Io { setting: Some(setting), .. } => match setting {
            Setting::LogDir => "; --dir or CLI_GATEWAY_LOG_DIR names another folder",
            Setting::Jobs => "; try fewer --jobs",
            Setting::PruneLimit => ", with --older-than or --max-size",
            Setting::Project => ", or use --project",
            Setting::WithSecrets => "; share --html, which is masked, or pass --with-secrets",
        }
        .into(),
        Error::NoSuchCall { .. } => "; `cli-gateway logs` lists the calls there".into(),
        Error::Invalid { rule: Some(rule), .. } => rule
            .strip_prefix("vars.")
            .map(|name| format!("\nto give it a value, pass --var {name}=VALUE"))
            .unwrap_or_default(),
        _ => String::new(),
    };
    format!("{error}{advice}")
}

pub(crate) fn exit_status(error: &Error) -> i32 {
    match error {
        Error::Usage { .. } | Error::NoSuchCall { .. } | Error::NotALog { .. } => 2,
        Error::Invalid { .. } | Error::Io { .. } => 125,
    }
}

/// Whether it is only that our own reader has gone away.
pub(crate) fn is_broken_pipe(error: &Error) -> bool {
    matches!(error, Error::Io { source, .. } if source.kind() == ErrorKind::BrokenPipe)
}
