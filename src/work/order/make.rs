//! `order`: sealing what a task is to do, with the tree as it stands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::digest::random_tag;
use crate::base::files;
use crate::base::text::printable;
use crate::exec::Cancel;
use crate::log::record_kind;
use crate::model::{Context, Error, Result};
use crate::plan::Target;
use crate::spec::cli::{Access, Spec};
use crate::store::Store;
use crate::work::Desk;
use crate::work::order::{Delegate, ORDER, Order, SealedRecord, TREE_SECTION};
use crate::workspace::trees::TreeId;
use crate::workspace::worktree::{self, Shared, Worktree};
use crate::workspace::{Globs, Head, Rules, TreePath, TreeState, Workspace};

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
    task: String,
    goal: String,
    clis: Vec<String>,
    scope: Vec<String>,
    protect: Vec<String>,
    checks: Vec<String>,
    read_only: bool,
    worktree: bool,
    cwd: Option<PathBuf>,
    registered_checks_only: bool,
    cancel: Cancel,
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

    /// Adds a glob of files that may change. No others may then.
    pub fn scope(mut self, glob: impl Into<String>) -> Self {
        self.scope.push(glob.into());
        self
    }

    /// Adds a glob of files that must not change.
    pub fn protect(mut self, glob: impl Into<String>) -> Self {
        self.protect.push(glob.into());
        self
    }

    /// Adds a command that must pass. It is split into words, and no shell runs it.
    pub fn check(mut self, command: impl Into<String>) -> Self {
        self.checks.push(command.into());
        self
    }

    /// With `true`, no file may change.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// With `true`, the task gets a git worktree of its own, which starts from the tree as it stands.
    pub fn worktree(self, worktree: bool) -> Self {
        Self { worktree, ..self }
    }

    /// Makes the order in this folder, instead of the working directory.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// With `true`, each check must be a registered CLI that is no agent, and runs within that CLI's policy.
    pub fn registered_checks_only(self, only: bool) -> Self {
        Self { registered_checks_only: only, ..self }
    }

    /// Lets another thread stop the order, which then leaves nothing behind.
    pub fn cancel(self, handle: &Cancel) -> Self {
        Self { cancel: handle.clone(), ..self }
    }

    fn validate(&self) -> Result<()> {
        if self.task.is_empty() {
            return Err(Error::usage("the task id is empty").with_argument("task"));
        }
        if self.goal.trim().is_empty() {
            return Err(Error::usage("the goal is empty; say what is to be achieved").with_argument("goal"));
        }
        Globs::new(&self.scope).and(Globs::new(&self.protect)).map(drop)
    }
}

/// Where the work is to be done.
struct Site {
    root: PathBuf,
    folder: PathBuf,
    origin: Option<PathBuf>,
    tree: TreeState,
    rules: Rules,
}

impl Desk {
    pub(crate) fn order(&self, request: &OrderRequest) -> Result<Order> {
        request.validate()?;
        let (store, caller) = (self.store.clone(), self.caller.clone());
        let folder = caller.resolve(request.cwd.as_deref().unwrap_or(Path::new(".")));
        let folder =
            files::real_path(&folder).at("find", &folder).map_err(|error| error.into_usage().with_argument("cwd"))?;
        let root = Workspace::root_of(&folder, &caller.variables).ok_or_else(|| {
            Error::usage(format!("{} is in no git work tree, and an order needs one; try `git init`", folder.display()))
        })?;
        let _lock = store.lock_task(&request.task)?;
        if let Some(earlier) = store.records(&request.task, Some(ORDER))?.first() {
            let (task, id) = (printable(&request.task), earlier.log.id());
            return Err(Error::usage(format!("the task `{task}` has an order already, {id}; use another task id"))
                .with_argument("task"));
        }
        let history = store.history(&request.task)?;
        if let Some((id, _)) =
            history.entries.iter().find(|(id, entry)| record_kind(id) == Some(ORDER) && !entry.is_pruned)
        {
            let message = format!(
                "the task `{}` had an order, {id}, which is missing; use another task id",
                printable(&request.task)
            );
            return Err(Error::usage(message).with_argument("task"));
        }
        let cleared = worktree::clear_dead(&caller.variables);
        let mut workspace = Workspace::open(&root, &caller.variables, &store.dir, None)?;
        let trees = workspace.trees(&request.task)?;
        let files = workspace.read_tree(&trees, [])?;
        let name = format!("{}-{}", plain_name(&request.task), random_tag());
        let worktree = request.worktree.then(|| workspace.create_worktree(&trees, &files, &name)).transpose()?;
        let site = match &worktree {
            Some(worktree) => self.site_in(&store, worktree.path(), (&root, &folder), &files.files)?,
            None => {
                let (tree, rules) = (workspace.read_every_file(&[])?, workspace.rules().clone());
                Site { root: root.clone(), folder, origin: None, tree, rules }
            }
        };
        let order = self.compose_order(request, &site)?;
        let start = Start {
            tree: trees.keep(&files)?,
            head: Head::of(&root),
            shared: trees.keep_value(&Shared::read(&workspace, &trees)?)?,
            worktree_commit: worktree.as_ref().and_then(Worktree::commit),
        };
        if request.cancel.is_cancelled() {
            return Err(Error::invalid("the order was cancelled, and nothing is left of it"));
        }
        let (mut body, draft) =
            (OrderBody { order, rules: site.rules, start: Some(start) }, store.draft_record(ORDER, &request.task));
        let seal = || draft.write(&body, |writer| writer.add_section(TREE_SECTION, |out| site.tree.write(out)));
        let record = match worktree {
            Some(worktree) => worktree.hand_over(&draft.path, seal),
            None => seal(),
        }?;
        body.order.warnings.extend(cleared);
        Ok(Order { record: Some(SealedRecord::of(&record)), ..body.order })
    }

    fn site_in(
        &self,
        store: &Store,
        worktree: &Path,
        (origin, inner): (&Path, &Path),
        files: &TreeState,
    ) -> Result<Site> {
        let mut folder = worktree.to_owned();
        folder.extend(inner.strip_prefix(origin).into_iter().flatten());
        std::fs::create_dir_all(&folder).at("create", &folder)?;
        let mut workspace = Workspace::open(worktree, &self.caller.variables, &store.dir, None)?;
        let copied: Vec<TreePath> = files.paths().cloned().collect();
        let (tree, rules) = (workspace.read_every_file(&copied)?, workspace.rules().clone());
        Ok(Site { root: worktree.to_owned(), folder, origin: Some(origin.into()), tree, rules })
    }

    fn compose_order(&self, request: &OrderRequest, site: &Site) -> Result<Order> {
        let text = |path: &Path| {
            let not_text = || Error::usage(format!("an order cannot name {}, which is not UTF-8", path.display()));
            path.to_str().map(String::from).ok_or_else(not_text)
        };
        let mut delegates: Vec<Delegate> = Vec::new();
        for name in &request.clis {
            if !delegates.iter().any(|known| known.name == *name) {
                delegates.push(self.seal_delegate(name, &site.folder, request.read_only)?);
            }
        }
        let seal_check = |command: &String| self.seal_check(command, &site.folder, request.registered_checks_only);
        let mut order = Order {
            task: request.task.clone(),
            goal: request.goal.clone(),
            delegates,
            scope: request.scope.clone(),
            protect: request.protect.clone(),
            checks: request.checks.iter().map(seal_check).collect::<Result<_>>()?,
            read_only: request.read_only,
            root: text(&site.root)?,
            folder: text(&site.folder)?,
            origin: site.origin.as_deref().map(text).transpose()?,
            tree: site.tree.name(),
            own_files: self.own_files_of(&request.clis)?,
            warnings: Vec::new(),
            record: None,
        };
        order.warnings = warnings_for(&order, &site.tree)?;
        Ok(order)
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

fn warnings_for(order: &Order, tree: &TreeState) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (kind, globs) in [("scope", &order.scope), ("protected glob", &order.protect)] {
        for glob in Globs::unmatched(globs, tree)? {
            warnings.push(format!("the {kind} `{glob}` matches no file; globs start at {}", order.root));
        }
    }
    let bounds = order.bounds()?;
    for check in &order.checks {
        let program = TreePath::relative(order.root.as_ref(), check.program.path.as_ref());
        if let Some(path) = program.filter(|path| tree.get(path).is_some() && !bounds.forbids(path)) {
            warnings.push(format!("the work may rewrite {path}, which is a check; protect it"));
        }
    }
    Ok(warnings)
}

/// The task's id as a part of a folder's name.
pub(crate) fn plain_name(task: &str) -> String {
    task.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '-' }).collect()
}
