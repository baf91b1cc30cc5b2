use serde_json::json;

use super::{Call, Outcome, all};
use crate::Report;
use crate::config::MODES;
use crate::report::columns;

const MENTIONS: &str = "In a message
  @PATH     attaches a file or an image
  !COMMAND  runs it yourself; the model gets its output with your next message
";
const FLAGS: &str = "Flags, when you start lathe (`lathe --help` has them all)
  -i PROMPT  -c  --resume  -m MODEL  -y  --approval-mode MODE  --sandbox
  --add-dir FOLDER  --max-cost USD
";

pub fn run(_: &mut Call<'_>) -> Outcome {
    let (own, others): (Vec<_>, Vec<_>) = all().into_iter().partition(|slash| slash.run.is_some());
    let commands =
        columns(own.iter().map(|slash| [format!("  /{} {}", slash.name, slash.arguments), slash.about.clone()]));
    let more: String = others.iter().map(|slash| format!(" /{}", slash.name)).collect();
    let modes = columns(MODES.iter().map(|(mode, meaning)| [format!("  {mode}"), meaning.to_string()]));
    let text = format!(
        "Commands\n{commands}\nAs on the command line\n {more}\n\n{MENTIONS}\nApproval modes\n{modes}\n{FLAGS}"
    );
    let listed = own.iter().chain(&others);
    let listed = listed.map(|slash| json!({"name": slash.name, "arguments": slash.arguments, "about": slash.about}));
    Ok(Report::new(text, json!({"commands": Vec::from_iter(listed)})).into())
}
