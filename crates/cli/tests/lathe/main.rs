//! The real binary, used as its users use it. One test program, so that it is linked once.

mod chatgpt;
mod checks;
mod commands;
mod context;
mod ecosystems;
mod fallback;
mod files;
mod guard;
mod headless;
mod history;
mod instructions;
mod jobs;
mod keys;
mod knowledge;
mod limits;
mod local;
mod meaning;
mod money;
mod other_providers;
mod permissions;
mod policy;
mod providers;
mod resume;
mod sandbox;
mod secrets;
mod session;
mod sessions;
mod settings;
mod setup;
mod stream;
mod terminal;
mod tools;
mod trust;
mod undo;
mod undo_property;

use lathe_testkit::{Project, Reply, ScriptedModel};

/// A 1x1 image.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0\x3a\x7e\x9b\x55\
    \0\0\0\nIDAT\x78\x9c\x63\x60\0\0\0\x02\0\x01\x48\xaf\xa4\x71\0\0\0\0IEND\xae\x42\x60\x82";

fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::new(env!("CARGO_BIN_EXE_lathe"));
    files.iter().for_each(|(path, content)| project.write(path, content));
    project
}

/// Plays `script` under `-y`, and returns what each call gave the model.
#[track_caller]
fn play(project: &Project, script: impl IntoIterator<Item = Reply>) -> Vec<String> {
    let model = ScriptedModel::start(script);
    project.lathe(&model, &["-y", "Do the task."]).run().exits(0);
    model.results()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

fn schema_file(name: &str) -> String {
    format!("{}/../../docs/{name}.schema.json", env!("CARGO_MANIFEST_DIR"))
}

fn published_schema(name: &str) -> serde_json::Value {
    serde_json::from_str(&std::fs::read_to_string(schema_file(name)).unwrap()).unwrap()
}

#[track_caller]
fn assert_published(name: &str, schema: &serde_json::Value) {
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(schema_file(name), format!("{schema:#}\n")).unwrap();
    }
    assert!(published_schema(name) == *schema, "run this test with UPDATE_SCHEMA=1, and review the change");
}
