use serde_json::json;

use crate::{assert_has, assert_published, project};

const FILE: &str = "../home/.lathe/config.toml";

#[test]
fn every_change_keeps_the_users_comments_and_line_ends() {
    let before = "# Mine\n\n# The best\nmodel = \"openai/gpt-5\"  # for now\n# Careful\nreasoning = \"low\"\nsandbox = \"on\"\n\n# Work\n[providers.corp]\nbase_url = \"https://a.example\"\n";
    let project = project(&[(FILE, &before.replace('\n', "\r\n"))]);
    for change in [
        "set-model claude-opus-5-6",
        "unset reasoning",
        "set stallTimeoutS 20",
        "set fallback gpt-5.1,corp/a",
        "set providers.corp.api responses",
        "set models.corp/a-1.5.context 9000",
        "set-web-search OFF",
        "set notifications off",
        "allow-site https://Docs.Example.com/page",
        "allow-site *.example.org",
        "disallow-site *.example.org",
    ] {
        project.ask(&[&["config"], &change.split(' ').collect::<Vec<_>>()[..]].concat()).exits(0);
    }
    let after = "# Mine\n\n# The best\nmodel = \"anthropic/claude-opus-5-6\"  # for now\n# Careful\nsandbox = \"on\"\nstall_timeout_s = 20\n\
        fallback = [\"openai/gpt-5.1\", \"corp/a\"]\nweb_search = false\nnotifications = false\nallow_sites = [\"docs.example.com\"]\n\n\
        # Work\n[providers.corp]\nbase_url = \"https://a.example\"\napi = \"responses\"\n\n[models.\"corp/a-1.5\"]\ncontext = 9000\n";
    assert_eq!(project.read(FILE), after.replace('\n', "\r\n"));
}

#[test]
fn a_wrong_change_names_what_would_be_right_and_saves_nothing() {
    let project = project(&[(FILE, "# Mine\n")]);
    for (change, advice) in [
        (["set", "modle", "x"], "did you mean `model`?"),
        (["set", "reasoning", "lots"], "xhigh"),
        (["set", "stall_timeout_s", "soon"], "stall_timeout_s"),
        (["set", "model", "claude-opus-56"], "did you mean anthropic/claude-opus-5-6?"),
        (["set", "providers.corp.api", "chat"], "needs a base_url"),
        (["set", "fallback", "opnai/x"], "did you mean openai?"),
    ] {
        assert_has(&project.ask(&[&["config"], &change[..]].concat()).exits(2).stderr, advice);
    }
    project.ask(&["config", "set-crash-reports", "off"]).exits(0);
    assert_eq!(project.read(FILE), "# Mine\ncrash_reports = false\n");

    project.write(FILE, "\nmodle = \"x\"\n");
    assert_has(
        &project.ask(&["info"]).exits(2).stderr,
        "config.toml: line 2: `modle` is not a setting here; did you mean `model`?",
    );
    project.ask(&["config", "unset", "modle"]).exits(0);
    project.ask(&["info"]).exits(0);
}

#[test]
fn show_names_the_layer_of_each_value() {
    let project = project(&[
        (FILE, "model = 'openai/gpt-5'\nreasoning = 'low'\nsandbox = 'on'\ndeny_commands = ['a']"),
        (".lathe/config.toml", "reasoning = 'high'\ndeny_commands = ['b']"),
    ]);
    project.ask(&["trust"]).exits(0);
    let show =
        |more: &[&str]| project.bare(&[&["config", "show", "-y"], more].concat()).env("LATHE_SANDBOX", "off").run();
    let sources = show(&["--json"]).json()["sources"].clone();
    assert_eq!(
        json!(
            ["stallTimeoutS", "model", "reasoning", "sandbox", "approvalMode", "denyCommands"].map(|key| &sources[key])
        ),
        json!(["default", "user", "project", "environment", "flag", "user, project"])
    );
    assert!(
        show(&[]).stdout.lines().any(|line| line.starts_with("reasoning = \"high\"") && line.ends_with("# project"))
    );
}

#[test]
fn changes_at_the_same_time_lose_nothing() {
    let project = project(&[]);
    let runs: Vec<_> =
        (0..16).map(|nth| project.bare(&["config", "allow-site", &format!("s{nth}.example")]).start()).collect();
    runs.into_iter().for_each(|run| drop(run.finish().exits(0)));
    assert_eq!(project.read(FILE).matches(".example").count(), 16);
}

#[test]
fn the_schema_is_published_and_judges_as_lathe_does() {
    let schema = project(&[]).ask(&["config", "schema"]).exits(0).json();
    assert_published("config", &schema);
    let fits = |settings| jsonschema::is_valid(&schema, &settings);
    assert!(fits(
        json!({"reasoning": "xhigh", "providers": {"a": {"api": "llamacpp"}}, "models": {"a/b": {"price": {"input": 1, "output": 2}}}})
    ));
    assert!(!fits(json!({"modle": "x"})) && !fits(json!({"sandbox": "yes"})));
}

#[test]
fn a_comment_in_a_list_stays_with_its_entry() {
    let before = "deny_commands = [\n  \"git push\", # incident\n  \"rm\", # dangerous\n  \"curl\" # last\n]\n\
        fallback = [\n  \"openai/a\", # cheap\n  \"openai/b\",\n]\n# Why\nsandbox = \"on\"\n[providers.a]\nbase_url = \"http://a\"\n";
    let project = project(&[(FILE, before)]);
    for change in [
        &["remove-rule", "rm"][..],
        &["deny-command", "wget"],
        &["set", "fallback", "openai/a,openai/c"],
        &["unset", "sandbox"],
    ] {
        project.ask(&[&["config"], change].concat()).exits(0);
    }
    let after = "deny_commands = [\n  \"git push\", # incident\n  \"curl\", # last\n  \"wget\",\n]\n\
        fallback = [\n  \"openai/a\", # cheap\n  \"openai/c\",\n]\n# Why\n[providers.a]\nbase_url = \"http://a\"\n";
    assert_eq!(project.read(FILE), after);
    assert_has(&project.ask(&["config", "set-model", "ollama/a"]).stdout, "still goes to openai/a");
}

#[test]
fn a_setting_that_would_be_ignored_or_misread_is_an_error() {
    for (settings, advice) in [
        ("\nmodel = 'antropic/x'", "line 2: there is no provider `antropic`"),
        ("model = 'sonet'", "did you mean anthropic/claude-sonnet-5-6?"),
        ("[models.'olama/q']\ncontext = 9", "did you mean ollama?"),
        ("[providers.antropic]\nbase_url = 'http://a'", "a slip for a built-in provider"),
        ("[providers.groq]\napi_key_env = 'gsk_madeup'", "in capitals"),
    ] {
        assert_has(&project(&[(FILE, settings)]).ask(&["info"]).exits(2).stderr, advice);
    }
    let gateway = project(&[(FILE, "[providers.groq]\napi_key_env = 'CORP'")]);
    let lathe = gateway.bare(&["--provider", "groq", "hi"]).env("GROQ_BASE_URL", lathe_testkit::closed_url());
    lathe.env("GROQ_API_KEY", "personal").run().exits(3);
}
