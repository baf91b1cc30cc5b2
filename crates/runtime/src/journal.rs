//! Choosing a session in the store, and handing its journal to the loop.

use std::path::Path;

use lathe_protocol::{Failure, Record};
use lathe_store::{Journal, Store};

#[derive(Clone, Debug, Default)]
pub enum Resume {
    #[default]
    No,
    /// The workspace's latest session.
    Latest,
    Id(String),
}

pub fn open(state_folder: &Path, workspace: &Path, resume: &Resume) -> Result<Journal, Failure> {
    let store = Store::open(state_folder).map_err(Failure::error)?;
    let id = match resume {
        Resume::No => return Ok(store.start(workspace)),
        Resume::Id(id) => id.clone(),
        Resume::Latest => store.latest(workspace).map_err(Failure::error)?.ok_or_else(|| {
            Failure::error(format!(
                "there is no session in {} to continue; leave out -c to start one",
                workspace.display()
            ))
        })?,
    };
    store.resume(&id).map_err(Failure::error)
}

pub struct Stored(pub Journal);

impl lathe_agent::Journal for Stored {
    fn append(&mut self, records: &[Record]) -> Result<(), Failure> {
        self.0.append(records).map_err(Failure::error)
    }

    fn append_durably(&mut self, records: &[Record]) -> Result<(), Failure> {
        self.0.append_durably(records).map_err(Failure::error)
    }
}
