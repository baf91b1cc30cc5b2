//! The words that every part of lathe shares. Nothing here does I/O.
//!
//! A front end sends [`Operation`]s to the agent loop and reads [`Event`]s. The loop writes [`Record`]s to the
//! journal, and the conversation of [`Message`]s is a view of those.

mod approval;
mod event;
mod excerpt;
mod message;
mod options;
mod outcome;
mod placeholder;
mod plan;
mod record;
mod stream;
mod usage;

pub use approval::{Answer, ApprovalRequest, Permit, Question};
pub use event::{Event, Operation, Progress, Prompt};
pub use excerpt::{clip, pieces, record_number, record_path};
pub use message::{
    Block, Image, Message, Native, Part, ToolCall, ToolResult, ToolSpec, is_note, note_text, ran_text, subject,
    words_of,
};
pub use options::{ApprovalMode, BenchmarkProfile, Reasoning, SandboxChoice, SandboxState};
pub use outcome::{Exit, Failure, Refusal, RunResult, Status};
pub use placeholder::{PLACEHOLDER_DIGITS, placeholder, placeholders};
pub use plan::{PlanItem, PlanStatus};
pub use record::{
    Brief, CacheMiss, Checkpoint, Decided, Decider, FileVersion, Masking, ModelCall, Prefix, PrefixReason, Record,
};
pub use stream::{Input, Line, Numbering, OwnLine, SessionInfo, ToolResultLine};
pub use usage::{BYTES_PER_TOKEN, Usage, UsageReport, estimate_tokens};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
