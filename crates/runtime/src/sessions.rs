//! Choosing a session in the store, reading its conversation, and handing its journal to the loop.

use std::ops::ControlFlow;
use std::path::Path;

use lathe_agent::Conversation;
use lathe_protocol::{Failure, Record};
use lathe_store::{Journal, Session, Store, StoreError};

#[derive(Clone, Debug, Default)]
pub enum Resume {
    #[default]
    No,
    /// The workspace's latest session.
    Latest,
    Id(String),
    /// Finishes a run with no new prompt: that of this session, or else the workspace's latest that was cut short.
    Unfinished(Option<String>),
}

/// Says whether to go on in a copy of a session that another process has open.
pub type AgreesToFork = fn(&str) -> bool;

/// The one with this id or start of an id. With none, or with `latest`, the workspace's latest.
pub fn find_session(store: &Store, workspace: &Path, id: Option<&str>) -> Result<Session, Failure> {
    if let Some(id) = id.filter(|id| !id.eq_ignore_ascii_case("latest")) {
        return store.find(id).map_err(Failure::error);
    }
    let missing =
        || format!("there is no session in {}; `lathe history --all` lists other folders'", workspace.display());
    store.sessions(Some(workspace), 1).map_err(Failure::error)?.pop().ok_or_else(|| Failure::error(missing()))
}

pub(crate) fn choose(store: &Store, workspace: &Path, resume: &Resume) -> Result<Option<Session>, Failure> {
    const LOOKED_THROUGH: u32 = 50;
    Ok(Some(match resume {
        Resume::No => return Ok(None),
        Resume::Latest => find_session(store, workspace, None)?,
        Resume::Id(id) | Resume::Unfinished(Some(id)) => find_session(store, workspace, Some(id))?,
        Resume::Unfinished(None) => {
            let sessions = store.sessions(Some(workspace), LOOKED_THROUGH).map_err(Failure::error)?;
            let has_fork = |session: &Session| {
                sessions.iter().filter_map(|other| other.parent.as_ref()).any(|(id, _)| *id == session.id)
            };
            // An older run that was stopped on purpose, or forked, has been given up. One that crashed has not.
            let mut wanted = sessions.iter().enumerate().filter(|(nth, session)| match &*session.status {
                "ok" | "tool-refused" | "forked" => false,
                status => *nth == 0 || (status == "killed" && !has_fork(session)),
            });
            wanted.next().map_or_else(|| find_session(store, workspace, None), |(_, session)| Ok(session.clone()))?
        }
    }))
}

pub(crate) fn open(
    state_folder: &Path,
    store: Store,
    session: &mut Session,
    agrees_to_fork: Option<AgreesToFork>,
) -> Result<Journal, Failure> {
    match store.resume(session) {
        Err(StoreError::InUse(id)) if agrees_to_fork.is_some_and(|agrees| agrees(&id)) => {
            let mut store = Store::open(state_folder).map_err(Failure::error)?;
            *session = store.fork(session, None).map_err(Failure::error)?;
            store.resume(session)
        }
        journal => journal,
    }
    .map_err(Failure::error)
}

pub struct Loaded {
    pub conversation: Conversation,
    /// How many of the records came as a saved state.
    pub saved: u64,
    pub damaged: u64,
}

/// Reads the saved state, and only the records after it.
pub fn load_conversation(store: &Store, session: &Session) -> Result<Loaded, Failure> {
    let state = store.state(session, |bytes| serde_json::from_slice(bytes).ok()).map_err(Failure::error)?;
    let ((mut conversation, saved), mut damaged): ((Conversation, _), _) = (state.unwrap_or_default(), 0);
    let replayed = store.records(session, saved, |stored| {
        let record = stored.record();
        damaged += u64::from(record.is_none());
        conversation.replay(stored.number, record);
        ControlFlow::Continue(())
    });
    replayed.map(|()| Loaded { conversation, saved, damaged }).map_err(Failure::error)
}

pub(crate) struct Stored(pub Journal);

impl lathe_agent::Journal for Stored {
    fn append(&mut self, records: &[Record]) -> Result<(), Failure> {
        self.0.append(records).map_err(Failure::error)
    }

    fn append_durably(&mut self, records: &[Record]) -> Result<(), Failure> {
        self.0.append_durably(records).map_err(Failure::error)
    }

    fn save_state(&mut self, conversation: &Conversation) {
        let _ = serde_json::to_vec(conversation).map(|state| self.0.save_state(&state));
    }
}
