//! Private files and folders, and the paths that lead to them.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, BufRead, Write};
use std::path::{Component, Path, PathBuf, Prefix};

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

/// When the file was last written or put in its place, in microseconds since the epoch. The time of modification
/// alone would not do, since `unzip` and `cp -p` set it back.
pub(crate) fn changed_micros(file: &std::fs::Metadata) -> i64 {
    let micros = |time: io::Result<std::time::SystemTime>| {
        time.ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok()?.as_micros().try_into().ok())
    };
    #[cfg(unix)]
    let placed = {
        use std::os::unix::fs::MetadataExt;
        Some(file.ctime().saturating_mul(1_000_000).saturating_add(file.ctime_nsec() / 1000))
    };
    #[cfg(not(unix))]
    let placed = micros(file.created());
    micros(file.modified()).max(placed).unwrap_or(i64::MAX)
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

/// Links are not followed.
pub(crate) fn size_of_folder(folder: &Path) -> u64 {
    let (mut size, mut folders) = (0, vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if found.is_dir() => folders.push(entry.path()),
                found => size += found.map_or(0, |file| file.len()),
            }
        }
    }
    size
}

/// Puts a private file with these bytes in place, whole or not at all.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = Scratch(with_suffix(path, ".new"));
    let mut file = private().create(true).truncate(true).open(&draft.0)?;
    file.write_all(bytes)?;
    super::locks::sync(&file)?;
    drop(file);
    fs::rename(&draft.0, path)
}

pub(crate) fn copy_file_or_link(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_symlink() {
        return fs::copy(from, to).map(drop);
    }
    link(&fs::read_link(from)?, to, false)
}

/// Makes a link at `at`. On Windows, where that takes a privilege, a folder gets a junction, which takes none.
pub(crate) fn link(target: &Path, at: &Path, _is_folder: bool) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, at);
    #[cfg(windows)]
    return match _is_folder {
        true => junction::create(std::path::absolute(at.with_file_name("").join(target))?, at),
        false => std::os::windows::fs::symlink_file(target, at),
    };
}

/// For a removal: it is no fault if there was nothing to remove.
pub(crate) fn or_absent(removed: io::Result<()>) -> io::Result<()> {
    removed.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// The path without its `.` and `..`. No link is looked at.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    path.components().for_each(|part| if part == Component::ParentDir { _ = tidied.pop() } else { tidied.push(part) });
    tidied
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

/// The path with its links resolved. On Windows it is given in the form that batch files accept:
/// without the `\\?\` prefix, and on its mapped drive if it was named by one.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    if !cfg!(windows) {
        return fs::canonicalize(path);
    }
    let named = std::path::absolute(path)?;
    let real = match fs::canonicalize(&named) {
        Ok(real) => without_prefix(real),
        // Some RAM disks and virtual drives cannot give a file's final name.
        Err(_) if named.exists() => return Ok(named),
        Err(error) => return Err(error),
    };
    if is_on_share(&real)
        && let Some(drive) = named.ancestors().last()
        && let Ok(share) = fs::canonicalize(drive)
        && let Some(mapped) = on_drive(&real, &without_prefix(share), &without_prefix(drive.into()))
    {
        return Ok(mapped);
    }
    Ok(real)
}

/// `\\?\C:\a` as `C:\a`, and `\\?\UNC\server\a` as `\\server\a`. A volume with no letter has no other name.
fn without_prefix(path: PathBuf) -> PathBuf {
    let Some(rest) = path.to_str().and_then(|text| text.strip_prefix(r"\\?\")) else { return path };
    match rest.strip_prefix(r"UNC\") {
        Some(share) => format!(r"\\{share}").into(),
        None if rest.get(1..2) == Some(":") => rest.into(),
        None => path,
    }
}

/// The path by way of a drive that is mapped to `share`, if it lies there.
fn on_drive(path: &Path, share: &Path, drive: &Path) -> Option<PathBuf> {
    Some(drive.join(path.strip_prefix(share).ok()?))
}

/// Whether this is a Windows network path, such as `\\server\share\folder`.
pub(crate) fn is_on_share(path: &Path) -> bool {
    matches!(path.components().next(), Some(Component::Prefix(start)) if matches!(start.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..)))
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

#[cfg(all(test, windows))]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_is_dropped_only_where_the_path_has_another_name() {
        let plain = |path: &str| without_prefix(path.into()).into_os_string();
        assert_eq!(plain(r"\\?\C:\项目"), r"C:\项目");
        assert_eq!(plain(r"\\?\UNC\nas\home\a"), r"\\nas\home\a");
        assert_eq!(plain(r"\\?\Volume{1}\a"), r"\\?\Volume{1}\a");
    }

    #[test]
    fn a_folder_on_a_mapped_drive_keeps_its_letter() {
        let mapped = |path: &str, share: &str| on_drive(path.as_ref(), share.as_ref(), r"Z:\".as_ref());
        assert_eq!(mapped(r"\\nas\home\proj", r"\\nas\home\"), Some(r"Z:\proj".into()));
        assert_eq!(mapped(r"\\nas\home\me\proj", r"\\nas\home\me"), Some(r"Z:\proj".into()));
        assert_eq!(mapped(r"\\nas\home\me", r"\\nas\home\me"), Some(r"Z:\".into()));
        assert_eq!(mapped(r"\\nas\home\men", r"\\nas\home\me"), None);
    }
}
