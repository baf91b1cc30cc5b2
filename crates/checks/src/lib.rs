//! How a project's tests and diagnostics are run, and what their output says. Nothing is started here: each check is
//! a command line, which passes the gate as any other does.

mod checkers;
mod diagnostics;
mod language_server;
mod results;
mod runners;
mod target;

pub use checkers::{Checker, checkers_for, has_checker};
pub use diagnostics::{Diagnostic, DiagnosticsReader, Severity};
pub use language_server::LanguageServer;
pub use results::{FailedTest, Framework, Results, ResultsReader};
pub use runners::{Runner, Wanted, has_runner, runners_for};
pub use target::{Plan, Target};
