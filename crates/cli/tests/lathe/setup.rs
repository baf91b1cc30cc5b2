//! `quickstart`, `doctor`, `info` and `status`.

use lathe_testkit::*;
use serde_json::json;

use crate::{assert_has, assert_lacks, project};

fn llama() -> ScriptedModel {
    ScriptedModel::start([])
        .serving("/v1/models", json!({"data": [{"id": "small", "meta": {"n_ctx": 8192}}]}))
        .serving("/props", json!({}))
}

#[test]
fn quickstart_saves_what_works_and_a_run_then_needs_no_setting() {
    let (project, llama) = (project(&[]), llama());
    let rejecting = ScriptedModel::answering(|_| fails(401, "Wrong key"));
    let silent = ScriptedModel::answering(|_| says("Never").stalling_before_last(2));
    let lathe = |arguments: &[&str]| {
        let lathe = project.bare(arguments).env("LLAMACPP_BASE_URL", &llama.url);
        let lathe = lathe.env("ANTHROPIC_API_KEY", KEY).env("ANTHROPIC_BASE_URL", &rejecting.url);
        lathe.env("GROQ_API_KEY", KEY).env("GROQ_BASE_URL", &silent.url)
    };
    let untested = lathe(&["quickstart", "--skip-tests", "--json"]).run().exits(0).json();
    assert_eq!(untested["chain"], json!([MODELS[0], "groq/openai/gpt-oss-120b", "llamacpp/small"]));
    assert!(untested["saved"] == false && rejecting.requests().is_empty() && !project.has("../home/.lathe"));

    let report = lathe(&["quickstart", "--save", "--timeout=1500"]).run().exits(0).stdout;
    ["check ANTHROPIC_API_KEY", "no answer in 1500 ms", "8192 tokens"]
        .iter()
        .for_each(|part| assert_has(&report, part));
    assert_eq!(project.read("../home/.lathe/config.toml"), "model = \"llamacpp/small\"\nfallback = []\n");
    assert_eq!(lathe(&["--ask", "hello"]).run().exits(0).stdout, "Done.\n");
    assert_eq!(llama.requests().len(), 1);
}

#[test]
fn quickstart_asks_at_a_terminal_keeps_the_chosen_model_first_and_says_what_to_do_with_nothing() {
    let (project, llama) = (project(&[]), llama());
    assert_has(&project.ask(&["quickstart", "--save"]).exits(3).stdout, "lathe keys add");
    project.ask(&["quickstart", "--check"]).exits(1);

    project.ask(&["config", "set-model", "llamacpp/small"]).exits(0);
    let mut terminal = Terminal::open(project.lathe(&llama, &["quickstart"]).env("LLAMACPP_BASE_URL", &llama.url));
    terminal.wait_for("your code goes to: anthropic/");
    terminal.wait_for("[y/N]");
    terminal.press("y\r");
    assert_eq!(terminal.exit_code(), 0);
    assert!(
        project.read("../home/.lathe/config.toml").starts_with("model = \"llamacpp/small\"\nfallback = [\"anthropic/")
    );
}

#[test]
fn each_failing_line_of_doctor_has_its_fix() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let rejecting = ScriptedModel::answering(|_| fails(401, "Wrong key"));
    project.lathe(&model, &["doctor", "--skip-mcp"]).run().exits(0);
    assert_has(&project.lathe(&model, &["config", "test"]).run().exits(0).stdout, "answered in");
    assert_has(&project.lathe(&rejecting, &["doctor"]).run().exits(1).stdout, "check ANTHROPIC_API_KEY");
    project.lathe(&rejecting, &["doctor", "--no-network"]).run().exits(0);
    assert_eq!(rejecting.requests().len(), 1);
    assert_has(&project.ask(&["doctor"]).exits(1).stdout, "lathe quickstart");
    project.ask(&["doctor", "--offline"]).exits(0);

    for (file, content, fix) in [
        ("config.toml", "sandbox = 3", "line 1"),
        ("credentials.json", "{}", "chmod 600"),
        ("lathe.db", "This is not a database.", "move it aside"),
    ] {
        project.shell("rm -r ~/.lathe");
        project.write(project.home.join(".lathe").join(file), content);
        let report = project.ask(&["doctor", "--offline", "--json"]).exits(1).json();
        let failed = report["checks"].as_array().unwrap().iter().find(|check| check["status"] == "fail").unwrap();
        assert_has(failed["detail"].as_str().unwrap(), fix);
    }
}

#[test]
fn info_and_status_contact_nobody_create_nothing_and_show_no_key() {
    let (project, model) = (project(&[(".lathe/config.toml", "model = 'openai/gpt-5'")]), ScriptedModel::start([]));
    let [info, status] = ["info", "status"].map(|command| project.lathe(&model, &[command]).run().exits(0).stdout);
    ["anthropic, from ANTHROPIC_API_KEY", "not trusted", "lathe.db", MODELS[0]]
        .iter()
        .for_each(|part| assert_has(&info, part));
    assert_lacks(&(info + &status), &KEY[3..12]);
    assert!(model.requests().is_empty() && !project.has("../home/.lathe"));
    project.lathe(&model, &["hi"]).run().exits(0);
    assert_has(&project.ask(&["status"]).exits(0).stdout, "$0.0022, model calls: 1");
}

#[test]
fn quickstart_only_ever_adds_to_what_was_saved() {
    let (project, llama) =
        (project(&[("../home/.lathe/config.toml", "model = \"vllm/down\"\nfallback = [\"groq/keyless\"]\n")]), llama());
    let lathe =
        project.bare(&["quickstart", "--save"]).env("LLAMACPP_BASE_URL", &llama.url).env("LATHE_MODEL", "ollama/once");
    assert_has(&lathe.run().exits(0).stdout, "this is new: llamacpp/small");
    assert_eq!(
        project.read("../home/.lathe/config.toml"),
        "model = \"vllm/down\"\nfallback = [\"groq/keyless\", \"llamacpp/small\"]\n"
    );
}
