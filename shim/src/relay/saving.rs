//! Saving for a sandbox. The server looks at each file itself, and only where the session may work.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::env;
use std::path::{Component, Path, PathBuf};

use groundstop_evidence::{Places, RecordId, Saves, Session, Store};

use super::Reply;
use crate::saves::Errand;

const TEMP_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

pub(super) struct Saving<'a> {
    places: &'a Places,
    agent: &'a str,
    session: &'a str,
    open: HashMap<RecordId, (Saves, Reach)>,
}

struct Reach {
    folders: Vec<PathBuf>,
    state_dir: PathBuf,
    /// The last folder that was found to have no link in its path.
    checked: PathBuf,
}

impl<'a> Saving<'a> {
    pub fn new(places: &'a Places, agent: &'a str, session: &'a str) -> Self {
        Self { places, agent, session, open: HashMap::new() }
    }

    pub fn start(&self, record: RecordId) {
        if !self.open.contains_key(&record) {
            Store::new(self.places).start(record).ok();
        }
    }

    pub fn save(&mut self, record: RecordId, errand: &Errand) -> Reply {
        let (saves, reach) = match self.open.entry(record) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(free) => {
                let reach = Reach::of(self.places, self.agent, self.session)?;
                let saves = Store::new(self.places).open(record, errand.started).map_err(|error| error.to_string())?;
                free.insert((saves, reach))
            }
        };
        reach.checked.clear();
        for need in &errand.needs {
            match need.paths().into_iter().find(|path| !reach.includes(path)) {
                None => saves.prepare(need).map_err(|error| error.to_string())?,
                Some(_) if need.paths().iter().any(|path| saves.has_noted(path)) => {}
                Some(path) => return Err(format!("{} is outside this session's workspace", path.display())),
            }
        }
        Ok(())
    }

    /// The command has ended, so a failure can stop nothing. `undo` then asks before it overwrites.
    pub fn finish(&mut self, record: RecordId) {
        match self.open.remove(&record) {
            Some((mut saves, _)) => saves.finish().ok(),
            None => Store::new(self.places).finish(record).ok(),
        };
    }
}

impl Reach {
    fn of(places: &Places, agent: &str, session: &str) -> Result<Self, String> {
        let session = Session::find(places, agent, session).map_err(|error| error.to_string())?;
        let workspace = session.ok_or("the session is not known")?.workspace;
        let temp = TEMP_FOLDERS.map(PathBuf::from).into_iter().chain([env::temp_dir()]);
        let folders = workspace.added.into_iter().chain([workspace.root]).chain(temp);
        let folders = folders.filter_map(|folder| folder.canonicalize().ok()).collect();
        let state_dir = places.state_dir.canonicalize().map_err(|error| error.to_string())?;
        Ok(Self { folders, state_dir, checked: PathBuf::new() })
    }

    fn includes(&mut self, path: &Path) -> bool {
        let is_inside =
            self.folders.iter().any(|folder| path.starts_with(folder)) && !path.starts_with(&self.state_dir);
        let Some(parent) =
            path.parent().filter(|_| is_inside && path.components().all(|it| it != Component::ParentDir))
        else {
            return false;
        };
        let is_direct = parent == self.checked || !parent.ancestors().any(Path::is_symlink);
        if is_direct {
            parent.clone_into(&mut self.checked);
        }
        is_direct
    }
}
