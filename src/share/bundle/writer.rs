//! Writing a bundle. It takes its name only when it is whole.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::signature::Signer;
use super::sums::{self, Sums};
use super::{MANIFEST, MAX_BYTES, MAX_FILES, SIGNATURE, SUMS};
use crate::base::digest::{Digest, Hasher};
use crate::base::files::FnWriter;
use crate::base::temporary::Temporary;
use crate::base::units::show_size;
use crate::model::{Context, Error, Result};

pub(crate) struct BundleWriter {
    path: PathBuf,
    zip: ZipWriter<BufWriter<File>>,
    draft: Temporary,
    sums: Sums,
    /// What the files take once they are unpacked.
    bytes: u64,
}

impl BundleWriter {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).at("create", path)?;
        if path.exists() && !may_replace(&path) {
            return Err(Error::usage(format!("{} exists and is no bundle; name another file", path.display())));
        }
        let folder = path.parent().unwrap_or(&path);
        folder.metadata().at("write a bundle in", folder)?;
        let (draft, file) = Temporary::file_in(folder, ".bundle-").at("create", &path)?;
        Ok(Self {
            zip: ZipWriter::new(BufWriter::with_capacity(64 << 10, file)),
            draft,
            path,
            sums: Sums::new(),
            bytes: 0,
        })
    }

    pub(crate) fn add_text(&mut self, name: &str, text: &str) -> Result<()> {
        self.add(name, 0, |out| out.write_all(text.as_bytes()))
    }

    /// `size` need only be a guess: it chooses the form of the entry.
    pub(crate) fn add(
        &mut self,
        name: &str,
        size: u64,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        if self.sums.len() == MAX_FILES {
            return Err(too_much(&format!("{MAX_FILES} files")));
        }
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .compression_level(Some(3))
            .unix_permissions(0o600)
            .large_file(size > 2 << 30);
        let mut hasher = Hasher::default();
        let written = self.zip.start_file(name, options).map_err(io::Error::from).and_then(|()| {
            let keep = |bytes: &[u8]| {
                hasher.update(bytes);
                self.zip.write_all(bytes)
            };
            let mut out = BufWriter::new(FnWriter(keep));
            fill(&mut out).and_then(|()| out.flush())
        });
        written.doing(|| format!("write {name} into {}", self.path.display()))?;
        let Digest { bytes, sha256 } = hasher.finish();
        self.bytes += bytes;
        self.sums.insert(name.into(), sha256);
        self.check_room(0)
    }

    /// Refuses at once what `verify` would refuse as too large.
    pub(crate) fn check_room(&self, bytes: u64) -> Result<()> {
        if self.bytes.saturating_add(bytes) > MAX_BYTES { Err(too_much(&show_size(MAX_BYTES))) } else { Ok(()) }
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Gives the bundle's path and the SHA-256 of its list of digests.
    pub(crate) fn finish(mut self, signer: Option<&Signer>) -> Result<(PathBuf, String)> {
        let sums = sums::write(&self.sums);
        self.add_text(SUMS, &sums)?;
        if let Some(signer) = signer {
            self.add_text(SIGNATURE, &signer.sign(&sums)?)?;
        }
        let close = || -> io::Result<()> {
            self.zip.finish()?.into_inner()?.sync_all()?;
            std::fs::rename(self.draft.path(), &self.path)
        };
        close().at("write", &self.path)?;
        Ok((self.path, Digest::of(sums.as_bytes()).sha256))
    }
}

fn too_much(limit: &str) -> Error {
    Error::usage(format!("the task is too large for a bundle, which holds at most {limit}; copy its logs instead"))
}

/// A slip of the hand must not cost a key or a report.
fn may_replace(path: &Path) -> bool {
    let is_bundle =
        |file| ZipArchive::new(BufReader::new(file)).is_ok_and(|zip| zip.index_for_name(MANIFEST).is_some());
    path.metadata().is_ok_and(|file| file.is_file() && (file.len() == 0 || File::open(path).is_ok_and(is_bundle)))
}
