//! Folders compared byte for byte.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq, Eq)]
pub enum Node {
    File { mode: u32, content: Vec<u8> },
    Link(PathBuf),
    Folder { mode: u32 },
}

#[derive(PartialEq, Eq)]
pub struct Tree(pub BTreeMap<PathBuf, Node>);

impl Tree {
    /// All that is under `root`, except repositories' own files.
    pub fn of(root: impl AsRef<Path>) -> Self {
        let (mut nodes, mut folders) = (BTreeMap::new(), vec![root.as_ref().to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|it| it.file_name() != ".git") {
                let (path, file) = (entry.path(), entry.metadata().unwrap());
                let mode = file.permissions().mode() & 0o7777;
                let node = if file.is_symlink() {
                    Node::Link(fs::read_link(&path).unwrap())
                } else if file.is_dir() {
                    folders.push(path.clone());
                    Node::Folder { mode }
                } else {
                    Node::File { mode, content: fs::read(&path).unwrap() }
                };
                nodes.insert(path, node);
            }
        }
        Self(nodes)
    }

    /// What `self` has that `other` lacks or has otherwise.
    pub fn lost_in(&self, other: &Self) -> Vec<&PathBuf> {
        self.0.iter().filter(|(path, node)| other.0.get(*path) != Some(node)).map(|(path, _)| path).collect()
    }

    #[track_caller]
    pub fn assert_is(&self, root: impl AsRef<Path>, context: &str) {
        let now = Self::of(root);
        assert!(*self == now, "lost: {:?}\nnew: {:?}\n{context}", self.lost_in(&now), now.lost_in(self));
    }
}
