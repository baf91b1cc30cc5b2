//! What a run of tests says, read line by line.

mod cargo;
mod dotnet;
mod go;
mod jest;
mod pytest;

use std::collections::VecDeque;

const MOST_KEPT: usize = 500;
/// Of what a failed test says, this many lines at its start, and as many at its end.
const DETAIL_LINES: usize = 12;
const LONGEST_LINE: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framework {
    Cargo,
    Dotnet,
    Go,
    Jest,
    Pytest,
    Vitest,
}

#[derive(Default)]
pub struct Results {
    pub passed: usize,
    /// With what could not be built or loaded.
    pub failed: usize,
    pub skipped: usize,
    /// Something ended the run, or part of it, before its time.
    pub is_cut_short: bool,
    /// The first of them.
    pub failures: Vec<FailedTest>,
    /// How many were listed, and the first of them.
    pub listed: (usize, Vec<String>),
}

#[derive(Default)]
pub struct FailedTest {
    pub name: String,
    start: Vec<String>,
    left_out: usize,
    end: VecDeque<String>,
}

impl FailedTest {
    fn named(name: &str) -> Self {
        Self { name: name[..name.floor_char_boundary(LONGEST_LINE)].into(), ..Self::default() }
    }

    fn say(&mut self, line: &str) {
        let line = line[..line.floor_char_boundary(LONGEST_LINE)].trim_end().to_owned();
        match line.is_empty() {
            true => {}
            false if self.start.len() < DETAIL_LINES => self.start.push(line),
            false => self.end.push_back(line),
        }
        if self.end.len() > DETAIL_LINES {
            self.left_out += self.end.pop_front().map_or(0, |_| 1);
        }
    }

    pub fn details(&self) -> impl Iterator<Item = String> {
        let gap = (self.left_out > 0).then(|| format!("[{} lines]", self.left_out));
        self.start.iter().cloned().chain(gap).chain(self.end.iter().cloned())
    }
}

impl Results {
    /// Its place, if it is kept. It is not counted here.
    fn keep(&mut self, failure: FailedTest) -> Option<usize> {
        let at = Some(self.failures.len()).filter(|at| *at < MOST_KEPT)?;
        self.failures.push(failure);
        Some(at)
    }

    fn say(&mut self, failure: Option<usize>, line: &str) {
        failure.into_iter().for_each(|at| self.failures[at].say(line));
    }

    /// Adds a summary such as "3 passed, 1 failed".
    fn count(&mut self, summary: &str) {
        let words = Vec::from_iter(summary.split([' ', ',', ';']).filter(|word| !word.is_empty()));
        for (count, kind) in words.windows(2).filter_map(|pair| Some((pair[0].parse::<u32>().ok()? as usize, pair[1])))
        {
            match kind {
                "passed" | "xpassed" => self.passed += count,
                "failed" | "error" | "errors" => self.failed += count,
                "ignored" | "skipped" | "xfailed" => self.skipped += count,
                _ => {}
            }
        }
    }
}

trait Reader: Send {
    fn read(&mut self, line: &str, results: &mut Results);

    /// The test that a line of a listing names.
    fn listed<'a>(&mut self, line: &'a str) -> Option<&'a str>;
}

pub struct ResultsReader {
    reader: Box<dyn Reader>,
    only_lists: bool,
    pub results: Results,
}

impl ResultsReader {
    pub fn new(framework: Framework, only_lists: bool) -> Self {
        let reader: Box<dyn Reader> = match framework {
            Framework::Cargo => Box::<cargo::Cargo>::default(),
            Framework::Dotnet => Box::<dotnet::Dotnet>::default(),
            Framework::Go => Box::<go::Go>::default(),
            Framework::Jest | Framework::Vitest => Box::<jest::Jest>::default(),
            Framework::Pytest => Box::<pytest::Pytest>::default(),
        };
        Self { reader, only_lists, results: Results::default() }
    }

    pub fn read(&mut self, line: &str) {
        if !self.only_lists {
            self.reader.read(line, &mut self.results);
        } else if let Some(name) = self.reader.listed(line) {
            let (count, names) = &mut self.results.listed;
            *count += 1;
            names.extend((names.len() < MOST_KEPT).then(|| FailedTest::named(name).name));
        }
    }
}
