//! `do`: from a ticket to a judged branch. It orders, prompts, judges, tries again and lands.

mod attempt;
mod examiner;
mod request;

use std::sync::Mutex;
use std::thread;

pub use request::{DoOutcome, DoRequest, Done};
pub(crate) use request::{Listener, News};

use self::attempt::Attempt;
use crate::base::clock::Moment;
use crate::base::digest::random_tag;
use crate::base::locks::locked;
use crate::base::text::printable;
use crate::exec::Cancel;
use crate::model::{Error, Result, Spend, Usage};
use crate::spec::chain::MAX_TRIES;
use crate::spec::cli::Access;
use crate::store::judgements::ChainRun;
use crate::store::runs::RunLock;
use crate::task::standing::Standing;
use crate::work::Desk;
use crate::work::accept::order_record;
use crate::work::accept::request::AcceptRequest;
use crate::work::judge::FaultKind;
use crate::work::order::Order;
use crate::work::order::make::OrderRequest;
use crate::work::terms::Terms;

fn branch_of(task: &str) -> String {
    format!("cli-gateway/{task}")
}

/// The goal's first words, such as `ordinal-1011`.
fn name_for(goal: &str) -> String {
    let mut words =
        goal.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).peekable();
    // `gh issue view` starts so.
    words.next_if(|word| word == "title");
    let mut name = words.next().unwrap_or("task".into());
    while let Some(word) = words.next_if(|_| name.chars().count() < 12) {
        name = format!("{name}-{word}");
    }
    name.chars().take(24).collect::<String>().trim_end_matches('-').into()
}

impl DoRequest {
    /// Each of several agents has a task of its own.
    fn task_of(&self, ticket: &str, cli: &str) -> String {
        if self.clis.len() > 1 { format!("{ticket}-{cli}") } else { ticket.into() }
    }

    fn order(&self, task: &str, cli: &str) -> OrderRequest {
        let order = OrderRequest::new(task, &self.goal).cli(cli).terms(self.terms.clone()).worktree(true);
        let mut order = self.cwd.iter().fold(order, OrderRequest::cwd);
        (order.from_head, order.finds_checks, order.checks) = (!self.apply, true, self.checks.clone());
        order
    }

    fn validate(&self, desk: &Desk) -> Result<()> {
        let repeats = self.clis.iter().enumerate().any(|(place, cli)| self.clis[..place].contains(cli));
        let faults = [
            (repeats, "cli", "an agent is named twice".into()),
            (self.clis.len() > 1 && self.model.is_some(), "model", "a model's name is for one agent".into()),
            (
                self.tries.is_some_and(|it| !(1..=MAX_TRIES).contains(&it)),
                "tries",
                format!("the tries must be from 1 to {MAX_TRIES}"),
            ),
            (
                self.max_cost.is_some_and(|it| !(it.is_finite() && it > 0.0)),
                "max_cost",
                "the most that it may cost must be more than zero".into(),
            ),
            (self.terms.read_only, "read_only", "read-only work leaves nothing to land; use `ask`".into()),
            (
                self.examiner.is_some() && self.terms.hidden.is_some(),
                "examiner",
                "there are hidden tests already".into(),
            ),
        ];
        if let Some((_, argument, fault)) = faults.into_iter().find(|(holds, ..)| *holds) {
            return Err(Error::usage(fault).with_argument(argument));
        }
        let level = self.access.unwrap_or(Access::Edit);
        for cli in self.clis.iter().chain(&self.examiner) {
            let prompt = desk.registry.get(cli).map_err(Error::into_usage)?.spec.prompt;
            let prompt =
                prompt.ok_or_else(|| Error::usage(format!("`{cli}` is no agent: its spec has no [prompt]")))?;
            // A spec that knows no levels is the user's own, and runs as they wrote it.
            let has_levels =
                [Access::Read, Access::Edit, Access::Full].iter().any(|it| prompt.access.get(*it).is_some());
            if prompt.access.get(level).is_none() && (has_levels || self.access.is_some()) {
                let advice = if prompt.access.get(Access::Full).is_some() {
                    "; if it may do all that you may, give it access `full`"
                } else {
                    ""
                };
                return Err(
                    Error::usage(format!("`{cli}` cannot be held to access `{level}`{advice}")).with_argument("access")
                );
            }
        }
        Ok(())
    }
}

impl Desk {
    pub(crate) fn carry_out(&self, request: &DoRequest) -> Result<Done> {
        request.validate(self)?;
        let (ticket, run, _lock) = self.claim_ticket(request)?;
        let done = self.race(request, &ticket);
        // `wait` goes by the record of the last run.
        let is_told_by_the_chain = match &done {
            Ok(done) => request.clis.len() == 1 && (done.outcome != DoOutcome::Accepted || done.has_landed()),
            Err(error) => matches!(error, Error::Usage { .. }) && request.examiner.is_none(),
        };
        if !is_told_by_the_chain {
            let outcome = Some(if done.as_ref().is_ok_and(Done::has_landed) { "ok" } else { "failed" }.into());
            let error = done.as_ref().err().map(ToString::to_string);
            let file = self.store.dir.join("do").to_string_lossy().into();
            self.store.write_judgements(&ticket, &ChainRun { run, file, outcome, error, ..ChainRun::default() })?;
        }
        done
    }

    /// Chooses the task's id. While the lock lives, `wait` and `cancel` find the task, and no other `do` takes it.
    fn claim_ticket(&self, request: &DoRequest) -> Result<(String, String, RunLock)> {
        let workspace = self.workspace(&self.tree_around(request.cwd.as_deref())?.0, None)?;
        self.store.clear_dead_runs();
        let _turn = self.store.take_turn_to_resume()?;
        let key = |task: &str| format!("do {task}");
        let is_ordered =
            |task: &str| request.clis.iter().any(|cli| self.store.may_have_order(&request.task_of(task, cli)));
        let has_branch =
            |task: &str| !request.apply && workspace.tip_of(&branch_of(task)).is_ok_and(|tip| tip.is_some());
        let is_free = |task: &String| {
            self.store.live_run_of(&key(task)).is_none()
                && !has_branch(task)
                && !is_ordered(task)
                && [task.clone(), examiner::task_of(task)]
                    .iter()
                    .all(|it| self.store.history(it).is_ok_and(|it| it.entries.is_empty()))
        };
        let name = name_for(&request.goal);
        let mut names = [name.clone()].into_iter().chain((2..1000).map(|number| format!("{name}-{number}")));
        let task =
            request.task.clone().or_else(|| names.find(is_free)).unwrap_or_else(|| format!("{name}-{}", random_tag()));
        let refuse = |why: String| Err(Error::usage(printable(&why)).with_argument("task"));
        if self.store.live_run_of(&key(&task)).is_some() {
            return refuse(format!("`{task}` is being done now; wait for it or cancel it"));
        }
        if has_branch(&task) && !is_ordered(&task) {
            return refuse(format!("the branch {} exists already; use another task id", branch_of(&task)));
        }
        if !request.apply {
            workspace.check_branch_name(&branch_of(&task)).map_err(|error| error.with_argument("task"))?;
        }
        let run = format!("{}-{}", Moment::now().compact(), random_tag());
        let mut lock = self.store.lock_run(&key(&task), &run)?;
        lock.serve(&task, &request.checks.cancel).map(|()| (task, run, lock))
    }

    fn race(&self, request: &DoRequest, ticket: &str) -> Result<Done> {
        let orders = self.orders_for(request, ticket)?;
        let ((rivals, _listening), winner) = (request.checks.cancel.child(), Mutex::new(None));
        let work = |(cli, order): (&String, &Order)| {
            let reason = self.work_on(request, ticket, cli, order, &rivals)?;
            let is_accepted = self.store.task(&order.task, |call| call.brief())?.standing.outcome == Standing::Accepted;
            if is_accepted
                && *locked(&winner).get_or_insert_with(|| order.task.clone()) == order.task
                && orders.len() > 1
            {
                rivals.cancel();
            }
            Ok(reason)
        };
        let has_landed = |order: &&Order| {
            self.store
                .acceptances(&order.task)
                .is_ok_and(|all| all.iter().any(|it| it.branch.is_some() || it.applied_to.is_some()))
        };
        *locked(&winner) = orders.iter().find(has_landed).map(|order| order.task.clone());
        let entrants = request.clis.iter().zip(&orders).filter(|_| locked(&winner).is_none()).collect::<Vec<_>>();
        let reasons: Vec<Result<Option<String>>> = thread::scope(|scope| {
            let running: Vec<_> = entrants.into_iter().map(|it| scope.spawn(move || work(it))).collect();
            running
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|_| Err(Error::invalid("an agent's thread failed"))))
                .collect()
        });

        let Some(winner) = locked(&winner).clone() else {
            let report = |(order, reason): (&Order, Result<_>)| self.report(request, ticket, order, reason?);
            let all = orders.iter().zip(reasons).map(report).collect::<Result<Vec<_>>>()?;
            return all.into_iter().min_by_key(|done| done.outcome).ok_or_else(|| Error::usage("no agent is named"));
        };
        let mut landing = AcceptRequest::new(&winner).apply(request.apply);
        (landing.branch, landing.checks) = ((!request.apply).then(|| branch_of(ticket)), request.checks.clone());
        let acceptance = self.accept(&landing)?;
        let (won, lost): (Vec<&Order>, _) = orders.iter().partition(|order| order.task == winner);
        for order in lost.iter().filter(|_| acceptance.accepted && acceptance.apply_error.is_none()) {
            self.drop_order(&order.task)?
                .notes
                .iter()
                .for_each(|note| request.tell(News::Note(&format!("{}: {note}", order.task))));
        }
        let outcome = if acceptance.accepted { DoOutcome::Accepted } else { DoOutcome::Rejected };
        Ok(Done {
            outcome,
            branch: acceptance.branch.clone(),
            acceptance: Some(acceptance),
            ..self.report(request, ticket, won[0], None)?
        })
    }

    /// Makes those that are not there yet, and amends the others with any terms that are new.
    fn orders_for(&self, request: &DoRequest, ticket: &str) -> Result<Vec<Order>> {
        let (mut orders, mut hidden) = (Vec::new(), None);
        for cli in &request.clis {
            let task = request.task_of(ticket, cli);
            let mut wanted = request.order(&task, cli);
            orders.push(match self.store.order_of(&task)? {
                Some(order) => self.go_on_with(order, request, cli, &wanted)?,
                None => {
                    if let Some(examiner) = request.examiner.as_ref().filter(|_| hidden.is_none()) {
                        hidden = Some(self.examine(request, ticket, examiner)?);
                    }
                    if let Some(Some(folder)) = &hidden {
                        wanted = wanted.terms(request.terms.clone().hidden(folder.path()));
                        wanted.examiner = Some(examiner::task_of(ticket));
                    }
                    let order = self.order(&wanted)?;
                    let checks: Vec<String> =
                        order.terms.checks.iter().map(|check| format!("`{}`", check.command)).collect();
                    let baseline = order
                        .baseline
                        .iter()
                        .map(|it| format!("{task} is judged by {}; {}", checks.join(" and "), it.in_words()));
                    baseline.chain(order.warnings.clone()).for_each(|note| request.tell(News::Note(&note)));
                    order
                }
            });
        }
        Ok(orders)
    }

    fn go_on_with(&self, order: Order, request: &DoRequest, cli: &str, wanted: &OrderRequest) -> Result<Order> {
        let is_other_goal = !request.goal.trim().is_empty() && request.goal.trim() != order.goal.trim();
        let is_other_agent = order.delegates.iter().any(|delegate| delegate.name != cli);
        let is_elsewhere = order.origin.as_ref().map(Into::into) != Some(self.tree_around(request.cwd.as_deref())?.0);
        if is_other_goal || is_other_agent || is_elsewhere {
            let message = format!("the task `{}` has another goal, agent or tree; use another task id", order.task);
            return Err(Error::usage(printable(&message)).with_argument("task"));
        }
        let is_open = std::path::Path::new(&order.root).exists();
        if is_open && request.terms != Terms::default() { self.amend_order(wanted) } else { Ok(order) }
    }

    /// Gives why the last try was not judged, if it was not.
    fn work_on(
        &self,
        request: &DoRequest,
        ticket: &str,
        cli: &str,
        order: &Order,
        cancel: &Cancel,
    ) -> Result<Option<String>> {
        if self.store.is_dropped(&order.task)? {
            return Err(Error::usage(printable(&format!(
                "the order of `{}` was dropped; use another task id",
                order.task
            ))));
        }
        // A resume knows its calls by the prompt, so no amendment may change that.
        let prompt = order_record(&self.store, &order.task)?.body::<Order>()?.prompt();
        let result = Attempt { request, ticket, cli, order, prompt, is_work: true }.run(self, cancel)?;
        let step = result.steps.first().filter(|step| {
            step.result.as_ref().is_none_or(|call| call.verdict != crate::model::Verdict::Ok)
                || matches!(&*result.outcome, "over_budget" | "cancelled")
        });
        Ok(result.error.clone().or(step.map(|step| step.reasons.join("; "))))
    }

    fn report(&self, request: &DoRequest, ticket: &str, order: &Order, reason: Option<String>) -> Result<Done> {
        let read = |task: &str| self.store.task(task, |call| call.brief());
        let others = request
            .clis
            .iter()
            .map(|cli| request.task_of(ticket, cli))
            .chain(request.examiner.iter().map(|_| examiner::task_of(ticket)));
        let all = others.map(|task| read(&task)).collect::<Result<Vec<_>>>()?;
        let calls = || all.iter().flat_map(|task| &task.atoms).filter(|atom| atom.result.trial.is_none());
        let task = read(&order.task)?;
        let acceptance = task.standing.acceptance.filter(|_| task.standing.blocked.is_none());
        let is_the_examiners = acceptance
            .as_ref()
            .is_some_and(|it| it.rejected() && it.all_faults().all(|it| it.kind == FaultKind::HiddenFails));
        Ok(Done {
            task: order.task.clone(),
            outcome: if task.standing.blocked.is_some() { DoOutcome::Blocked } else { DoOutcome::Rejected },
            branch: None,
            tries: task.atoms.iter().filter_map(|atom| atom.judgement.as_ref()?.attempt).max().unwrap_or(0),
            acceptance: acceptance.map(|it| {
                it.landing_with(&if request.apply {
                    "--apply".into()
                } else {
                    crate::base::text::shell_quote(&["--branch", &branch_of(ticket)])
                })
            }),
            usage: Usage::total(calls().filter_map(|atom| atom.result.usage)),
            spend: calls().map(|atom| atom.spend).sum::<Spend>(),
            reason: task.standing.blocked.or(reason),
            examiners_tests: order
                .terms
                .examiner
                .as_ref()
                .filter(|_| is_the_examiners)
                .map(|it| self.examiners_tests(it))
                .transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_task_is_named_by_the_first_words_of_its_goal() {
        for (goal, name) in [
            ("ordinal(1011) gives 1011st", "ordinal-1011"),
            ("title:\tFix the typo in the README", "fix-the-typo"),
            ("修复登录：密码带空格", "修复登录-密码带空格"),
            ("?!", "task"),
        ] {
            assert_eq!(super::name_for(goal), name);
        }
    }
}
