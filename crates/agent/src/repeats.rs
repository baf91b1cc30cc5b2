//! Noticing a model that makes one failing call again and again.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use lathe_protocol::ToolCall;

const TOLD_AT: u32 = 3;
const STOPPED_AT: u32 = 5;

#[derive(Default)]
pub struct Repeats {
    hasher: RandomState,
    failures: HashMap<u64, Count>,
}

#[derive(Default)]
struct Count {
    times: u32,
    last_step: u64,
}

#[derive(Debug, PartialEq)]
pub enum Stuck {
    Tell(u32),
    Stop(u32),
}

impl Repeats {
    /// Something may have changed, so a call that failed before may now work.
    pub fn forget(&mut self) {
        self.failures.clear();
    }

    /// A call counts once in a step, so the model always has replies in which to heed the warning.
    pub fn failed(&mut self, call: &ToolCall, step: u64) -> Option<Stuck> {
        let arguments = call.parse_arguments().map(|mut arguments| {
            arguments.sort_keys();
            serde_json::Value::from(arguments).to_string()
        });
        let key = self.hasher.hash_one((&call.name, arguments.as_ref().unwrap_or(&call.arguments)));
        let count = self.failures.entry(key).or_default();
        count.times += u32::from(std::mem::replace(&mut count.last_step, step) != step);
        match count.times {
            ..TOLD_AT => None,
            times @ TOLD_AT..STOPPED_AT => Some(Stuck::Tell(times)),
            times => Some(Stuck::Stop(times)),
        }
    }
}
