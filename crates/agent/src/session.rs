//! A conversation that changes only through its journal.

use lathe_protocol::{Failure, Record};

use crate::Conversation;

pub trait Journal: Send {
    /// Stores all of the records or none. They survive the death of the process.
    fn append(&mut self, records: &[Record]) -> Result<(), Failure>;

    /// Like `append`, and these and all earlier records also survive a power cut.
    fn append_durably(&mut self, records: &[Record]) -> Result<(), Failure>;
}

pub struct Session {
    pub(crate) id: String,
    pub(crate) conversation: Conversation,
    journal: Box<dyn Journal>,
}

impl Session {
    /// `conversation` has been given the records that `journal` holds.
    pub fn new(id: String, conversation: Conversation, journal: Box<dyn Journal>) -> Self {
        Self { id, conversation, journal }
    }

    pub(crate) fn record(&mut self, records: Vec<Record>) -> Result<(), Failure> {
        if !records.is_empty() {
            self.journal.append(&records)?;
        }
        records.into_iter().for_each(|record| self.conversation.apply(record));
        Ok(())
    }

    pub(crate) fn record_durably(&mut self, records: Vec<Record>) -> Result<(), Failure> {
        self.journal.append_durably(&records)?;
        records.into_iter().for_each(|record| self.conversation.apply(record));
        Ok(())
    }
}
