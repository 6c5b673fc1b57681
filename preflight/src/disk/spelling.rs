//! Paths as bytes. `Path` parses its names again for each comparison, which is most of the time of a large job.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The one spelling that all equal paths share, so that their bytes can be compared.
pub fn plain(path: &Path) -> Cow<'_, OsStr> {
    let bytes = path.as_os_str().as_bytes();
    let names = bytes.strip_prefix(b"/").unwrap_or(bytes);
    if names.is_empty() || names.split(|&byte| byte == b'/').all(|name| !matches!(name, [] | [b'.'])) {
        Cow::Borrowed(path.as_os_str())
    } else {
        Cow::Owned(path.components().collect::<PathBuf>().into())
    }
}

/// `Path::ancestors`, for a plain and absolute path.
pub fn ancestors(path: &OsStr) -> impl Iterator<Item = &OsStr> {
    std::iter::successors(Some(path), |path| {
        let bytes = path.as_bytes();
        let slash = bytes.iter().rposition(|&byte| byte == b'/').filter(|_| bytes != b"/")?;
        Some(OsStr::from_bytes(&bytes[..slash.max(1)]))
    })
}

/// `Path::strip_prefix`, for plain and absolute paths.
pub fn rest<'p>(path: &'p OsStr, folder: &OsStr) -> Option<&'p Path> {
    let rest = match path.as_bytes().strip_prefix(folder.as_bytes())? {
        [b'/', rest @ ..] => rest,
        rest if rest.is_empty() || folder == "/" => rest,
        _ => return None,
    };
    Some(Path::new(OsStr::from_bytes(rest)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_agree_with_path() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut path = || -> String {
            (0..random.usize(1..5)).map(|_| ["/a", "/ab", "/", "/.", "/..", "/.a"][random.usize(..6)]).collect()
        };
        for (whole, base) in (0..20_000).map(|_| (path(), path())) {
            let (whole, base) = (Path::new(&whole), Path::new(&base));
            assert_eq!(rest(&plain(whole), &plain(base)), whole.strip_prefix(base).ok(), "{whole:?} in {base:?}");
            assert_eq!(plain(whole) == plain(base), whole == base, "{whole:?} and {base:?}");
            assert!(ancestors(&plain(whole)).map(Path::new).eq(whole.ancestors()), "{whole:?}");
        }
    }
}
