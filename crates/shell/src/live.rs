//! A command's output for somebody who is watching. However fast it comes, they get a bounded amount at a time.

use std::time::Duration;

use memchr::{memchr, memrchr};

use crate::digest::clean_line;

pub const INTERVAL: Duration = Duration::from_millis(80);
const MOST_BYTES: usize = 128 * 1024;

/// Gets the lines that have ended since the last time, and the one that has not.
pub type Watcher<'a> = &'a (dyn Fn(String, String) + Sync);

#[derive(Default)]
pub struct Live {
    unsent: Vec<u8>,
    has_news: bool,
    has_skipped: bool,
}

impl Live {
    pub fn push(&mut self, bytes: &[u8]) {
        self.has_news = true;
        self.unsent.extend_from_slice(bytes);
        if self.unsent.len() > 2 * MOST_BYTES {
            let excess = self.unsent.len() - MOST_BYTES;
            self.unsent.drain(..memchr(b'\n', &self.unsent[excess..]).map_or(excess, |at| excess + at + 1));
            self.has_skipped = true;
        }
    }

    pub fn send(&mut self, watcher: Watcher<'_>, is_last: bool) {
        if is_last && self.unsent.last().is_some_and(|byte| *byte != b'\n') {
            self.push(b"\n");
        }
        if !std::mem::take(&mut self.has_news) {
            return;
        }
        let open = self.unsent.split_off(memrchr(b'\n', &self.unsent).map_or(0, |at| at + 1));
        let mut lines = String::from(if std::mem::take(&mut self.has_skipped) { "[…]\n" } else { "" });
        for line in self.unsent.split_inclusive(|byte| *byte == b'\n') {
            lines.extend([&clean_line(&line[..line.len() - 1]), "\n"]);
        }
        watcher(lines, clean_line(&open).into_owned());
        self.unsent = open;
    }
}
