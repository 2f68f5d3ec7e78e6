//! Looking for secrets in what a bundle would hold verbatim.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use crate::base::text::printable;
use crate::call::Recording;
use crate::model::{Context, Error, Result, Setting};
use crate::share::mask::Redactor;

/// How many places of secrets a refusal names.
const PLACES_SHOWN: usize = 20;

pub(crate) struct SecretSearch {
    redactor: Redactor,
    /// Where masking would hide something.
    places: Vec<String>,
}

impl SecretSearch {
    pub(crate) fn new(redactor: Redactor) -> Self {
        Self { redactor, places: Vec::new() }
    }

    /// It takes no more calls once it has found more than a refusal can name.
    pub(crate) fn look_in_all(&mut self, calls: Receiver<Arc<Recording>>) -> Result<()> {
        for call in calls {
            self.look_in(&call).at("read", call.path())?;
            if self.places.len() > PLACES_SHOWN {
                break;
            }
        }
        Ok(())
    }

    fn look_in(&mut self, call: &Recording) -> std::io::Result<()> {
        let id = call.log.id();
        for found in self.redactor.survey(call, PLACES_SHOWN + 1)? {
            let part = found.stream.map_or("the log file".into(), |stream| format!("its {stream}"));
            self.places.push(format!("{id}: line {} of {part}", found.line));
        }
        if self.redactor.finds_in_binary_hunks(call.log.text())? {
            self.places.push(format!("{id}: a binary file in its patch"));
        }
        if self.redactor.is_on() && call.log.trailer.is_none() {
            self.places.push(format!("{id}: it was killed, so a reviewer could not mask its secret variables"));
        }
        Ok(())
    }

    pub(crate) fn look_in_recipe(&mut self, element: &str, text: &str) {
        if self.redactor.text(text) != text {
            self.places.push(format!("the recipe of `{element}`"));
        }
    }

    pub(crate) fn refuse_any(&self) -> Result<()> {
        if self.places.is_empty() {
            return Ok(());
        }
        let more = (self.places.len() > PLACES_SHOWN).then_some("and more".to_owned());
        let places = self.places.iter().take(PLACES_SHOWN).chain(&more);
        let places: String = places.map(|place| format!("  {}\n", printable(place))).collect();
        let message = format!(
            "a bundle holds its logs verbatim, and these places seem to hold secrets:\n{places}No bundle was written"
        );
        Err(Error::usage(message).with_setting(Setting::WithSecrets))
    }
}
