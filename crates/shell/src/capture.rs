//! Takes in output of any size, at the speed of a pipe, in bounded memory.
//!
//! The start and the end are kept whole. What passes between them is only searched for failures.

use std::collections::HashMap;

use memchr::{memchr, memchr_iter, memrchr, memrchr_iter};

use crate::digest::{self, Segment};
use crate::log::Log;

const HEAD_BYTES: usize = 2 << 20;
const HEAD_LINES: u64 = 30_000;
const TAIL_BYTES: usize = 64 * 1024;
const TAIL_LINES: usize = 2000;
/// How much gathers before the oldest of it is searched and dropped.
const WINDOW_BYTES: usize = 8 * TAIL_BYTES;
const MAX_EXCERPTS: usize = 500;
const MAX_EXCERPT_BYTES: usize = 4096;
/// So that one error, repeated without end, leaves room for the others.
const EXCERPTS_OF_ONE_SHAPE: u8 = 3;

pub struct Capture {
    log: Log,
    head: Segment,
    excerpts: Vec<Segment>,
    shapes: HashMap<u64, u8>,
    /// What came after the head and has not been searched. Its first line is the one after the head's last.
    window: Segment,
    /// Once the head is full, everything goes to the log as it comes.
    overflowed: bool,
    dropped_any: bool,
}

impl Capture {
    pub fn new(log: Log) -> Self {
        let start = || Segment { first_line: 1, bytes: Vec::new() };
        let (excerpts, shapes) = Default::default();
        Self { log, head: start(), excerpts, shapes, window: start(), overflowed: false, dropped_any: false }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.overflowed {
            self.log.append(bytes);
            self.window.bytes.extend_from_slice(bytes);
            if self.window.bytes.len() > WINDOW_BYTES {
                self.drop_before(self.line_start(self.window.bytes.len() - TAIL_BYTES));
            }
            return;
        }
        self.head.bytes.extend_from_slice(bytes);
        self.window.first_line += count_lines(bytes);
        if self.head.bytes.len() > HEAD_BYTES || self.window.first_line > HEAD_LINES {
            self.overflowed = true;
            self.log.append(&self.head.bytes);
            let whole_lines = memrchr(b'\n', &self.head.bytes).map_or(self.head.bytes.len(), |at| at + 1);
            self.window.bytes = self.head.bytes.split_off(whole_lines);
        }
    }

    /// The digest, and the log. With `keep_log` the log is written even if the digest leaves nothing out.
    pub fn finish(mut self, keep_log: bool) -> (String, Log) {
        if let Some(end_of_earlier) = memrchr_iter(b'\n', &self.window.bytes).nth(TAIL_LINES) {
            self.drop_before(end_of_earlier + 1);
        }
        self.log.append_end(&self.window.bytes);
        let segments: Vec<_> = [&self.head].into_iter().chain(&self.excerpts).chain([&self.window]).collect();
        let mut digest = digest::digest(&segments);
        let shortened = digest.shortened || self.dropped_any;
        if !self.overflowed && (shortened || keep_log) {
            self.log.append(&self.head.bytes);
        }
        if shortened {
            digest.text.extend(["\n", &self.log.pointer()]);
        }
        (digest.text, self.log)
    }

    /// The start of the line that holds `at`, or `at` itself inside a very long line.
    fn line_start(&self, at: usize) -> usize {
        let from = at.saturating_sub(TAIL_BYTES);
        memrchr(b'\n', &self.window.bytes[from..at]).map_or(at, |newline| from + newline + 1)
    }

    fn drop_before(&mut self, mut end: usize) {
        let (mut searched, mut counted) = (0, 0);
        while self.excerpts.len() < MAX_EXCERPTS && searched < end {
            let bytes = &self.window.bytes;
            let Some(hit) = digest::find_failure_word(&bytes[searched..end]).map(|at| searched + at) else { break };
            let near = hit.saturating_sub(MAX_EXCERPT_BYTES / 2).max(counted);
            let start = memrchr(b'\n', &bytes[near..hit]).map_or(near, |newline| near + newline + 1);
            let far = (hit + MAX_EXCERPT_BYTES / 2).min(bytes.len());
            searched = memchr(b'\n', &bytes[hit..far]).map_or(far, |newline| hit + newline + 1);
            let Some(shape) = digest::failure_shape(&bytes[start..searched]) else { continue };
            let seen = self.shapes.entry(shape).or_default();
            if *seen < EXCERPTS_OF_ONE_SHAPE {
                *seen += 1;
                let before = memrchr_iter(b'\n', &bytes[near..start]).take(digest::LINES_BEFORE + 1).last();
                let after = memchr_iter(b'\n', &bytes[searched..far.max(searched)]).take(digest::LINES_AFTER).last();
                let from = before.map_or(start, |newline| near + newline + 1);
                let to = after.map_or(searched, |newline| searched + newline + 1);
                let first_line = self.window.first_line + count_lines(&bytes[counted..from]);
                self.excerpts.push(Segment { first_line, bytes: bytes[from..to].to_vec() });
                self.window.first_line = first_line + count_lines(&bytes[from..to]);
                (searched, counted, end) = (to, to, end.max(to));
            }
        }
        self.window.first_line += count_lines(&self.window.bytes[counted..end]);
        self.window.bytes.drain(..end);
        self.dropped_any = true;
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}
