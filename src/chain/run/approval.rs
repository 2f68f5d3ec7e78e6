//! Asking before a step runs, and keeping the answer.

use super::Run;
use super::item::Item;
use super::prepare::Turn;
use super::progress::Ended;
use crate::base::digest::Digest;
use crate::base::text::shell_quote;
use crate::chain::resume::{APPROVAL, Approval};
use crate::chain::{ApprovalRequest, StepStatus};
use crate::model::Result;
use crate::workspace::RecordedChanges;

impl Run<'_> {
    /// How the step ends if it may not run.
    pub(crate) fn approve_calls(&self, place: usize, items: &[Item]) -> Result<Option<Ended>> {
        let node = &self.context.checked.nodes[place];
        if !node.step.approve || items.is_empty() {
            return Ok(None);
        }
        let (mut actions, mut facts) = (Vec::new(), Vec::new());
        for item in items {
            let mut lines = Vec::new();
            let commands =
                node.commands.iter().enumerate().map(|(at, command)| (command, if at == 0 { "" } else { "or else: " }));
            for (command, label) in commands.chain(node.check.iter().map(|check| (check, "checked by: "))) {
                let prepared = self.prepare(place, item, command, Turn::default())?;
                let plan = &prepared.plan;
                let args = plan.args.iter().map(|arg| arg.to_string_lossy().into_owned());
                lines.push(format!(
                    "{label}{}",
                    shell_quote(&[plan.element.clone()].into_iter().chain(args).collect::<Vec<_>>())
                ));
                lines.extend(plan.cwd.iter().map(|cwd| format!("  in: {}", cwd.to_string_lossy())));
                lines.extend(plan.masked_environment().iter().map(|(name, value)| format!("  with: {name}={value}")));
                lines.extend(plan.prompt.iter().map(|prompt| format!("  prompt: {prompt}")));
                facts.push(prepared.key);
            }
            actions.push(lines.join("\n"));
        }
        facts.push(node.tries().to_string());
        self.approve(place, &actions, &self.patch_of_needs(place), &facts.join(" "))
    }

    /// What the steps before it changed, which is what a step that commits or publishes acts on.
    fn patch_of_needs(&self, place: usize) -> String {
        let mut earlier = std::collections::BTreeSet::new();
        let mut unseen = vec![place];
        while let Some(step) = unseen.pop() {
            unseen.extend(self.context.checked.nodes[step].needs().filter(|needed| earlier.insert(*needed)));
        }
        let patch = |step: usize| {
            self.context.edits().patch_text(step, &self.progress.ended(step).chosen_items().collect::<Vec<_>>()).ok()
        };
        earlier.into_iter().filter_map(patch).collect()
    }

    /// `facts` stands for all else that the approval is of.
    pub(crate) fn approve(&self, place: usize, actions: &[String], patch: &str, facts: &str) -> Result<Option<Ended>> {
        let node = &self.context.checked.nodes[place];
        if !node.step.approve {
            return Ok(None);
        }
        let digest = Digest::of(serde_json::json!([actions, patch, facts]).to_string().as_bytes()).sha256;
        // A command acts on the tree, so one that is still to run was not approved for another. A patch is what it is.
        let needs_same_tree = node.apply.is_none() && !self.context.earlier.has_passed(&node.id);
        let holds = |seen: &crate::chain::resume::Seen| {
            seen.digest == digest && !(needs_same_tree && self.context.earlier.is_older_than_tree(seen.at))
        };
        if self.context.earlier.approved.get(&node.id).is_some_and(holds) {
            return Ok(None);
        }
        let is_named = self.context.checked.chain.approved.contains(&node.id);
        let given = match self.context.earlier.shown.get(&node.id) {
            None if is_named => "in_advance",
            Some(shown) if is_named && holds(shown) => "on_resume",
            _ => {
                if is_named || self.context.earlier.approved.contains_key(&node.id) {
                    self.context.warn(format!("the approval of `{}` has lapsed: the step, its input or the work tree has changed since it was shown", node.id));
                }
                match self.context.watcher.approve(&ApprovalRequest {
                    step: &self.context.checked.outline[place],
                    actions,
                    patch,
                }) {
                    Some(true) => "when_asked",
                    Some(false) => {
                        return Ok(Some(self.progress.ended_as(
                            place,
                            StepStatus::Failed,
                            vec!["it was not approved".into()],
                        )));
                    }
                    None => {
                        return Ok(Some(Ended {
                            digest: Some(digest),
                            ..self.progress.ended_as(place, StepStatus::Waiting, vec!["it awaits an approval".into()])
                        }));
                    }
                }
            }
        };
        let actions = actions.to_vec();
        let record = Approval {
            run: self.context.mark.run.clone(),
            step: node.id.clone(),
            digest,
            given: given.into(),
            actions,
        };
        self.context.store.write_record_with(APPROVAL, &self.context.task, &record, |writer| {
            writer.add_section(RecordedChanges::PATCH_SECTION, |out| out.write_all(patch.as_bytes()))
        })?;
        Ok(None)
    }
}
