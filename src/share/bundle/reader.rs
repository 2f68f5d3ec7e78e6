//! Unpacking a bundle, which anyone may have made.
//!
//! Only logs are written to disk, into one new private folder and under names that the gateway could have given.
//! The page and the patch are only hashed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::sums::{self, Sums};
use super::{
    FORMAT, LOGS, MANIFEST, MAX_BYTES, MAX_FILES, Manifest, PAGE, PATCH, README, RECIPES, SIGNATURE, SUMS, fits_in_logs,
};
use crate::base::digest::Hasher;
use crate::base::files::{self, FnWriter, copy_all};
use crate::base::temporary::Temporary;
use crate::base::text::excerpt;
use crate::base::units::show_size;
use crate::log::{file_name_of, id_of};
use crate::model::{Context, Error, Result};
use crate::registry::{Registry, parse_recipe};
use crate::store::{Store, ledger};

/// The most that the zip's own directory may take, and the files that are read into memory together.
const MAX_IN_MEMORY: u64 = 16 << 20;

/// What a bundle turned out to be.
pub(crate) enum Contents {
    /// Its files are just those of its list.
    Whole(Box<Unpacked>),
    /// How they are not.
    Faulty(Vec<String>),
}

pub(crate) struct Unpacked {
    /// Holds `store`, and is removed when it is dropped.
    pub(crate) folder: Temporary,
    /// The logs, read with the bundle's recipes and with nothing of this machine's.
    pub(crate) store: Store,
    pub(crate) manifest: Manifest,
    pub(crate) sums: Sums,
    /// The list as it was signed.
    pub(crate) sums_text: Vec<u8>,
    pub(crate) signature: Option<Vec<u8>>,
    /// The digest of each element's recipe.
    pub(crate) recipe_digests: BTreeMap<String, String>,
}

impl Contents {
    /// A bundle that is past a limit is an error, and one that was changed is not.
    pub(crate) fn unpack(path: &Path) -> Result<Self> {
        let path = files::expand_home(path);
        // Opening a FIFO would wait for a writer.
        if !path.metadata().at("open", &path).map_err(Error::into_usage)?.is_file() {
            return Err(Error::usage(format!("{} is not a file; give the bundle's zip", path.display())));
        }
        let refuse = |what: String| Error::usage(format!("{} is refused: it {what}", path.display()));
        let too_many = || refuse(format!("has more files than the limit of {MAX_FILES}"));
        let left = Cell::new(MAX_IN_MEMORY);
        let file = Rationed { from: BufReader::new(File::open(&path).at("open", &path)?), left: &left };
        let mut zip = match ZipArchive::new(file) {
            _ if left.get() == 0 => return Err(too_many()),
            Ok(zip) if zip.len() > MAX_FILES => return Err(too_many()),
            Ok(zip) => zip,
            Err(error) => return Ok(Self::Faulty(vec![format!("it is no zip, or it was cut short: {error}")])),
        };
        let entries = (0..zip.len()).filter_map(|index| zip.by_index_data(index).ok());
        let (mut total, mut in_memory) = (0_u64, 0_u64);
        for entry in entries {
            total = total.saturating_add(entry.size());
            if Place::of(&String::from_utf8_lossy(entry.name_raw())) == Some(Place::Memory) {
                in_memory = in_memory.saturating_add(entry.size());
            }
        }
        for (size, limit, what) in [(total, MAX_BYTES, "files"), (in_memory, MAX_IN_MEMORY, "lists and recipes")] {
            if size > limit {
                return Err(refuse(format!("has more than the limit of {} of {what}", show_size(limit))));
            }
        }
        left.set(MAX_BYTES * 2);
        // Another program might unpack a second file of the same name, or one that the directory does not list.
        if let Err(error) = zip.validate_header_consistency() {
            return Ok(Self::Faulty(vec![format!("the zip does not agree with its own directory: {error}")]));
        }
        let mut unpacker = Unpacker::new()?;
        (0..zip.len()).try_for_each(|index| unpacker.take(&mut zip, index))?;
        unpacker.finish(&path)
    }
}

/// A reader that ends early, so that a zip's directory cannot fill the memory.
struct Rationed<'a, R> {
    from: R,
    left: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = (&mut self.from).take(self.left.get()).read(buffer)?;
        self.left.set(self.left.get() - read as u64);
        Ok(read)
    }
}

impl<R: Seek> Seek for Rationed<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.from.seek(to)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.from.stream_position()
    }
}

/// Where a file of the bundle goes.
#[derive(PartialEq, Eq)]
enum Place<'a> {
    Logs(&'a str),
    Memory,
    Nowhere,
}

impl<'a> Place<'a> {
    /// `None` for a name that no bundle has.
    fn of(name: &'a str) -> Option<Self> {
        match name {
            MANIFEST | SUMS | SIGNATURE => Some(Self::Memory),
            PAGE | PATCH | README => Some(Self::Nowhere),
            _ if name.strip_prefix(RECIPES).is_some_and(super::is_plain) => Some(Self::Memory),
            _ => name.strip_prefix(LOGS).filter(|name| fits_in_logs(name)).map(Self::Logs),
        }
    }
}

struct Unpacker {
    folder: Temporary,
    logs: PathBuf,
    /// The digest of each file as it was found.
    found: Sums,
    texts: BTreeMap<String, Vec<u8>>,
    faults: Vec<String>,
}

impl Unpacker {
    fn new() -> Result<Self> {
        let folder = Temporary::folder().doing(|| "make a temporary folder".into())?;
        let logs = folder.path().join("logs");
        files::create_private_dir(&logs).at("create", &logs)?;
        Ok(Self { folder, logs, found: Sums::new(), texts: BTreeMap::new(), faults: Vec::new() })
    }

    fn take(&mut self, zip: &mut ZipArchive<impl Read + Seek>, index: usize) -> Result<()> {
        let listed = zip.by_index_data(index).map_err(io::Error::from).doing(|| "read the bundle".into())?;
        let (name, size) = (String::from_utf8_lossy(listed.name_raw()).into_owned(), listed.size());
        // A program that packs the files again adds their folders.
        if size == 0 && [LOGS, RECIPES].contains(&name.as_str()) {
            return Ok(());
        }
        let Some(place) = Place::of(&name).filter(|_| listed.is_file()) else {
            self.faults.push(format!("{} was added: no bundle holds such a file", excerpt(&name, 200)));
            return Ok(());
        };
        let (mut hasher, mut text, mut unwritten) = (Hasher::default(), Vec::new(), None);
        let mut out: Box<dyn Write> = match place {
            Place::Logs(file) => Box::new(files::create_private(&self.logs.join(file)).at("unpack", name.as_ref())?),
            Place::Memory => Box::new(&mut text),
            Place::Nowhere => Box::new(io::sink()),
        };
        let mut keep = FnWriter(|bytes: &[u8]| {
            hasher.update(bytes);
            out.write_all(bytes).map_err(|error| unwritten.insert(error).kind().into())
        });
        // One byte more than it declares is enough to show that it lied.
        let copied = zip
            .by_index(index)
            .map_err(io::Error::from)
            .and_then(|entry| copy_all(BufReader::with_capacity(256 << 10, entry.take(size + 1)), &mut keep));
        drop(out);
        // A full disk here is no fault of the bundle's.
        unwritten.map_or(Ok(()), Err).at("unpack the bundle in", self.folder.path())?;
        match copied {
            Ok(bytes) if bytes == size => {}
            Ok(_) => self.faults.push(format!("{name} was changed: it is not of the size that the zip declares")),
            Err(error) => self.faults.push(format!("{name} was changed, and cannot be unpacked: {error}")),
        }
        if place == Place::Memory {
            self.texts.insert(name.clone(), text);
        }
        self.found.insert(name, hasher.finish().sha256);
        Ok(())
    }

    fn finish(mut self, path: &Path) -> Result<Contents> {
        let manifest = self.texts.remove(MANIFEST).unwrap_or_default();
        // Before any fault, since a later format may hold files that this version does not know.
        let format = serde_json::from_slice::<serde_json::Value>(&manifest).ok().and_then(|it| it["format"].as_u64());
        if let Some(format) = format.filter(|format| *format > FORMAT.into()) {
            return Err(Error::usage(format!(
                "{} is a bundle of format {format}; upgrade cli-gateway",
                path.display()
            )));
        }
        let Some(sums_text) = self.texts.remove(SUMS) else {
            return Ok(Contents::Faulty(vec![format!(
                "it has no {SUMS} at its top, so it is no bundle or was changed"
            )]));
        };
        let signature = self.texts.remove(SIGNATURE);
        self.compare_with(&sums_text);
        if !self.faults.is_empty() {
            return Ok(Contents::Faulty(self.faults));
        }
        let manifest: Manifest = match serde_json::from_slice(&manifest) {
            Ok(manifest) => manifest,
            Err(error) => return Ok(Contents::Faulty(vec![format!("{MANIFEST} is missing or malformed: {error}")])),
        };
        self.check_listing(&manifest, signature.is_some());
        let store = Store { stands_alone: true, ..Store::new(Some(&self.logs), &Registry::built_in())? };
        let recipe_digests = self.pin_recipes(&manifest, &store);
        let Self { folder, found: sums, faults, .. } = self;
        if !faults.is_empty() {
            return Ok(Contents::Faulty(faults));
        }
        Ok(Contents::Whole(Box::new(Unpacked { folder, store, manifest, sums, sums_text, signature, recipe_digests })))
    }

    fn compare_with(&mut self, sums_text: &[u8]) {
        self.found.retain(|name, _| name != SUMS && name != SIGNATURE);
        let listed = match sums::parse(&String::from_utf8_lossy(sums_text)) {
            Ok(listed) => listed,
            Err(line) => return self.faults.push(format!("{SUMS} was changed: line {line} is malformed")),
        };
        for (name, sha256) in &listed {
            match self.found.get(name) {
                Some(found) if found == sha256 => {}
                Some(_) => self.faults.push(format!("{name} was changed: it does not match {SUMS}")),
                None => self.faults.push(format!("{} was removed", excerpt(name, 200))),
            }
        }
        let added = self.found.keys().filter(|name| !listed.contains_key(*name));
        self.faults.extend(added.map(|name| format!("{name} was added: {SUMS} does not list it")));
    }

    /// Whoever takes a file out may well run `sha256sum` again.
    fn check_listing(&mut self, manifest: &Manifest, has_signature: bool) {
        let logs = manifest.logs.iter().map(|id| format!("{LOGS}{}", file_name_of(id)));
        let always = [PAGE.into(), README.into(), format!("{LOGS}{}", ledger::FILE)];
        for name in logs.chain(always).chain(manifest.recipes.values().cloned()) {
            if !self.found.contains_key(&name) {
                self.faults.push(format!("{} was removed", excerpt(&name, 200)));
            }
        }
        let is_unlisted = |name: &&String| match name.strip_prefix(LOGS) {
            Some(file) => id_of(file).is_some_and(|id| !manifest.logs.contains(id)),
            None => name.starts_with(RECIPES) && !manifest.recipes.values().any(|listed| listed == *name),
        };
        let added = self.found.keys().filter(is_unlisted);
        self.faults.extend(added.map(|name| format!("{name} was added: {MANIFEST} does not list it")));
        if manifest.signed != has_signature {
            self.faults.push(format!("{SIGNATURE} was {}", if has_signature { "added" } else { "removed" }));
        }
    }

    fn pin_recipes(&mut self, manifest: &Manifest, store: &Store) -> BTreeMap<String, String> {
        let mut digests = BTreeMap::new();
        for (element, file) in &manifest.recipes {
            // Each file serves one element, so that a long list cannot have one read over and over.
            let text = self.texts.remove(file).unwrap_or_default();
            match parse_recipe(file, &String::from_utf8_lossy(&text)) {
                Ok(recipe) => {
                    store.recipes.pin(element, &recipe);
                    digests.insert(element.clone(), recipe.digest());
                }
                Err(error) => self.faults.push(excerpt(&format!("{file} is no recipe: {error}"), 300)),
            }
        }
        digests
    }
}
