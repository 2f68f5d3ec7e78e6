//! What an agent is told of a try that failed, and what an agent that checks is shown of one.

use super::Run;
use super::item::Item;
use crate::log::Part;
use crate::model::{Context, Result, Stream};

/// How much of the end of each of a check's streams is passed on. It must fit in an argument on Windows.
const CHECK_OUTPUT: usize = 6 << 10;

impl Run<'_> {
    pub(crate) fn feedback(&self, item: &Item) -> String {
        let mut text = String::from("Your last try did not pass:\n");
        item.reasons.iter().for_each(|reason| text += &format!("- {reason}\n"));
        text += &item.failing_output;
        if let Some(check) = item.calls.last().filter(|call| call.mark.check).map(|call| &call.result) {
            let tail =
                |stream| Some(self.context.store.open_listed(&check.id)?.log.stream(stream).tail(CHECK_OUTPUT).ok()?.0);
            let outputs = match &check.answer {
                Some(answer) => {
                    vec![answer[answer.ceil_char_boundary(answer.len().saturating_sub(2 * CHECK_OUTPUT))..].to_owned()]
                }
                None => [Stream::Stdout, Stream::Stderr].into_iter().filter_map(tail).collect(),
            };
            let outputs: Vec<&str> =
                outputs.iter().map(|output| output.trim_end()).filter(|output| !output.is_empty()).collect();
            if !outputs.is_empty() {
                // No argument can hold a NUL.
                text += &format!("\nThe output of the check ends with:\n{}\n", outputs.join("\n").replace('\0', ""));
            }
        }
        text + "\nPut this right, and give your whole answer again."
    }

    pub(crate) fn work_to_check(&self, place: usize, item: &Item) -> Result<Vec<u8>> {
        let Some(result) = item.last() else { return Ok(Vec::new()) };
        let part: Part = self.context.checked.nodes[place].output();
        let mut work = self.context.store.recipes.open(&result.log_path)?.load(part).at("read", &result.log_path)?;
        if result.changes.is_some() {
            let patch = self.context.edits().patch_text(place, &[item])?;
            work.extend(
                if patch.is_empty() {
                    "\n\nNo file was changed.\n".into()
                } else {
                    format!("\n\nThe changes:\n{patch}")
                }
                .bytes(),
            );
        }
        Ok(work)
    }
}
