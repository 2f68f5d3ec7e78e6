//! The key by which a resume knows a call again.

use serde_json::json;

use crate::base::digest::Digest;
use crate::chain::check::command::{Command, Words};
use crate::chain::run::Run;
use crate::chain::run::item::Item;
use crate::chain::run::prepare::Turn;
use crate::model::{Context, Result};
use crate::plan::Plan;

impl Run<'_> {
    /// A digest of all that a call's outcome depends on. Stored runs have these keys, so what a step does not use must
    /// add nothing.
    #[expect(clippy::too_many_arguments, reason = "each is a part of the key")]
    pub(crate) fn key(
        &self,
        place: usize,
        item: &Item,
        command: &Command<'_>,
        turn: Turn<'_>,
        plan: &Plan,
        words: &Words,
        digests: &[Digest],
    ) -> Result<String> {
        let (node, expect) = (&self.context.checked.nodes[place], command.expect);
        let schema = expect.schema.as_ref().map(|name| &self.context.checked.schemas[name.0.as_str()].digest);
        let gate = json!([expect.exit, expect.contains, expect.matches, schema]);
        let follows = turn.follows.map(|call| &call.id);
        let mut parts = if turn.feedback.is_some() {
            // The feedback is left out, since a check that is run again need not print the same.
            vec![json!([plan.element, follows, turn.attempt])]
        } else {
            let (sources, after) = (self.identities(&node.sources())?, self.identities(&node.after)?);
            vec![
                json!([plan.element, words, command.observe, command.timeout, plan.commands, plan.args]),
                gate,
                json!([sources, after, digests, turn.upstream.map(|stage| &stage.key)]),
            ]
        };
        let extras = json!([item.identity(), follows, turn.is_check.then_some(true), command.idle_timeout]);
        parts.extend(Some(extras).filter(|extras| *extras != json!([null, null, null, null])));
        Ok(Digest::of(json!(parts).to_string().as_bytes()).sha256)
    }

    /// A step is known by its calls. One that is never reused is known by what they gave.
    fn identities(&self, steps: &[usize]) -> Result<Vec<String>> {
        let mut identities = Vec::new();
        for &step in steps {
            let (node, ended) = (&self.context.checked.nodes[step], self.progress.ended(step));
            identities.extend(ended.digest.clone());
            for result in ended.chosen_items().filter_map(Item::last) {
                identities.push(match node.step.reuse {
                    Some(false) => {
                        let digest = self
                            .context
                            .store
                            .recipes
                            .open(&result.log_path)?
                            .digest(node.output())
                            .at("read", &result.log_path)?;
                        format!("{:?} {}", result.exit_code, digest.sha256)
                    }
                    _ => result.id.clone(),
                });
            }
        }
        Ok(identities)
    }
}

pub(crate) fn item_digest(item: &Item) -> Option<String> {
    item.identity().map(|identity| format!("{:.16}", Digest::of(json!(identity).to_string().as_bytes()).sha256))
}
