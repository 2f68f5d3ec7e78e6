//! Masking secrets in a text, and the choice to mask a view or an export.

use serde::Serialize;

use super::Gateway;
use crate::model::{Context, Result};
use crate::share::mask::Redactor;
use crate::task::Task;

/// Whether to mask secrets in what is written. The logs themselves always stay exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Masking {
    /// Mask what has the shape of a secret, the values of secret variables, and what the patterns in `config.toml` match.
    On,
    /// Leave secrets in.
    Off,
}

/// A text with its secrets masked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct MaskedText {
    /// The text, with `[REDACTED]` for each secret.
    pub text: String,
    /// How many different secrets were masked.
    pub secrets_masked: usize,
}

/// What there is to know about a view or an export that has been written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Written {
    /// How many different secrets were masked.
    pub secrets_masked: usize,
}

impl Gateway {
    /// Masks the secrets in a text. Masking goes by shape, so it can miss one.
    ///
    /// # Errors
    /// If the user's `config.toml` cannot be used.
    pub(crate) fn mask(&self, text: &str) -> Result<MaskedText> {
        let mut redactor = self.redactor(Masking::On)?;
        let text = redactor.text(text);
        Ok(MaskedText { text, secrets_masked: redactor.count() })
    }

    /// Knows the secret variables of all the task's calls, since one call's output is often another's input.
    pub(super) fn task_redactor(&self, task: &Task, masking: Masking) -> Result<Redactor> {
        let (store, mut redactor) = (self.store()?, self.redactor(masking)?);
        for atom in task.atoms.iter().filter(|_| masking == Masking::On) {
            // A log that has gone meanwhile is for the export to report.
            if let Ok(call) = store.recipes.open(&atom.result.log_path) {
                redactor.learn_values(&call).at("read", call.path())?;
            }
        }
        Ok(redactor)
    }

    pub(super) fn redactor(&self, masking: Masking) -> Result<Redactor> {
        match masking {
            // An older call that was killed has no note of where its secret variables occur.
            Masking::On => Redactor::new(&crate::plan::secret_values(std::env::vars_os())),
            Masking::Off => Ok(Redactor::off()),
        }
    }
}
