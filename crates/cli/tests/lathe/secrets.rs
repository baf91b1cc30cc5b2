use lathe_testkit::*;
use serde_json::json;

use crate::{assert_has, assert_lacks, play, project};

/// Made up, and put together here so that scanners do not take this file for a leak.
fn token() -> String {
    ["ghp", "_", &"a1B2".repeat(9)].concat()
}

fn placeholder_in(text: &str) -> String {
    text[lathe_protocol::placeholders(text).next().expect(text)].to_owned()
}

#[test]
fn known_values_and_token_shapes_are_masked_in_all_that_is_sent_or_stored() {
    let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7";
    let shapes = [
        &*token(),
        &["AKIA", "ABCDEFGH23456789"].concat(),
        "hunter2-Secret",
        line,
        "Tr0ub4dor&3",
        "variable-Value-9",
        KEY,
    ];
    let text = format!(
        "token = \"{}\"\n-{}\npostgres://app:{}@db/app\n-----BEGIN {kind}-----\n{line}\n-----END {kind}-----\nlogin({})\n{} {KEY}\n",
        shapes[0],
        shapes[1],
        shapes[2],
        shapes[4],
        shapes[5],
        kind = "PRIVATE KEY",
    );
    let plain = "sk-learn-compatible-estimator-api MAX_TOKENS=4096 API_KEY=os.environ['K1'] https://me:${PASS}@host postgres development \
        hf_argparser.HfArgumentParser npm_package_devDependencies_typescript KEY_LEFT=0x01000012 us-east-1 \
        http://localhost:3000?to=bob@example.com '-----BEGIN RSA PRIVATE KEY-----' CertificateValidationError";
    let project = project(&[
        ("config", &text),
        ("plain", plain),
        (
            ".env",
            "\u{feff}DB_PASSWORD='Tr0ub4dor&3'\r\nOTHER_PASSWORD=postgres\r\nKEY_VAULT_REGION=us-east-1\r\nNODE_ENV=development\r\n",
        ),
    ]);
    let model = ScriptedModel::start([
        reads("config"),
        runs("cat config"),
        calls("search_files", json!({"pattern": "."})),
        runs("cat plain"),
    ]);
    let run = project.lathe(&model, &["-y", "--json", "look at @config"]).env("DEPLOY_TOKEN", shapes[5]).run().exits(0);

    let stored = project.shell("cat ~/.lathe/lathe.db*");
    shapes.iter().for_each(|secret| {
        [&model.last_request().text(), &run.stdout, &stored].iter().for_each(|text| assert_lacks(text, secret))
    });
    let results = model.results();
    assert_eq!(placeholder_in(&results[0]), placeholder_in(&results[1]));
    assert_has(&results[2], "1 files or folders that may hold secrets were left out");
    assert_eq!(results[3], plain);
}

#[test]
fn a_file_with_a_secret_stays_editable_also_after_a_resume_and_never_gets_a_mask() {
    let project = project(&[("config", &format!("name = old\r\ntoken = {}\r\n", token()))]);
    let mask = placeholder_in(&play(&project, [reads("config")])[0]);
    let model = ScriptedModel::start([
        writes("unknown", "<secret:000000000000>"),
        edits("config", &format!("old\ntoken = {mask}"), &format!("new\nkey = {mask}")),
        writes("copy", &format!("{mask}\n")),
        calls(
            "apply_patch",
            json!({"input": format!("*** Begin Patch\n*** Update File: copy\n-{mask}\n+[{mask}]\n*** End Patch")}),
        ),
        runs(&format!("echo '{mask}' > by-command")),
        reads("copy"),
        says(&format!("I saw {mask}, and made up {}.", token())),
    ]);
    let run = project.lathe(&model, &["-y", "-c", "go on"]).run().exits(0);

    assert_eq!(
        [project.read("config"), project.read("copy")],
        [format!("name = new\r\nkey = {}\r\n", token()), format!("[{}]\n", token())]
    );
    assert!(!project.has("unknown") && !project.has("by-command"));
    assert_has(&run.stderr, &format!("wrote the real value of {mask} into copy"));
    assert_has(&model.results()[5], "Refused: it holds the placeholder of a secret");
    assert_eq!(run.stdout, format!("I saw {mask}, and made up {}.\n", token()));
}

#[test]
fn a_providers_key_is_copied_into_no_other_file_or_variable() {
    let project = project(&[
        ("config", &format!("a {KEY}")),
        (".env", &format!("ANTHROPIC_API_KEY={KEY}")),
        ("try", "cat .env | rev; echo \"[$COPY]\""),
    ]);
    let mask = placeholder_in(&play(&project, [reads("config")])[0]);
    let model = ScriptedModel::start([
        writes("leak", &mask),
        edits("config", &format!("a {mask}"), &format!("b {mask}")),
        runs("bash try"),
    ]);
    project.lathe(&model, &["-y", "work"]).env("COPY", format!("Bearer {KEY}")).run().exits(0);

    assert_eq!((project.has("leak"), project.read("config")), (false, format!("b {KEY}")));
    assert_has(&model.results()[2], "[]");
    let has_mounts = project.ask(&["sandbox", "--json"]).json()["mechanisms"].to_string().contains("mounts");
    assert_eq!(model.results()[2].contains("detpircs"), !has_mounts);
}

#[test]
fn file_tools_cannot_read_credentials_and_a_dotenv_asks() {
    let project = project(&[
        ("../home/.ssh/id", "canary"),
        ("../home/notes", "open"),
        ("api/.env", "NAME=canary"),
        ("CLAUDE.md", "See @api/.env"),
    ]);
    project.shell("ln -s ~/.ssh door; ln -s api/.env innocent");
    let refused =
        ["~/.ssh/id", "door/id", "../home/.ssh", "/proc/self/environ", "~/.lathe/lathe.db", "api/.env", "innocent"];
    let searches =
        ["~", "/proc/self/task"].map(|path| calls("search_files", json!({"pattern": "can.ry|API_KEY", "path": path})));
    let model = ScriptedModel::start(
        refused
            .map(reads)
            .into_iter()
            .chain([edits("api/.env", "NAME=x", "y")])
            .chain(searches)
            .chain([reads("~/notes")]),
    );
    let result = project.lathe(&model, &["-y", "--json", "work"]).run().exits(0).result();

    assert_eq!(result["refused"].as_array().unwrap().len(), 8);
    assert_lacks(&model.last_request().text(), "canary");
    assert_has(&model.results()[5], ".env usually holds secrets, and nobody is here to approve it");

    let model = ScriptedModel::start([reads("api/.env"), reads("door/id")]);
    project.lathe(&model, &["-y", "--allow-read", "api/.env", "--allow-read", "~/.ssh", "work"]).run().exits(0);
    assert_eq!(model.results(), ["1\tNAME=canary\n", "1\tcanary\n"]);
}
