//! Packing a task's evidence into one file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::{io, thread};

use serde::Serialize;

use super::{ExportFormat, Gateway, Masking};
use crate::base::clock::Moment;
use crate::base::digest::Digest;
use crate::base::files::{self, copy_all};
use crate::base::text::{count, excerpt, printable};
use crate::call::Recording;
use crate::log::{Log, file_name_of, is_record_name};
use crate::model::{Context, Error, Result, State};
use crate::registry::parse_recipe;
use crate::share::bundle;
use crate::share::bundle::secrets::SecretSearch;
use crate::share::bundle::signature::Signer;
use crate::share::bundle::{BundleWriter, LOGS, Manifest, references};
use crate::store::ledger::history::Damage;
use crate::store::{Among, Query, Store, ledger};
use crate::task::Task;

/// Each of them holds its log open.
const SEARCHES_WAITING: usize = 8;

/// Which task to bundle, and how, for [`Gateway::bundle`].
///
/// ```
/// let request = cli_gateway::BundleRequest::new("fix-login", "fix-login.zip").sign("~/.ssh/id_ed25519");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct BundleRequest {
    task: String,
    file: PathBuf,
    key: Option<PathBuf>,
    with_secrets: bool,
}

impl BundleRequest {
    /// An unsigned bundle of the task. If the file exists, it must be empty or a bundle.
    pub fn new(task: impl Into<String>, file: impl Into<PathBuf>) -> Self {
        Self { task: task.into(), file: file.into(), key: None, with_secrets: false }
    }

    /// Signs it through `ssh-keygen`, with a private key or with the public half of one that an agent holds.
    pub fn sign(self, key: impl Into<PathBuf>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// With `true`, the logs go in although masking would hide something in them.
    pub fn with_secrets(self, with_secrets: bool) -> Self {
        Self { with_secrets, ..self }
    }
}

/// A bundle that has been written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Bundled {
    /// The zip.
    pub file: PathBuf,
    /// How many calls it holds.
    pub calls: usize,
    /// How many records it holds.
    pub records: usize,
    /// The SHA-256 of its `SHA256SUMS`, which covers every other file.
    pub seal: String,
    /// Whether it is signed.
    pub signed: bool,
    /// What its reader will miss, or will get unsearched.
    pub warnings: Vec<String>,
}

impl Gateway {
    /// Writes a task's logs and records, their recipes, the page and the net change into one zip.
    ///
    /// # Errors
    /// [`Error::Usage`] if the task is unknown, still running or too large, or if its logs hold secrets.
    /// [`Error::Invalid`] if one of them was altered. After an error, no file has been written.
    pub fn bundle(&self, request: &BundleRequest) -> Result<Bundled> {
        let signer = request.key.as_deref().map(|key| Signer::new(key, !self.keeps_streams)).transpose()?;
        let store = self.store()?;
        let own = own_logs(&store, &request.task)?;
        let task = self.task_outline(&request.task)?;
        refuse_unready(&store, &task)?;
        let masking = if request.with_secrets { Masking::Off } else { Masking::On };
        let mut search = SecretSearch::new(self.task_redactor(&task, masking)?);
        let mut packer = Packer {
            writer: BundleWriter::create(&files::expand_home(&request.file))?,
            manifest: Manifest {
                format: bundle::FORMAT,
                task: task.id.clone(),
                gateway: env!("CARGO_PKG_VERSION").into(),
                created: Moment::now().rfc3339(),
                with_secrets: request.with_secrets,
                signed: signer.is_some(),
                ..Manifest::default()
            },
            store: &store,
            seals: BTreeMap::new(),
            elements: BTreeSet::new(),
            warnings: Vec::new(),
        };
        let (to_search, queue) = mpsc::sync_channel(SEARCHES_WAITING);
        // The search takes as long as all the rest, so it has a core of its own.
        let (packed, searched) = thread::scope(|scope| {
            let searching = thread::Builder::new().spawn_scoped(scope, || search.look_in_all(queue));
            let packed = packer.add_logs(&own, to_search).and_then(|is_whole| match is_whole {
                true => packer.add_ledger(&task).and_then(|()| packer.add_views(self, &task)),
                false => Ok(()),
            });
            (packed, searching.and_then(|it| it.join().map_err(|_| io::Error::other("the search broke off"))))
        });
        packed?;
        searched.doing(|| "look for secrets".into())??;
        packer.add_recipes(self, &mut search)?;
        search.refuse_any()?;
        if own_logs(&store, &task.id)? != own {
            return Err(Error::usage("the task went on while it was being bundled; try again when it has ended"));
        }
        packer.finish(signer.as_ref())
    }
}

fn own_logs(store: &Store, task: &str) -> Result<BTreeSet<String>> {
    let rows = store.select(&Query { among: Among::All, task: Some(task), ..Query::default() })?;
    Ok(rows.into_iter().map(|row| row.id).collect())
}

fn refuse_unready(store: &Store, task: &Task) -> Result<()> {
    let id = printable(&task.id);
    if task.is_unknown() {
        return Err(Error::usage(format!("no call in {} has the task `{id}`", store.dir.display())));
    }
    let is_running = task.atoms.iter().any(|atom| atom.result.state == State::Running)
        || task.runs.iter().any(|run| store.run_is_live(&run.run));
    if is_running {
        return Err(Error::usage(format!("the task `{id}` is still running; wait for it or cancel it")));
    }
    task.standing
        .order_fault
        .as_ref()
        .map_or(Ok(()), |fault| Err(Error::invalid(format!("cannot bundle `{id}`: {fault}"))))
}

struct Packer<'a> {
    store: &'a Store,
    writer: BundleWriter,
    manifest: Manifest,
    seals: BTreeMap<String, Option<String>>,
    elements: BTreeSet<String>,
    warnings: Vec<String>,
}

impl Packer<'_> {
    /// The task's own logs, and those of other tasks that they rest on. It gives `false` if the search for secrets
    /// has ended early, which means a refusal.
    fn add_logs(&mut self, own: &BTreeSet<String>, to_search: SyncSender<Arc<Recording>>) -> Result<bool> {
        let sizes = own.iter().filter_map(|id| self.store.path_of(id).metadata().ok());
        self.writer.check_room(sizes.map(|file| file.len()).sum())?;
        let (mut waiting, mut seen): (Vec<String>, _) = (own.iter().rev().cloned().collect(), own.clone());
        while let Some(id) = waiting.pop() {
            let path = self.store.path_of(&id);
            if !own.contains(&id) && !path.exists() {
                self.manifest.missing.insert(id);
                continue;
            }
            if !bundle::fits_in_logs(&file_name_of(&id)) {
                let why = "its name is not one that the gateway gives; give it back the name that it was made with";
                return Err(Error::usage(printable(&format!("cannot bundle {}: {why}", path.display()))));
            }
            let call = Arc::new(self.store.recipes.open(&path)?);
            if to_search.send(call.clone()).is_err() {
                return Ok(false);
            }
            if let Some(damage) = call.log.damage()?.filter(|_| !call.log.is_unsealed()) {
                return Err(altered(&id, &damage));
            }
            waiting.extend(references::of(&call.log)?.into_iter().map(|it| it.id).filter(|id| seen.insert(id.clone())));
            self.add_log(&call.log)?;
            self.elements.extend(call.log.header.record.is_none().then(|| call.log.header.element.clone()));
            self.seals.insert(id, call.log.seal.clone());
        }
        Ok(true)
    }

    fn add_log(&mut self, log: &Log) -> Result<()> {
        let (name, text) = (format!("{LOGS}{}", file_name_of(&log.id())), log.text());
        self.writer
            .add(&name, log.path.metadata().map_or(0, |file| file.len()), |out| copy_all(text, out).map(drop))?;
        for spool in bundle::SPOOLS.into_iter().filter(|_| log.trailer.is_none()) {
            let Ok(mut file) = File::open(spool.of(&log.path)) else { continue };
            let size = file.metadata().map_or(0, |file| file.len());
            self.writer.add(&format!("{name}{}", spool.suffix()), size, |out| io::copy(&mut file, out).map(drop))?;
        }
        Ok(())
    }

    fn add_recipes(&mut self, gateway: &Gateway, search: &mut SecretSearch) -> Result<()> {
        for element in &self.elements {
            let Some(text) = gateway.registry.recipe_text(element)? else { continue };
            search.look_in_recipe(element, &text);
            let identity = format!("{element} {}", parse_recipe(element, &text)?.digest());
            let file = bundle::recipe_file(element, &Digest::of(identity.as_bytes()).sha256);
            self.writer.add_text(&file, &text)?;
            self.manifest.recipes.insert(element.clone(), file);
        }
        Ok(())
    }

    /// A new chain of just these logs' entries, since the folder's own names every other task's calls.
    fn add_ledger(&mut self, task: &Task) -> Result<()> {
        let history = self.store.history(&task.id)?;
        let entered = ledger::first_seals(&self.store.dir, |id| self.seals.contains_key(id));
        let mut entered = entered.at("read", &self.store.dir.join(ledger::FILE))?;
        if let Some((id, _)) = entered.iter().find(|(id, seal)| self.seals[*id].as_ref() != Some(seal)) {
            return Err(altered(id, "altered: its seal is not the one in the ledger"));
        }
        entered.retain(|id, _| !history.entries.contains_key(id));
        self.writer.add_text(&format!("{LOGS}{}", ledger::FILE), &history.ledger_of(&task.id, &entered))?;
        self.manifest.missing.extend(history.entries.into_keys().filter(|id| !self.seals.contains_key(id)));
        if let Some(broken) = task.standing.damage.iter().find(|damage| matches!(damage, Damage::Ledger { .. })) {
            self.manifest.ledger_altered = true;
            self.warnings.push(format!("{broken}, so a call of the task may have been hidden"));
        }
        (self.manifest.outcome, self.manifest.ledger_head) = (Some(task.standing.outcome), history.head);
        Ok(())
    }

    fn add_views(&mut self, gateway: &Gateway, task: &Task) -> Result<()> {
        let page = |out: &mut dyn io::Write| gateway.export(task, ExportFormat::Page, Masking::On, out);
        self.writer.add(bundle::PAGE, 0, |out| page(out).map(drop).map_err(io::Error::other))?;
        let net = gateway.net_change(task)?;
        if net.is_recorded() {
            self.writer.add(bundle::PATCH, self.writer.bytes(), |out| net.write(out))?;
            self.warnings.extend(net.warnings().iter().map(|warning| format!("{}: {warning}", bundle::PATCH)));
        }
        Ok(())
    }

    fn finish(mut self, signer: Option<&Signer>) -> Result<Bundled> {
        let missing = Vec::from_iter(self.manifest.missing.iter().cloned());
        if !missing.is_empty() {
            let (number, ids) = (count(missing.len(), "log"), excerpt(&missing.join(", "), 600));
            self.warnings.push(format!(
                "the folder has lost {number}, deleted, pruned or altered, of the task or that it rests on: {ids}"
            ));
        }
        let records = self.seals.keys().filter(|id| is_record_name(id)).count();
        let calls = self.seals.len() - records;
        self.manifest.logs = self.seals.into_keys().collect();
        self.writer.add_text(bundle::README, bundle::README_TEXT)?;
        self.writer.add(bundle::MANIFEST, 0, |out| Ok(serde_json::to_writer_pretty(out, &self.manifest)?))?;
        let (file, seal) = self.writer.finish(signer)?;
        Ok(Bundled { file, calls, records, seal, signed: signer.is_some(), warnings: self.warnings })
    }
}

fn altered(id: &str, damage: &str) -> Error {
    Error::invalid(printable(&format!("cannot bundle {id}, which is {damage}; no reviewer could verify it")))
}
