//! `order`: sealing what a task is to do, with the tree as it stands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::digest::random_tag;
use crate::base::files;
use crate::base::text::printable;
use crate::log::record_kind;
use crate::model::{Context, Error, Result};
use crate::plan::Target;
use crate::spec::cli::{Access, Spec};
use crate::spec::project::{PROJECT_FILE, ProjectFile};
use crate::store::records::SealedRecord;
use crate::work::Desk;
use crate::work::checks::{Bench, CheckOptions, Site, check_options};
use crate::work::order::{Delegate, ORDER, Order, TREE_SECTION};
use crate::work::terms::{SealedTerms, Sealer, Terms};
use crate::workspace::copy::{Ignored, hides_itself};
use crate::workspace::trees::TreeId;
use crate::workspace::worktree::{self, Shared, Worktree};
use crate::workspace::{Content, Globs, Head, Rules, TreePath};

/// What an order's record says.
#[derive(Serialize, Deserialize)]
pub(crate) struct OrderBody {
    #[serde(flatten)]
    pub(crate) order: Order,
    pub(crate) rules: Rules,
    /// Older orders have none.
    #[serde(default)]
    pub(crate) start: Option<Start>,
}

/// The tree that an order was made in, as it then stood.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub(crate) tree: TreeId,
    pub(crate) head: Head,
    /// The id of the kept [`Shared`].
    pub(crate) shared: String,
    /// The commit that the worktree started on.
    pub(crate) worktree_commit: Option<String>,
    /// The id of the kept [`Ignored`], whose bytes are in the task's folder.
    pub(crate) ignored: Option<String>,
    /// The id of the kept `Guarded`, of the tree that the work is done in.
    pub(crate) guarded: Option<String>,
    /// The files of which the index had another id than their bytes give. A call takes the index's word.
    pub(crate) indexed: BTreeMap<TreePath, Content>,
}

/// An order to make, for [`Gateway::order`](crate::Gateway::order). Globs are as in `.gitignore`, from the work tree's root.
///
/// ```
/// use cli_gateway::OrderRequest;
///
/// let request = OrderRequest::new("fix-login", "A password with a space logs in.").scope("src/**").check("cargo test");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OrderRequest {
    pub(super) task: String,
    goal: String,
    clis: Vec<String>,
    pub(super) terms: Terms,
    worktree: bool,
    /// The work starts from HEAD, and not from the tree as it stands.
    pub(crate) from_head: bool,
    /// If no check is given, the project's test command is one.
    pub(crate) finds_checks: bool,
    /// The task in which an agent wrote the hidden tests. They are left out unless they fail at the start.
    pub(crate) examiner: Option<String>,
    /// The project's own terms do not count.
    pub(crate) stands_alone: bool,
    cwd: Option<PathBuf>,
    pub(crate) checks: CheckOptions,
}

impl OrderRequest {
    /// An order that any call of the task may carry out, in any file.
    pub fn new(task: impl Into<String>, goal: impl Into<String>) -> Self {
        Self { task: task.into(), goal: goal.into(), ..Self::default() }
    }

    /// Adds a delegate: a registered CLI that must be prompted. Only delegates may then make changes.
    pub fn cli(mut self, name: impl Into<String>) -> Self {
        self.clis.push(name.into());
        self
    }

    /// Terms over those of the project, in place of any that were given before.
    pub fn terms(self, terms: Terms) -> Self {
        Self { terms, ..self }
    }

    /// Adds to the terms, as [`Terms::scope`] does.
    pub fn scope(self, glob: impl Into<String>) -> Self {
        Self { terms: self.terms.scope(glob), ..self }
    }

    /// Adds to the terms, as [`Terms::protect`] does.
    pub fn protect(self, glob: impl Into<String>) -> Self {
        Self { terms: self.terms.protect(glob), ..self }
    }

    /// Adds to the terms, as [`Terms::check`] does.
    pub fn check(self, command: impl Into<String>) -> Self {
        Self { terms: self.terms.check(command), ..self }
    }

    /// With `true`, no file may change.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { terms: self.terms.read_only(read_only), ..self }
    }

    /// With `true`, the task gets a git worktree of its own, which starts from the tree as it stands.
    pub fn worktree(self, worktree: bool) -> Self {
        Self { worktree, ..self }
    }

    /// Makes the order in this folder, instead of the working directory.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    check_options!();

    fn validate(&self) -> Result<()> {
        if self.task.is_empty() {
            return Err(Error::usage("the task id is empty").with_argument("task"));
        }
        if self.goal.trim().is_empty() {
            return Err(Error::usage("the goal is empty; say what is to be achieved").with_argument("goal"));
        }
        Globs::new(&self.terms.scope).and(Globs::new(&self.terms.protect)).map(drop)
    }
}

pub(super) fn refuse_hidden_in(desk: &Desk, terms: &Terms, trees: &[&Path]) -> Result<()> {
    let folder = terms.hidden.as_ref().and_then(|folder| files::real_path(&desk.caller.resolve(folder)).ok());
    match folder.filter(|folder| trees.iter().any(|root| folder.starts_with(root))) {
        Some(folder) => Err(Error::usage(format!(
            "{} is in the project, where an agent can read it; move it out",
            folder.display()
        ))
        .with_argument("hidden")),
        None => Ok(()),
    }
}

impl Desk {
    pub(crate) fn order(&self, request: &OrderRequest) -> Result<Order> {
        request.validate()?;
        let (task, options) = (request.task.as_str(), &request.checks);
        let (origin, inner) = self.tree_around(request.cwd.as_deref())?;
        refuse_hidden_in(self, &request.terms, &[&origin])?;
        let _lock = self.store.lock_task(task)?;
        self.refuse_second_order(task)?;
        let cleared = worktree::clear_dead(&self.caller.variables);
        let mut workspace = self.workspace(&origin, None)?;
        let (trees, head) = (workspace.trees(task)?, Head::of(&origin));
        let (files, mut uncommitted) = match request.from_head {
            true => {
                let work = workspace.since(&trees, workspace.files_of(head.commit.as_deref())?)?.work;
                (work.start.clone(), work.paths())
            }
            false => (workspace.read_tree(&trees, [PROJECT_FILE.into()])?, Vec::new()),
        };
        // Such a file goes with the ignored files of its folder.
        uncommitted.retain(|path| !hides_itself(&origin, path, &files.files));
        let sealer = Sealer { desk: self, trees: &trees, root: &origin, folder: &inner, options };
        let file = if request.stands_alone { ProjectFile::default() } else { ProjectFile::of(&trees, &files)? };
        let mut terms = SealedTerms { examiner: request.examiner.clone(), ..sealer.seal(file, &request.terms)? };
        if request.finds_checks && terms.checks.is_empty() {
            terms.checks = sealer.found_checks(&[&files])?;
        }
        let delegates = self.seal_delegates(&request.clis, &inner, terms.read_only)?;
        let is_guarded = terms.read_only || !terms.protect.is_empty();
        let mut ignored = Ignored::default();
        if request.worktree || is_guarded || !terms.checks.is_empty() {
            ignored = workspace.ignored_files(&[&files.files])?.without(&uncommitted);
        }
        let mut warnings =
            terms.check_globs(&origin, &files.files.paths().chain(ignored.paths()).collect::<Vec<_>>())?;
        warnings.extend(crate::workspace::list(&uncommitted).map(|paths| {
            format!("the work starts from HEAD, without your uncommitted changes to {paths}; --apply takes them in")
        }));
        let mut baseline = None;
        if terms.checks.is_empty() {
            warnings.push("the order has no check, so the work is judged by its files alone".into());
        } else {
            options.tell("keeping the ignored files");
            ignored = ignored.keep(&trees)?;
            let site =
                Site { task, terms: &terms, root: &origin, folder: &inner, trees: &trees, ignored: &ignored, options };
            let examined;
            let site =
                match terms.examiner.is_some() && !Bench::open(self, &workspace, site)?.hidden_tests_fail(&files)? {
                    true => {
                        warnings.push("the examiner's tests do not fail on the old code, so they do not count".into());
                        examined = SealedTerms { hidden: None, examiner: None, ..terms.clone() };
                        Site { terms: &examined, ..site }
                    }
                    false => site,
                };
            let sealed = Bench::open(self, &workspace, site).and_then(|mut bench| bench.seal_baseline(&files));
            terms = site.terms.clone();
            baseline = Some(sealed.inspect_err(|_| Ignored::discard(&trees))?);
        }

        let name = format!("{}-{}", plain_name(task), random_tag());
        let worktree =
            request.worktree.then(|| workspace.create_worktree(&trees, &files, &ignored, &name, request.from_head));
        let worktree = worktree.transpose()?;
        let root = worktree.as_ref().map_or(origin.as_path(), Worktree::path).to_owned();
        let folder: PathBuf = root.iter().chain(inner.strip_prefix(&origin).into_iter().flatten()).collect();
        std::fs::create_dir_all(&folder).at("create", &folder)?;
        let mut site = self.workspace(&root, None)?;
        let by_the_index = site.snapshot()?;
        let tree = site.read_every_file(&files.files.paths().cloned().collect::<Vec<_>>())?;
        let indexed = by_the_index
            .differences(&tree)
            .into_iter()
            .filter_map(|it| Some((it.clone(), by_the_index.get(&it)?.clone())));
        let bounds = terms.bounds()?;
        let guard = || {
            trees.keep_value(&site.ignored_files(&[&tree])?.guard(|it| terms.read_only || bounds.protect.matches(it)))
        };
        let start = Start {
            tree: trees.keep(&files)?,
            head,
            shared: trees.keep_value(&Shared::read(&workspace, &trees)?)?,
            worktree_commit: worktree.as_ref().and_then(Worktree::commit),
            ignored: baseline.as_ref().map(|_| trees.keep_value(&ignored)).transpose()?,
            guarded: is_guarded.then(guard).transpose()?,
            indexed: indexed.collect(),
        };
        if options.cancel.is_cancelled() {
            return Err(Error::invalid("the order was cancelled"));
        }
        let text = |path: &Path| {
            let not_text = || Error::usage(format!("an order cannot name {}, which is not UTF-8", path.display()));
            path.to_str().map(String::from).ok_or_else(not_text)
        };
        let order = Order {
            task: task.into(),
            goal: request.goal.clone(),
            delegates,
            terms,
            baseline,
            amendments: Vec::new(),
            root: text(&root)?,
            folder: text(&folder)?,
            origin: worktree.as_ref().map(|_| text(&origin)).transpose()?,
            tree: tree.name(),
            own_files: self.own_files_of(&request.clis)?,
            warnings,
            record: None,
        };
        let mut body = OrderBody { order, rules: site.rules().clone(), start: Some(start) };
        let draft = self.store.draft_record(ORDER, task);
        let seal = || draft.write(&body, |writer| writer.add_section(TREE_SECTION, |out| tree.write(out)));
        let record = match worktree {
            Some(worktree) => worktree.hand_over(&draft.path, seal),
            None => seal(),
        }?;
        body.order.warnings.extend(cleared);
        Ok(Order { record: Some(SealedRecord::of(&record)), ..body.order })
    }

    fn refuse_second_order(&self, task: &str) -> Result<()> {
        let history = self.store.history(task)?;
        let earlier = history.entries.iter().find(|(id, entry)| record_kind(id) == Some(ORDER) && !entry.is_pruned);
        let Some((id, _)) = earlier else { return Ok(()) };
        let had = match self.store.path_of(id).exists() {
            true => format!("has an order already, {id}"),
            false => format!("had an order, {id}, which is missing"),
        };
        Err(Error::usage(format!("the task `{}` {had}; use another task id", printable(task))).with_argument("task"))
    }

    fn seal_delegates(&self, names: &[String], folder: &Path, read_only: bool) -> Result<Vec<Delegate>> {
        let firsts = names.iter().enumerate().filter(|(place, name)| !names[..*place].contains(name));
        firsts.map(|(_, name)| self.seal_delegate(name, folder, read_only)).collect()
    }

    fn seal_delegate(&self, name: &str, folder: &Path, read_only: bool) -> Result<Delegate> {
        let refuse =
            |why: String| Error::usage(format!("cannot delegate to `{}`: {why}", printable(name))).with_argument("cli");
        let merged = self.registry.get(name).map_err(|error| refuse(error.to_string()))?;
        if let Some(why) = merged.disabled() {
            return Err(refuse(why));
        }
        let program = self.program_of(Target::Cli(name, Ok(&merged)), &[], folder, false).map_err(refuse)?;
        let (prompt, (headless, idle)) = (merged.spec.prompt.as_ref(), headless_and_idle(&merged.spec));
        let needed = if read_only { Access::Read } else { Access::Edit };
        let access = prompt.and_then(|prompt| prompt.access.get(needed)).map(|_| needed);
        Ok(Delegate { name: name.into(), program, takes_prompts: prompt.is_some(), access, headless, idle })
    }

    /// Without delegates any CLI may do the work, so the files of all are sealed.
    fn own_files_of(&self, delegates: &[String]) -> Result<BTreeMap<String, Vec<String>>> {
        let names = if delegates.is_empty() { self.registry.names() } else { delegates.to_vec() };
        let mut own_files = BTreeMap::new();
        for merged in names.iter().filter_map(|name| self.registry.get(name).ok()) {
            if !Globs::new(&merged.spec.own_files)?.is_empty() {
                own_files.insert(merged.name, merged.spec.own_files);
            }
        }
        Ok(own_files)
    }
}

/// The words that make a run of this CLI a prompt, and those with which it does no work.
pub(crate) fn headless_and_idle(spec: &Spec) -> (Vec<String>, Vec<String>) {
    let (prompt, recipe) = (spec.prompt.as_ref(), spec.observe.clone().unwrap_or_default());
    let mut headless = recipe.headless;
    if headless.is_empty() {
        headless.extend(prompt.and_then(|prompt| prompt.args.first().or(prompt.flag.as_ref())).cloned());
    }
    let mut idle = recipe.never;
    idle.extend(["--version", "--help", "-h"].map(String::from));
    if let [probe] = &spec.probe.args()[..]
        && !idle.contains(probe)
    {
        idle.push(probe.clone());
    }
    (headless, idle)
}

/// The task's id as a part of a folder's name.
pub(crate) fn plain_name(task: &str) -> String {
    task.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '-' }).collect()
}
