//! Searching by meaning, with the real model, and the summaries that a scripted one writes.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use lathe_testkit::*;
use serde_json::{Value, json};

use crate::{assert_has, assert_lacks, project};

const MODEL: &str = "models/sentence-transformers/all-MiniLM-L6-v2";

/// lathe fetches it from the hub, once for all runs of the tests.
static MODEL_FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let (state, project) = (test_tools().join("state"), project(&[]));
    let mut lathe = project.bare(&["kb", "sync", "--json"]);
    lathe.command.envs(std::env::vars_os()).env("LATHE_HOME", &state).env("LATHE_EMBEDDING_MODEL", "local");
    lathe.command.env("HF_ENDPOINT", std::env::var_os("HF_ENDPOINT").unwrap_or_default());
    let meaning = &lathe.run().exits(0).json()["meaning"];
    assert_eq!(meaning["state"], "ready", "{meaning}");
    state.join(MODEL)
});

fn shop() -> Project {
    project(&[
        (
            "a.py",
            "def zip_folder(): pass\n\n\ndef check_password(user, secret):\n    \"\"\"Verifies login credentials.\"\"\"\n",
        ),
        ("b.py", "def shrink_photo(picture):\n    \"\"\"Makes a thumbnail.\"\"\"\n"),
        ("c.py", "def charge_card(amount):\n    \"\"\"Collects a payment.\"\"\"\n"),
    ])
}

fn with_model(project: &Project, model: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Value {
    project.bare(&[arguments, &["--json"]].concat()).env("LATHE_EMBEDDING_MODEL", model).run().exits(0).json()
}

/// Sends every request on to another path first, as the hub does.
fn hub(content: impl Fn(&str) -> Vec<u8> + Send + 'static) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = Vec::from_iter(
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
            );
            let (folder, name) = head[0].split(' ').nth(1).unwrap().rsplit_once('/').unwrap();
            let (status, body) =
                if folder == "/files" { ("200 OK", content(name)) } else { ("307 Elsewhere", Vec::new()) };
            let head =
                format!("HTTP/1.1 {status}\r\nlocation: /files/{name}\r\ncontent-length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.into_bytes(), body].concat());
        }
    });
    url
}

#[test]
fn the_encoder_gives_what_the_models_own_runtime_does() {
    let texts = ["Retry the request after a timeout.", "größe"].map(String::from);
    let vectors = lathe_embed::Encoder::open(&MODEL_FOLDER).unwrap().encode(&texts).unwrap();
    // The first numbers from ONNX Runtime, with the model's ONNX export.
    for (vector, expected) in vectors.iter().zip([[-0.1167, 0.073, 0.0122, 0.1505], [-0.1441, 0.6531, -0.1516, 0.0724]])
    {
        assert!(vector.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-3), "{:?}", &vector[..4]);
    }
}

#[test]
fn a_query_that_shares_no_word_finds_the_symbol_and_is_right_after_an_edit() {
    let project = shop();
    let best = |query: &str| with_model(&project, &*MODEL_FOLDER, &["search", query])["results"][0].clone();
    assert_eq!(project.ask(&["search", "--json", "authentication"]).json()["results"], json!([]));
    assert_eq!(
        (&best("authentication")["symbol"], &best("resize images")["path"]),
        (&json!("check_password"), &json!("b.py"))
    );
    project.write("notes.md", "A picnic has a photograph.");
    assert_eq!(best("photograph")["path"], "notes.md");
    project.write("notes.md", "");
    project.write("b.py", "def bark(): pass\n");
    project.write("c.py", "def shrink_photo(picture):\n    \"\"\"Makes a thumbnail.\"\"\"\n");
    assert_eq!(best("resize images")["path"], "c.py");
    let folder = with_model(&project, "off", &["kb", "status"])["folder"].clone();
    project.shell(&format!("cd {folder}; rm -f vectors*-*m vectors*-wal; yes | head -c 9000 > $(ls vectors*.db)"));
    assert_eq!(best("resize images")["path"], "c.py");
}

#[test]
fn the_first_search_waits_for_nothing_and_the_model_arrives_in_the_background() {
    let (project, (release, released)) = (shop(), std::sync::mpsc::channel::<()>());
    let hub = hub(move |name| {
        released.recv().map_or_else(|_| std::fs::read(MODEL_FOLDER.join(name)).unwrap(), |()| Vec::new())
    });
    let lathe = |arguments: &[&str]| {
        project.bare(arguments).env("LATHE_EMBEDDING_MODEL", "local").env("HF_ENDPOINT", &hub).run().exits(0)
    };
    assert_has(&lathe(&["search", "photo"]).stdout, "b.py:1");
    assert_has(&lathe(&["search", "photo"]).stdout, "by words only: the embeddings are not made yet");
    drop(release);
    wait_until("all is embedded", || lathe(&["kb", "status", "--json"]).json()["meaning"]["state"] == "ready");
    assert!(lathe(&["search", "billing"]).stdout.starts_with("c.py:1"));
}

#[test]
fn without_a_model_the_rest_works_and_says_why() {
    let project = shop();
    for (model, hub, reason) in [
        ("local", closed_url().into(), "cannot connect"),
        ("local", hub(|_| b"<html>Sign in to the network".into()), "another checksum"),
        ("./nowhere", String::new(), "config.json"),
        ("minilm", String::new(), "it takes local, off"),
    ] {
        for arguments in [["kb", "sync"], ["search", "photo"], ["kb", "status"]] {
            let run =
                project.bare(&arguments).env("LATHE_EMBEDDING_MODEL", model).env("HF_ENDPOINT", &hub).run().exits(0);
            ["Searching by words only: ", reason].iter().for_each(|part| assert_has(&run.stdout, part));
        }
    }
    assert_eq!(project.shell("find ~/.lathe/models -type f"), "");
}

#[test]
fn a_providers_embeddings_get_no_secret_and_are_not_asked_for_twice() {
    for name in ["openai/text-embedding-3-small", "ollama/nomic-embed-text", "google/gemini-embedding-001"] {
        let project = shop();
        project.write("d.py", format!("def call():\n    \"\"\"Uses {KEY} for now.\"\"\"\n"));
        let model = ScriptedModel::answering(|request| {
            let texts = request.body.get("input").unwrap_or(&request.body["requests"]).as_array().unwrap();
            let vector = |text: &Value| {
                if ["card", "money"].iter().any(|word| text.to_string().contains(word)) { [1, 0] } else { [0, 1] }
            };
            let (vectors, route) = (texts.iter().map(vector), request.route());
            let indexed =
                vectors.clone().enumerate().rev().map(|(index, vector)| json!({"index": index, "embedding": vector}));
            document(
                200,
                match route.rsplit(['/', ':']).next() {
                    Some("embeddings") => json!({"data": Value::from_iter(indexed), "usage": {"prompt_tokens": 7}}),
                    Some("embed") => json!({"embeddings": Value::from_iter(vectors)}),
                    _ => json!({"embeddings": Value::from_iter(vectors.map(|vector| json!({"values": vector})))}),
                },
            )
        });
        let lathe = |arguments: &[&str]| {
            let lathe = project.lathe(&model, arguments).env("LATHE_EMBEDDING_MODEL", name).env("GEMINI_API_KEY", KEY);
            lathe.env("OLLAMA_HOST", &model.url).env("GEMINI_BASE_URL", &model.url).run().exits(0)
        };
        assert_has(&lathe(&["kb", "sync"]).stdout, "and by meaning");
        lathe(&["kb", "sync", "--full"]);
        assert!(lathe(&["search", "money"]).stdout.starts_with("c.py:1"));
        let sent = Vec::from_iter(model.requests().iter().map(|request| request.body.to_string()));
        assert!(sent.len() == 2 && sent[0].contains("for now") && !sent[0].contains(KEY), "{sent:?}");
        assert_has(&lathe(&["usage"]).stdout, name);
    }
}

#[test]
fn summaries_show_their_cost_first_are_searched_and_go_stale_with_their_file() {
    let project = shop();
    project.write(".gitignore", ".lathe\n");
    project.write("b.py", format!("KEY = '{KEY}'\n"));
    let model = ScriptedModel::answering(|request| {
        says(if request.text().contains("charge_card") { "Bills\nzebras." } else { "Other." })
    });
    let sync = |more: &[&str]| project.lathe(&model, &[&["kb", "sync", "--summarize"], more].concat());
    let mut terminal = Terminal::open(sync(&[]));
    terminal.wait_for("3 files will be sent to anthropic/");
    terminal.wait_for("That costs about $0.");
    terminal.wait_for("[y/N]");
    terminal.press("n\r");
    assert_eq!((terminal.exit_code(), model.requests().len()), (1, 0));
    assert_has(&sync(&["--max-cost", "0.000001"]).run().exits(6).stdout, "0 written, 0 copied, 3 left");

    assert_has(&sync(&[]).run().exits(0).stdout, "3 written");
    model.requests().iter().for_each(|request| assert_lacks(&request.text(), KEY));
    assert_has(&project.ask(&["search", "zebra"]).stdout, "c.py:1  function charge_card, lines 1-2\n  Bills zebras.\n");
    project.shell("mv c.py pay.py; sed -i 's/$/\\r/' a.py .lathe/knowledge/summaries/a.py.md");
    assert_has(&sync(&[]).run().exits(0).stdout, "0 written, 1 copied");
    project.write("pay.py", "def refund(): pass\n");
    assert_has(&project.ask(&["search", "refund"]).stdout, "[stale summary] Bills zebras.");
    assert_eq!(project.ask(&["kb", "status", "--json"]).json()["summaries"], json!({"count": 3, "stale": ["pay.py"]}));

    project.write(".lathe/knowledge/summaries/pay.py.md", "By hand.");
    assert_has(&sync(&[]).run().exits(1).stdout, "is not a summary of lathe's");
    project.ask(&["kb", "reset"]).exits(0);
    assert_eq!(project.shell("cat .lathe/knowledge/summaries/*"), "By hand.");
    project.shell("rm -r .lathe/knowledge/summaries; mkdir ~/outside; ln -s ~/outside .lathe/knowledge/summaries");
    sync(&[]).run().exits(1);
    assert_eq!(project.shell("ls ~/outside"), "");
}

#[test]
fn a_long_sync_shows_a_bar_on_a_terminal() {
    let project = shop();
    (0..3000).for_each(|nth| project.write(format!("m{nth}.py"), "def job(): pass\n".repeat(100)));
    let mut terminal = Terminal::open(project.bare(&["kb", "sync"]));
    assert_eq!(terminal.exit_code(), 0);
    terminal.wait_for("Up to date");
    assert_has(&terminal.received(), "/3003 files");
    assert_lacks(&terminal.screen(), "Indexing");
}
