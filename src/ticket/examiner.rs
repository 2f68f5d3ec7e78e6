//! Another agent writes hidden tests from the goal, in a worktree of its own, before there is any work to see.

use super::attempt::Attempt;
use super::request::{DoRequest, News};
use crate::base::temporary::Temporary;
use crate::model::{Error, Result};
use crate::work::Desk;
use crate::work::accept::order_record;
use crate::work::order::opened::Ordered;

pub(super) fn task_of(ticket: &str) -> String {
    format!("{ticket}-examiner")
}

fn prompt(goal: &str) -> String {
    format!(
        "Someone else is about to work on this goal:\n\n{}\n\n# Your part\n\nWrite tests that will show whether they have \
         reached it, also in the cases that a hasty solution would miss. Do not do the work, and change no code.\n\n\
         Put the tests where the project's test command finds them, in new files if you can. They must fail now. Test only \
         what the goal says, through what already exists or what the goal names, so that any correct solution passes.\n",
        goal.trim()
    )
}

impl Desk {
    /// A folder with the tests. `None` if the examiner wrote none.
    pub(super) fn examine(&self, request: &DoRequest, ticket: &str, cli: &str) -> Result<Option<Temporary>> {
        let task = task_of(ticket);
        let order = match self.store.order_of(&task)? {
            Some(order) => order,
            None => {
                let mut order = request.order(&task, cli).terms(Default::default());
                (order.finds_checks, order.stands_alone) = (false, true);
                self.order(&order)?
            }
        };
        if !self.store.is_dropped(&task)? {
            let attempt = Attempt { request, ticket, cli, order: &order, prompt: prompt(&order.goal), is_work: false };
            let result = attempt.run(self, &request.checks.cancel)?;
            if !result.success {
                let reasons = result.steps.iter().flat_map(|step| &step.reasons).cloned().chain(result.error);
                return Err(Error::invalid(format!(
                    "the examiner failed in `{task}`: {}",
                    reasons.collect::<Vec<_>>().join("; ")
                )));
            }
        }
        let tests = Ordered::open(self, &self.store, &order_record(&self.store, &task)?)?.take_tests()?;
        if tests.is_none() {
            request.tell(News::Note("the examiner wrote no test"));
        }
        Ok(tests)
    }

    pub(super) fn examiners_tests(&self, task: &str) -> Result<String> {
        let mut patch = Vec::new();
        let net = self.store.net_change(&self.store.task(task, |call| call.brief())?)?;
        crate::model::Context::doing(net.write(&mut patch), || "read the examiner's tests".into())?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }
}
