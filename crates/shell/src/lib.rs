//! Running the model's commands: confined, without a terminal, and never outliving lathe.

mod background;
mod capture;
mod descendants;
mod digest;
mod live;
mod log;
mod run;
mod sandbox;
mod spawn;
mod watchdog;

pub use background::BackgroundCommands;
pub use descendants::{any_alive, is_outsider, stop_all};
pub use digest::{clean_line, plain_text};
pub use log::prune as prune_logs;
pub use run::{End, Job, LeftRunning, Ran, Shell, Tap};
pub use sandbox::{Credentials, GitPlaces, Grounds, Sandbox, Support};
pub use watchdog::dismiss as dismiss_watchdog;
