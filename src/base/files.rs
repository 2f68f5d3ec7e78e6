//! Private files and folders, and the paths that lead to them.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};

/// Options that create a file readable by its owner alone.
pub(crate) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    private().read(true).create_new(true).open(path)
}

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// A path that is removed when this is dropped.
#[derive(Debug)]
pub(crate) struct Scratch(pub(crate) PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        // `prune` takes what could not be removed here.
        let _ = fs::remove_file(&self.0);
    }
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

/// The path with its links resolved. Windows' `\\?\` prefix is dropped: batch files reject it.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    let real = fs::canonicalize(path)?;
    let plain = real
        .to_str()
        .and_then(|text| text.strip_prefix(r"\\?\"))
        .map(|rest| rest.strip_prefix(r"UNC\").map_or_else(|| rest.into(), |share| format!(r"\\{share}").into()));
    Ok(plain.unwrap_or(real))
}

/// `HOME` comes first on Windows too, where Git Bash sets it.
pub(crate) fn home() -> Option<PathBuf> {
    env_path("HOME").or_else(std::env::home_dir)
}

pub(crate) fn config_home() -> Option<PathBuf> {
    // The XDG rules ignore a relative path, which would also load from the working directory.
    let chosen = env_path("XDG_CONFIG_HOME").filter(|path| path.has_root());
    chosen.or_else(|| Some(home()?.join(".config")))
}

pub(crate) fn env_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(crate) fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// Reads at an offset, so that several readers can share one open file.
pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
}

/// `io::copy` through the reader's own buffer, which is far larger than the 8 KiB of `io::copy`.
pub(crate) fn copy_all(mut from: impl BufRead, to: &mut dyn Write) -> io::Result<u64> {
    let mut total = 0;
    loop {
        let chunk = match from.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            filled => filled?,
        };
        let length = chunk.len();
        if length == 0 {
            return Ok(total);
        }
        to.write_all(chunk)?;
        from.consume(length);
        total += length as u64;
    }
}

/// Reads past this many bytes, or to the end.
pub(crate) fn skip(from: &mut impl BufRead, bytes: u64) -> io::Result<()> {
    copy_all(io::Read::take(from, bytes), &mut io::sink()).map(drop)
}

/// A writer that hands each chunk to a function.
pub(crate) struct FnWriter<F>(pub(crate) F);

impl<F: FnMut(&[u8]) -> io::Result<()>> Write for FnWriter<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.0)(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
