//! Replacing a file's content whole or not at all, by writing beside it and renaming.

use std::{
    fs::{self, File, Metadata},
    io::{Error, ErrorKind, Result, Write},
    path::{Path, PathBuf},
};

use tempfile::{Builder, NamedTempFile};

/// Makes `bytes` the content of the file that `path` leads to. Links stay links, and a file that is there keeps
/// its permissions.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let old = replaceable(path)?;
    let target = follow_links(path)?;
    let mut new = match old {
        // Only its owner can open this one, until it has the old file's permissions.
        Some(_) => NamedTempFile::new_in(folder(&target))?,
        // This one has the permissions of any other new file.
        None => Builder::new().make_in(folder(&target), |path| File::create_new(path))?,
    };
    new.write_all(bytes)?;
    if let Some(old) = &old {
        copy_access(old, new.as_file())?;
    }
    new.as_file().sync_all()?;
    new.persist(target)?;
    Ok(())
}

/// The file at `path`, if there is one. A rename would also replace a pipe, a device or a read-only file, so those
/// are refused here.
fn replaceable(path: &Path) -> Result<Option<Metadata>> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found?,
    };
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    if !metadata.is_file() {
        return Err(Error::new(ErrorKind::InvalidInput, "is not a regular file"));
    }
    File::options().write(true).open(path)?;
    Ok(Some(metadata))
}

/// The end of a chain of links with no loop. Unlike `fs::canonicalize`, this does not need the end to exist.
fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    while path.is_symlink() {
        path = folder(&path).join(path.read_link()?);
    }
    Ok(path)
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Gives `new` the old file's mode, and its owner and group as far as this user may.
#[cfg(unix)]
fn copy_access(old: &Metadata, new: &File) -> Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

    const GROUP: u32 = 0o070;
    const OTHERS: u32 = 0o007;

    // Only root can give a file away, and only a member can give it to a group.
    let _ = fchown(new, Some(old.uid()), None);
    let _ = fchown(new, None, Some(old.gid()));
    let mut mode = old.mode();
    if new.metadata()?.gid() != old.gid() {
        // Another group gets no more than everyone had.
        mode = (mode & !GROUP) | (mode & OTHERS) << 3;
    }
    new.set_permissions(fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
fn copy_access(old: &Metadata, new: &File) -> Result<()> {
    new.set_permissions(old.permissions())
}
