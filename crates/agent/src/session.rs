//! A conversation that changes only through its journal.

use lathe_protocol::{Failure, Record};

use crate::Conversation;

/// How many records a resume may have to read: after a turn, and after a crash in the middle of one.
const UNSAVED_AFTER_A_TURN: u64 = 200;
const UNSAVED_IN_A_TURN: u64 = 2000;

pub trait Journal: Send {
    /// Stores all of the records or none. They survive the death of the process.
    fn append(&mut self, records: &[Record]) -> Result<(), Failure>;

    /// Like `append`, and these and all earlier records also survive a power cut.
    fn append_durably(&mut self, records: &[Record]) -> Result<(), Failure>;

    /// Keeps what the records so far add up to. It is only a shortcut, so it may fail in silence.
    fn save_state(&mut self, conversation: &Conversation);
}

pub struct Session {
    pub(crate) id: String,
    pub(crate) conversation: Conversation,
    journal: Box<dyn Journal>,
    /// How many of the records the saved state covers.
    saved: u64,
}

impl Session {
    /// `conversation` has been given the records that `journal` holds, the first `saved` of them as a state.
    pub fn new(id: String, conversation: Conversation, saved: u64, journal: Box<dyn Journal>) -> Self {
        Self { id, conversation, journal, saved }
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub(crate) fn record(&mut self, records: Vec<Record>) -> Result<(), Failure> {
        if !records.is_empty() {
            self.journal.append(&records)?;
        }
        // What has just been cut is the bulk of what a resume would read.
        let is_cut = records.iter().any(|record| matches!(record, Record::Masked(_) | Record::Compacted(_)));
        self.apply(records, if is_cut { 1 } else { UNSAVED_IN_A_TURN });
        Ok(())
    }

    pub(crate) fn record_durably(&mut self, records: Vec<Record>) -> Result<(), Failure> {
        self.journal.append_durably(&records)?;
        self.apply(records, UNSAVED_AFTER_A_TURN);
        Ok(())
    }

    fn apply(&mut self, records: Vec<Record>, most_unsaved: u64) {
        records.into_iter().for_each(|record| self.conversation.apply(record));
        if self.conversation.next - self.saved >= most_unsaved {
            self.journal.save_state(&self.conversation);
            self.saved = self.conversation.next;
        }
    }
}
