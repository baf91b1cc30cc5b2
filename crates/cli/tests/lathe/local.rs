//! Servers that people run themselves, and the weak models on them.

use lathe_testkit::*;
use serde_json::{Value, json};

use crate::{assert_has, assert_lacks, project};

fn shown(trained: u32, parameters: &str, capabilities: Value) -> Value {
    json!({"model_info": {"general.architecture": "q", "q.context_length": trained}, "parameters": parameters, "capabilities": capabilities})
}

#[test]
fn ollama_is_given_a_window_and_forbidden_to_cut() {
    let own = "[models.\"ollama/q\"]\ncontext = 50000";
    for (trained, parameters, loaded, settings, window) in [
        (262_144, "", 4096, "", 32_768),
        (8192, "", 0, "", 8192),
        (262_144, "stop \"x\"\nnum_ctx     16384", 0, "", 16_384),
        (262_144, "", 131_072, "", 131_072),
        (262_144, "num_ctx 16384", 0, own, 50_000),
    ] {
        let model = ScriptedModel::start([reads(".").with_reasoning()])
            .serving("/api/show", shown(trained, parameters, json!(["tools"])))
            .serving("/api/ps", json!({"models": [{"name": "q:latest", "context_length": loaded}]}));
        let lathe = project(&[("../home/.lathe/config.toml", settings)]);
        let host = model.url.trim_start_matches("http://");
        lathe.bare(&["-m", "ollama/q", "--reasoning", "high", "hi"]).env("OLLAMA_HOST", host).run().exits(0);
        let Request { path, body, .. } = model.last_request();
        assert_eq!(
            json!([path, body["options"]["num_ctx"], body["truncate"], body["shift"]]),
            json!(["/api/chat", window, false, false])
        );
        assert_eq!(
            json!([body["think"], body["messages"][2]["thinking"], body["messages"][3]["tool_name"]]),
            json!([null, "Let me think.", "read_file"])
        );
    }
}

#[test]
fn a_server_that_counts_a_fraction_of_the_prompt_is_said_to_have_cut_it() {
    for (name, counted, is_cut) in
        [("ollama/old", 2048, true), ("compatible/old", 2048, true), ("ollama/old", 8100, false)]
    {
        let model = ScriptedModel::start([Reply { tokens: Some([counted, 0, 5]), ..says("Done.") }]);
        let run = project(&[]).lathe_on(&model, name, &["--ask"]).piping("word ".repeat(8000)).run().exits(0);
        assert_eq!(run.stderr.contains("truncated the request"), is_cut, "{}", run.stderr);
    }
}

#[test]
fn each_server_lists_its_chat_models_with_their_real_windows() {
    let tags = json!({"models": [{"name": "nomic-embed-text"}, {"name": "big:cloud", "remote_host": "https://x.invalid"}, {"name": "q:7b"}]});
    let ollama = ScriptedModel::start([]).serving("/api/tags", tags).serving("/api/show", shown(8192, "", json!([])));
    let llama = ScriptedModel::start([])
        .serving("/v1/models", json!({"data": [{"id": "l", "meta": {"n_ctx": 4096, "n_ctx_train": 99_999}}]}));
    let vllm =
        ScriptedModel::start([]).serving("/v1/models", json!({"data": [{"id": "org/v", "max_model_len": 20_000}]}));
    let loaded =
        json!({"key": "on", "max_context_length": 99_999, "loaded_instances": [{"config": {"context_length": 6000}}]});
    let listed = json!({"models": [{"key": "off", "max_context_length": 99_999, "loaded_instances": []}, loaded, {"key": "e", "type": "embedding"}]});
    let studio = ScriptedModel::start([document(200, json!({}))]).serving("/api/v1/models", listed);
    let project = project(&[]);
    let lathe = |arguments: &[&str]| {
        let lathe = project.bare(arguments).env("OLLAMA_HOST", &ollama.url).env("LLAMACPP_BASE_URL", &llama.url);
        lathe.env("VLLM_BASE_URL", format!("{}/v1", vllm.url)).env("LMSTUDIO_BASE_URL", &studio.url).run()
    };
    let windows = |name| -> Vec<Value> {
        let report = lathe(&["models", name, "--json"]).exits(0).json();
        report["models"].as_array().unwrap().iter().map(|model| json!([model["id"], model["context"]])).collect()
    };
    assert_eq!(
        json!(["ollama", "llama.cpp", "vllm", "lmstudio"].map(windows).concat()),
        json!([
            ["ollama/q:7b", 8192],
            ["llamacpp/l", 4096],
            ["vllm/org/v", 20_000],
            ["lmstudio/on", 6000],
            ["lmstudio/off", 32_768]
        ])
    );
    assert_has(&lathe(&["models", "--ids-only"]).stdout, "\nvllm/org/v\n");
    assert_has(&lathe(&["-m", "vllm/org/w", "hi"]).exits(1).stderr, "did you mean vllm/org/v?");

    lathe(&["-m", "lmstudio/off", "hi"]).exits(0);
    assert_eq!(studio.requests()[0].body, json!({"model": "off", "context_length": 32_768}));
}

#[test]
fn a_model_with_no_tool_support_gets_the_tools_in_its_prompt_and_its_written_calls_run() {
    let script = || {
        [says(
            "Writing.\n<tool_call>\n{'name': 'write_file', 'arguments': {'path': 'a', 'content': 'x\ny',}}\n</tool_call>",
        )]
    };
    let ollama = ScriptedModel::start(script()).serving("/api/show", shown(8192, "", json!(["completion"])));
    let refusal = fails(400, "\"auto\" tool choice requires --enable-auto-tool-choice");
    let vllm = ScriptedModel::start([refusal].into_iter().chain(script()));
    for (model, name) in [(ollama, "ollama/weak"), (vllm, "compatible/weak")] {
        let project = project(&[]);
        assert_eq!(project.lathe_on(&model, name, &["-y", "work"]).run().exits(0).stdout, "Done.\n");
        let last = model.last_request();
        assert_eq!((&*project.read("a"), last.tools().len()), ("x\ny", 0));
        ["\"name\":\"edit_file\"", "<tool_response>"].iter().for_each(|part| assert_has(&last.text(), part));
    }
}

#[test]
fn a_recovered_call_passes_the_gate_and_a_large_providers_text_is_never_a_call() {
    let written =
        || says(r#"<tool_call>{"name": "write_file", "arguments": {"path": "a", "content": ""}}</tool_call>"#);
    let project = project(&[("b", "1\n2\n3\n")]);
    project.lathe(&ScriptedModel::start([written()]), &["-m", MODELS[2], "work"]).run().exits(5);
    project.lathe(&ScriptedModel::start([written()]), &["-y", "work"]).run().exits(0);
    assert!(!project.has("a"));

    let model = ScriptedModel::start([Reply {
        calls: vec![("read_file".into(), "{path: 'b', limit: \"1\",}".into())],
        ..says("")
    }]);
    project.lathe(&model, &["-m", MODELS[2], "work"]).run().exits(0);
    assert!(model.results()[0].starts_with("1\t1\n"));
    assert_lacks(&model.results()[0], "2\t2");
}

#[test]
fn a_server_that_is_still_loading_is_waited_for_and_its_only_model_needs_no_name() {
    let mut asked = 0;
    let server = ScriptedModel::answering(move |request| {
        asked += 1;
        match request.size {
            _ if asked == 2 => fails(503, "Loading model"),
            0 => document(200, json!({"data": [{"id": "Embedded-C"}]})),
            _ => says("Done."),
        }
    });
    project(&[]).bare(&["--provider", "vllm", "hi"]).env("VLLM_BASE_URL", &server.url).run().exits(0);
}
