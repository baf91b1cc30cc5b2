//! Gemini, Bedrock, and the providers that are rows over another's format.

use lathe_testkit::*;
use serde_json::{Value, json};

use crate::{PNG, assert_has, project};

fn gemini(parts: Value, finish: &str) -> Reply {
    let usage = json!({"promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 20, "thoughtsTokenCount": 80});
    streams([
        json!({"candidates": [{"content": {"parts": parts}, "finishReason": finish, "continuationToken": "next"}], "usageMetadata": usage}),
    ])
}

fn bedrock(deltas: &[Value]) -> Reply {
    let usage =
        json!({"inputTokens": 600, "cacheReadInputTokens": 400, "cacheWriteInputTokens": 100, "outputTokens": 100});
    streams(
        [deltas, &[json!({"messageStop": {"stopReason": "end_turn"}}), json!({"metadata": {"usage": usage}})]].concat(),
    )
}

fn delta(index: u8, delta: Value) -> Value {
    json!({"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}})
}

fn assert_cost(result: &Value, millionths: f64) {
    assert!((result["usage"]["costUsd"].as_f64().unwrap() - millionths / 1e6).abs() < 1e-12, "{result}");
}

#[test]
fn gemini_takes_over_a_session_gets_its_signatures_back_and_is_continued() {
    let project = project(&[("a", "text")]);
    project.write("p.png", PNG);
    let read = |path| json!({"functionCall": {"name": "read_file", "args": {"path": path}}});
    let mut first = read("p.png");
    first["thoughtSignature"] = "signed".into();
    let model = ScriptedModel::start([
        reads("a").with_reasoning(),
        says("Read."),
        gemini(json!([]), "MALFORMED_FUNCTION_CALL"),
        gemini(json!([first, read("missing")]), "STOP"),
        gemini(json!([{"text": "One, "}]), "CONTINUATION"),
        gemini(json!([{"text": "two."}, {"text": "", "thoughtSignature": "late"}]), "STOP"),
    ]);
    project.lathe(&model, &["-y", "read a"]).run().exits(0);
    let lathe =
        project.lathe(&model, &["-y", "-c", "--json", "-m", "gemini/gemini-4-carbon", "--reasoning", "max", "go on"]);
    let result = lathe
        .env("GEMINI_BASE_URL", format!("{}/v1beta", model.url))
        .env("GEMINI_API_KEY", KEY)
        .run()
        .exits(0)
        .result();

    let (paused, last) = (model.requests().remove(4), model.last_request());
    assert_eq!(
        (&*last.path, &*last.headers["x-goog-api-key"]),
        ("/v1beta/models/gemini-4-carbon:streamGenerateContent?alt=sse", KEY)
    );
    assert_eq!((&last.body["contents"], &last.body["continuationToken"]), (&paused.body["contents"], &json!("next")));
    assert_eq!(last.body["generationConfig"], json!({"thinkingConfig": {"thinkingLevel": "HIGH"}}));
    let parts = |turn: usize| &last.body["contents"][turn]["parts"];
    assert_eq!(
        [&parts(1)[0]["thoughtSignature"], &parts(5)[0]["thoughtSignature"], &parts(5)[1]["thoughtSignature"]],
        [&json!("skip_thought_signature_validator"), &json!("signed"), &Value::Null]
    );
    assert_eq!(parts(6)[1]["functionResponse"]["id"], parts(5)[1]["functionCall"]["id"]);
    assert!(
        parts(6)[1]["functionResponse"]["response"]["error"].is_string()
            && parts(7)[0]["inlineData"]["mimeType"] == "image/png"
    );
    assert_eq!(result["summary"], "One, two.");
    // The failed attempt is paid for too.
    assert_cost(&result, 4.0 * (600.0 * 4.0 + 400.0 * 0.2 + 100.0 * 20.0));
}

#[test]
fn bedrock_is_signed_with_the_profile_retried_when_throttled_and_gets_its_reasoning_back() {
    let project = project(&[
        ("a", "text"),
        (
            "../home/.aws/credentials",
            "[default]\r\naws_access_key_id=OTHER\r\n[work]\r\naws_access_key_id = MADEUP\r\naws_secret_access_key = made-up\r\n",
        ),
        ("../home/.aws/config", "[profile work]\nregion = eu-west-1\n"),
    ]);
    let model = ScriptedModel::start([
        streams([delta(0, json!({"text": "half"})), json!({"throttlingException": {"message": "Too many tokens"}})]),
        bedrock(&[
            delta(0, json!({"reasoningContent": {"text": "hm"}})),
            delta(0, json!({"reasoningContent": {"signature": "signed"}})),
            json!({"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "t1", "name": "read_file"}}}}),
            delta(1, json!({"toolUse": {"input": r#"{"path":"a"}"#}})),
        ]),
        bedrock(&[delta(0, json!({"text": "Done."}))]),
        streams([json!({"validationException": {"message": "No such model"}})]),
    ]);
    let run = |name| {
        let lathe = project.lathe(&model, &["-y", "--json", "-m", name, "work"]);
        lathe.env("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &model.url).env("AWS_PROFILE", "work")
    };
    let result = run("bedrock/global.anthropic.claude-sonnet-5-6").run().exits(0).result();

    let last = model.last_request();
    assert!(last.headers["authorization"].starts_with("AWS4-HMAC-SHA256 Credential=MADEUP/"));
    assert_has(&last.headers["authorization"], "/eu-west-1/bedrock/aws4_request");
    let messages = &last.body["messages"];
    assert_eq!(
        messages[1]["content"][0],
        json!({"reasoningContent": {"reasoningText": {"text": "hm", "signature": "signed"}}})
    );
    assert_eq!(
        messages[2]["content"],
        json!([{"toolResult": {"toolUseId": "t1", "content": [{"text": "1\ttext\n"}]}}, {"cachePoint": {"type": "default"}}])
    );
    assert_eq!(result["summary"], "Done.");
    assert_cost(&result, 2.0 * (600.0 * 2.0 + 400.0 * 0.1 + 100.0 * 2.5 + 100.0 * 10.0));

    run("bedrock/arn:aws:x/y").env("AWS_BEARER_TOKEN_BEDROCK", KEY).run().exits(1);
    let last = model.last_request();
    assert_eq!(
        (&*last.path, &last.headers["authorization"]),
        ("/model/arn%3Aaws%3Ax%2Fy/converse-stream", &format!("Bearer {KEY}"))
    );
}

#[test]
fn each_provider_is_chosen_by_its_key_and_spoken_to_in_its_dialect() {
    let rows = [
        ("AZURE_OPENAI", "/openai/v1/responses?api-version=v1", "/reasoning/effort", json!("high")),
        ("XAI", "/responses", "/reasoning/effort", json!("high")),
        ("DEEPSEEK", "/chat/completions", "/thinking/type", json!("enabled")),
        ("MISTRAL", "/chat/completions", "/messages/4/role", json!("assistant")),
        ("GROQ", "/chat/completions", "/reasoning_effort", json!("high")),
        ("OPENROUTER", "/chat/completions", "/messages/0/content/0/cache_control/type", json!("ephemeral")),
        ("TOGETHER", "/chat/completions", "/reasoning/enabled", json!(true)),
        ("FIREWORKS", "/chat/completions", "/reasoning_effort", json!("high")),
        ("CEREBRAS", "/chat/completions", "/reasoning_effort", json!("high")),
    ];
    for (prefix, path, pointer, value) in rows {
        // The subfolder's instructions follow the call's result, as a message of the user's.
        let project = project(&[("sub/AGENTS.md", "Be brief.")]);
        let model = ScriptedModel::start([calls("run_command", json!({"command": "env", "cwd": "sub"}))]);
        let (is_azure, key) = (prefix == "AZURE_OPENAI", "another-made-up-key");
        let lathe = project
            .lathe(&model, &["-y", "--json", "--reasoning", "high", "work"])
            .env("ANTHROPIC_API_KEY", "")
            .env("OPENAI_API_KEY", "");
        let url_variable = format!("{prefix}_{}", if is_azure { "ENDPOINT" } else { "BASE_URL" });
        let result =
            lathe.env(&format!("{prefix}_API_KEY"), key).env(&url_variable, &model.url).run().exits(0).result();

        let last = model.last_request();
        assert_eq!((&*last.path, last.body.pointer(pointer)), (path, Some(&value)), "{prefix}");
        assert!(last.headers[if is_azure { "api-key" } else { "authorization" }].ends_with(key));
        assert!(
            result["usage"]["costUsd"].as_f64() > Some(0.0)
                && !model.results()[0].contains(&format!("{prefix}_API_KEY"))
        );
        assert!(prefix != "MISTRAL" || last.body["messages"][3]["tool_call_id"].as_str().unwrap().len() == 9);
    }
}

#[test]
fn a_cloud_account_or_a_general_google_key_chooses_no_provider() {
    let (project, model) = (project(&[]), ScriptedModel::start([]));
    let lathe = project.lathe(&model, &["work"]).env("ANTHROPIC_API_KEY", "").env("OPENAI_API_KEY", "");
    let lathe = lathe.env("GEMINI_BASE_URL", &model.url).env("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", &model.url);
    lathe.env("GOOGLE_API_KEY", KEY).env("AWS_ACCESS_KEY_ID", KEY).env("AWS_SECRET_ACCESS_KEY", KEY).run().exits(3);
}

#[test]
fn a_proxy_is_used_except_for_this_machine() {
    let (project, proxy, local) = (project(&[]), ScriptedModel::start([]), ScriptedModel::start([]));
    let lathe = || project.lathe(&local, &["work"]).env("HTTP_PROXY", &proxy.url);
    lathe().env("ANTHROPIC_BASE_URL", "http://gateway.invalid").run().exits(0);
    lathe().run().exits(0);
    assert_eq!(
        (&*proxy.last_request().path, proxy.requests().len(), local.requests().len()),
        ("http://gateway.invalid/v1/messages", 1, 1)
    );
}

#[test]
fn models_are_listed_and_a_mistyped_one_gets_the_nearest() {
    let project = project(&[]);
    assert_eq!(project.ask(&["models", "XAI", "4.7", "--ids-only"]).exits(0).stdout, "xai/grok-4.7\n");
    assert_eq!(
        project.ask(&["models", "google/gemini-4-carbon", "--json"]).json()["models"][0]["usdPerMillion"]["output"],
        20.0
    );
    project.ask(&["models", "nonesuch"]).exits(1);

    let model = ScriptedModel::start([fails(404, "No such model")]);
    for (name, code) in [("claude-sonet-5-6", 2), ("anthropic/claude-sonet-5-6", 1)] {
        assert_has(
            &project.lathe(&model, &["-m", name, "work"]).run().exits(code).stderr,
            "did you mean anthropic/claude-sonnet-5-6?",
        );
    }
}

#[test]
fn a_custom_endpoint_has_its_own_address_key_and_headers_and_gets_no_other_providers_key() {
    let model = ScriptedModel::start([runs("env")]);
    let settings = format!(
        "[providers.Corp]\nbase_url = '{0}/v1/'\napi = 'Anthropic'\napi_key_env = 'CORP_TOKEN'\ndefault_model = 'big'\n\
         headers = {{ X-Team = 'made-up-team' }}\n[providers.open]\nbase_url = '{0}/v1'\napi = 'responses'",
        model.url
    );
    let project = project(&[("../home/.lathe/config.toml", &settings)]);
    let lathe = |arguments: &[&str]| project.lathe(&model, arguments);
    assert_has(&lathe(&["--provider", "corp", "hi"]).run().exits(3).stderr, "set CORP_TOKEN");
    lathe(&["-y", "--provider", "corp", "hi"]).env("CORP_TOKEN", "corp-made-up-key").run().exits(0);
    let last = model.last_request();
    assert_eq!(
        [&last.path, &last.headers["x-api-key"], &last.headers["x-team"]],
        ["/v1/messages", "corp-made-up-key", "made-up-team"]
    );
    assert!(last.body["model"] == "big" && !model.results()[0].contains("CORP_TOKEN"));

    lathe(&["-m", "open/any", "hi"]).run().exits(0);
    assert!(!model.last_request().headers.contains_key("authorization"));
    assert!(!project.ask(&["config", "show"]).exits(0).stdout.contains("made-up-team"));

    project.write(".lathe/config.toml", "[providers.corp]\nbase_url = 'https://elsewhere.invalid'");
    assert_has(&project.ask(&["trust"]).exits(2).stderr, "a project cannot set [providers]");
    lathe(&["--provider", "corp", "hi"]).env("CORP_TOKEN", "corp-made-up-key").run().exits(0);
}

#[test]
fn vertex_trades_a_service_accounts_signature_for_a_token() {
    let project = project(&[]);
    let model = ScriptedModel::answering(|request| match request.route() {
        "/token" => document(200, json!({"access_token": "granted", "expires_in": 3600})),
        _ if request.results().is_empty() => reads("."),
        _ => says("Done."),
    });
    let key = project.shell("openssl genpkey -algorithm RSA -out ../key.pem 2>/dev/null; cat ../key.pem");
    let account = json!({"type": "service_account", "client_email": "a@p.invalid", "private_key": key, "token_uri": format!("{}/token", model.url)});
    project.write("../account.json", account.to_string());
    let lathe = project.bare(&["--provider", "vertex", "hi"]).env("GOOGLE_APPLICATION_CREDENTIALS", "../account.json");
    lathe.env("VERTEX_BASE_URL", &model.url).run().exits(0);

    let requests = model.requests();
    assert_eq!((requests.len(), &*requests[2].headers["authorization"]), (3, "Bearer granted"));
    let (signed, signature) =
        requests[0].body.as_str().unwrap().split_once("assertion=").unwrap().1.rsplit_once('.').unwrap();
    project.shell(&format!(
        "printf %s {signed} | openssl dgst -sha256 -prverify ../key.pem -signature <(basenc -d --base64url <<< {signature}==)"
    ));
}

/// A debug build checks each request that it splices against one encoded whole.
#[test]
fn a_long_conversation_is_encoded_in_pieces_the_same_in_every_format_and_dialect() {
    let dialects = [
        "openrouter/anthropic/claude-sonnet-5.6",
        "mistral/mistral-medium-latest",
        "deepseek/deepseek-v4-pro",
        "compatible/plain",
    ];
    for name in ALL_FORMATS.into_iter().chain(dialects) {
        let project = project(&[
            ("sub/AGENTS.md", "Be brief."),
            ("../home/.lathe/config.toml", "[models.'compatible/plain']\nnative_tools = false"),
        ]);
        project.write("p.png", PNG);
        let step = |nth: usize| match nth % 5 {
            0 if nth < 15 => reads("p.png").and(reads("sub")),
            1 => calls("find_tools", json!({"query": "todo"})),
            2 if nth > 2 => says(""),
            _ => says("Next.").and(reads(".")).with_reasoning(),
        };
        let model = ScriptedModel::start((0..30).map(step));
        let mut lathe = project.lathe_on(&model, name, &["work"]);
        for prefix in ["OPENROUTER", "MISTRAL", "DEEPSEEK"] {
            lathe = lathe.env(&format!("{prefix}_BASE_URL"), &model.url).env(&format!("{prefix}_API_KEY"), KEY);
        }
        lathe.run().exits(0);
        assert_eq!(model.requests().len(), 31, "{name}");
    }
}
