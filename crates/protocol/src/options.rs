//! Choices that are spelled the same in flags, settings and events.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Reads and prints an enum by name. A variant's first name is the one printed.
#[macro_export]
macro_rules! named {
    ($type:ident, $what:literal, { $($variant:ident => $name:literal $(| $alias:literal)*),+ $(,)? }) => {
        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text.trim().to_lowercase().replace('_', "-").as_str() {
                    $($name $(| $alias)* => Ok(Self::$variant),)+
                    _ => Err(format!("`{text}` is not {}; use one of: {}", $what, [$($name),+].join(", "))),
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str(match self { $(Self::$variant => $name),+ })
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(input)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ApprovalMode {
    Plan,
    ReadOnly,
    #[default]
    Interactive,
    Bypass,
    AutoEdit,
    Autopilot,
    FullAuto,
}

impl ApprovalMode {
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Plan | Self::ReadOnly)
    }
}

named!(ApprovalMode, "an approval mode", {
    Plan => "plan",
    ReadOnly => "read-only",
    Interactive => "interactive" | "suggest",
    Bypass => "bypass",
    AutoEdit => "auto-edit",
    Autopilot => "autopilot" | "yolo",
    FullAuto => "full-auto",
});

/// How much a model reasons. The levels are in rising order, up to `Max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reasoning {
    None,
    Minimal,
    Low,
    Medium,
    High,
    #[serde(rename = "xhigh")]
    ExtraHigh,
    Max,
    /// Reasoning, at a middle level.
    On,
    /// Whatever the model does when it is not told.
    #[default]
    Default,
}

named!(Reasoning, "a reasoning level", {
    None => "none" | "off",
    Minimal => "minimal",
    Low => "low",
    Medium => "medium",
    High => "high",
    ExtraHigh => "xhigh",
    Max => "max",
    On => "on",
    Default => "default",
});

/// What the user asked of the sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxChoice {
    /// The approval mode decides.
    #[default]
    Auto,
    /// Files limited and the network cut.
    On,
    /// Files limited and the network on.
    Network,
    /// No writing and no network.
    ReadOnly,
    /// Like `On`, and reading is limited to the workspace, the system and toolchains.
    Hardened,
    Off,
}

named!(SandboxChoice, "a sandbox setting", {
    Auto => "auto",
    On => "on" | "workspace-write",
    Network => "network",
    Off => "off" | "full-access",
    ReadOnly => "read-only",
    Hardened => "hardened",
});

/// A way of running that suits one benchmark's containers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BenchmarkProfile {
    TerminalBench,
}

named!(BenchmarkProfile, "a benchmark profile", { TerminalBench => "terminal-bench" });

/// How commands that run unasked are confined: `on` limits files and cuts the network, `network` limits files only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxState {
    On,
    Network,
    Off,
}
