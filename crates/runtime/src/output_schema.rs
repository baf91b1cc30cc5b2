//! `--output-schema`: an answer that is JSON of a given form. It is checked here, so it works on every provider.

use std::path::Path;

use jsonschema::Validator;
use lathe_agent::AnswerCheck;
use lathe_protocol::Failure;
use serde_json::Value;

const MAX_SCHEMA_BYTES: u64 = 1 << 20;
const PROBLEMS_SHOWN: usize = 10;
const PROBLEM_CHARACTERS: usize = 300;

pub struct OutputSchema {
    schema: Value,
    validator: Validator,
}

impl OutputSchema {
    pub fn load(file: &Path) -> Result<Self, Failure> {
        let invalid = |problem: String| Failure::usage(format!("--output-schema {}: {problem}", file.display()));
        let text = lathe_config::read_text(file, MAX_SCHEMA_BYTES)
            .map_err(|error| invalid(format!("cannot read it: {error}")))?;
        let schema = serde_json::from_str(&text).map_err(|error| invalid(format!("it is not JSON: {error}")))?;
        let validator =
            jsonschema::validator_for(&schema).map_err(|error| invalid(format!("it is not a JSON Schema: {error}")))?;
        Ok(Self { schema, validator })
    }
}

impl AnswerCheck for OutputSchema {
    fn instruction(&self) -> String {
        format!(
            "A program reads your final answer to this request. It must be one JSON value that fits this JSON Schema, \
             with nothing around it:\n{}",
            self.schema
        )
    }

    fn check(&self, answer: &str) -> Result<Value, String> {
        let fenced = || {
            let (_, inside) = answer.split_once("```")?.1.split_once('\n')?;
            serde_json::from_str(inside.rsplit_once("```")?.0).ok()
        };
        let value = serde_json::from_str(answer).or_else(|error| fenced().ok_or(format!("it is not JSON: {error}")))?;
        let describe = |error: jsonschema::ValidationError<'_>| -> String {
            format!("at ${}: {error}", error.instance_path()).chars().take(PROBLEM_CHARACTERS).collect()
        };
        let problems: Vec<_> = self.validator.iter_errors(&value).take(PROBLEMS_SHOWN).map(describe).collect();
        if problems.is_empty() { Ok(value) } else { Err(problems.join("\n")) }
    }
}
