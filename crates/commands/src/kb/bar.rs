//! The progress bar. It appears only once the work has taken long enough to be noticed, and only on a terminal.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use lathe_index::{Task, Watcher};

const NOTICEABLE: Duration = Duration::from_millis(100);

pub struct Bar {
    began: Option<Instant>,
    shown: Mutex<Option<(Task, ProgressBar)>>,
}

impl Bar {
    pub fn new(may_draw: bool) -> Self {
        Self { began: may_draw.then(Instant::now), shown: Mutex::default() }
    }

    /// Until there is more progress.
    pub fn clear(&self) {
        *self.shown.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

impl Watcher for Bar {
    fn progress(&self, task: Task, done: usize, all: usize) {
        if self.began.is_none_or(|began| began.elapsed() < NOTICEABLE) {
            return;
        }
        let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        shown.take_if(|(earlier, _)| *earlier != task);
        let (_, bar) = shown.get_or_insert_with(|| {
            let template = match task {
                Task::Indexing => "Indexing {bar:30} {pos}/{len} files",
                Task::Fetching => "Fetching the embedding model {bar:30} {pos}/{len} MiB",
                Task::Embedding => "Embedding {bar:30} {pos}/{len}; search works without it",
                Task::Summarizing => "Summarizing {bar:30} {pos}/{len} files",
            };
            (
                task,
                ProgressBar::no_length()
                    .with_style(ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar())),
            )
        });
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    }
}
