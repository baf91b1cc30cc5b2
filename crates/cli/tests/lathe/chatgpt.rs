//! The device sign-in and its refresh, against a stand-in for the server.

use lathe_testkit::*;
use serde_json::{Value, json};

use crate::{assert_has, assert_lacks, project};

const LOGIN: &[&str] = &["auth", "login", "codex", "--device"];
/// `{"https://api.openai.com/auth":{"chatgpt_account_id":"acct"}}`
const CLAIMS: &str = "eyJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9hY2NvdW50X2lkIjoiYWNjdCJ9fQ";

/// It answers polls with `polls`, and then approves. Each refresh token works once.
fn server(polls: Vec<(u16, Value)>, first_life_s: u32) -> ScriptedModel {
    let (mut polls, mut issued) = (polls.into_iter(), 0);
    ScriptedModel::answering(move |request| match request.route() {
        "/api/accounts/deviceauth/usercode" => {
            document(200, json!({"device_auth_id": "d", "user_code": "AB-12", "interval": "0"}))
        }
        "/api/accounts/deviceauth/token" => {
            let (status, body) =
                polls.next().unwrap_or((200, json!({"authorization_code": "c", "code_verifier": "v"})));
            document(status, body)
        }
        "/oauth/token" => {
            let form = request.body.as_str().unwrap();
            if !form.contains("code=c&code_verifier=v")
                && !form.contains(&format!("refresh_token=made-up-refresh-{issued}&"))
            {
                return document(401, json!({"error": {"code": "refresh_token_reused"}}));
            }
            issued += 1;
            let (access, refresh) = (format!("h.{CLAIMS}.{issued}"), format!("made-up-refresh-{issued}"));
            document(
                200,
                json!({"access_token": access, "refresh_token": refresh, "expires_in": if issued == 1 { first_life_s } else { 3600 }}),
            )
        }
        _ if request.text().contains("revoked") && request.headers["authorization"].ends_with(".1") => {
            fails(401, "Expired")
        }
        _ => says("Done."),
    })
}

fn lathe(project: &Project, server: &ScriptedModel, arguments: &[&str]) -> Lathe {
    project.bare(arguments).env("LATHE_CODEX_AUTH_URL", &server.url).env("LATHE_CODEX_BASE_URL", &server.url)
}

fn state(project: &Project) -> Value {
    project.ask(&["auth", "status", "--json"]).exits(0).json()["providers"]["codex"]["state"].clone()
}

#[test]
fn a_sign_in_waits_slows_down_and_is_then_used_with_no_other_setting() {
    let pending = json!({"error": {"code": "deviceauth_authorization_pending"}});
    let (project, server) =
        (project(&[]), server(vec![(403, json!({})), (400, pending), (400, json!({"error": "slow_down"}))], 3600));
    let login = lathe(&project, &server, LOGIN).run().exits(0).stdout;
    ["/codex/device", "AB-12", "15 minutes", "phishing"].iter().for_each(|part| assert_has(&login, part));
    assert!((server.requests()[4].arrived - server.requests()[3].arrived).as_secs() >= 5);
    assert_eq!(project.shell("stat -c %a ~/.lathe/credentials.json"), "600\n");

    assert_eq!(lathe(&project, &server, &["--json", "hi"]).run().exits(0).result()["model"], "codex/gpt-6.2-sol");
    let last = server.last_request();
    assert_eq!(
        [&last.path, &last.headers["chatgpt-account-id"], &last.headers["originator"]],
        ["/responses", "acct", "lathe"]
    );
    let shown = [&["auth", "status"][..], &["keys"], &["info"], &["status"]]
        .map(|command| project.ask(command).exits(0).stdout);
    [CLAIMS, "made-up-refresh"].iter().for_each(|secret| assert_lacks(&(shown.concat() + &login), secret));

    project.ask(&["logout"]).exits(0);
    assert_has(&lathe(&project, &server, &["hi"]).run().exits(3).stderr, "lathe auth login codex --device");
}

#[test]
fn a_denied_or_expired_code_saves_nothing_and_a_half_typed_command_says_the_whole() {
    let project = project(&[]);
    for (status, code, words) in [(403, "access_denied", "was denied"), (400, "expired_token", "has expired")] {
        let server = server(vec![(status, json!({"error": code}))], 3600);
        assert_has(&lathe(&project, &server, LOGIN).run().exits(3).stderr, words);
    }
    let short_lived = json!({"device_auth_id": "d", "user_code": "u", "interval": 0, "expires_in": 0.3});
    let server =
        ScriptedModel::answering(|_| fails(404, "Wait")).serving("/api/accounts/deviceauth/usercode", short_lived);
    assert_has(&lathe(&project, &server, LOGIN).run().exits(3).stderr, "has expired");
    assert_eq!(state(&project), "signed-out");
    for typed in [&LOGIN[..2], &LOGIN[..3], &["auth", "login", "other", "--device"]] {
        assert_has(&project.ask(typed).exits(2).stderr, "lathe auth login codex --device");
    }
}

#[test]
fn runs_that_race_refresh_once() {
    let (project, server) = (project(&[]), server(Vec::new(), 1));
    lathe(&project, &server, LOGIN).run().exits(0);
    assert_eq!(state(&project), "needs-refresh");
    let runs: Vec<_> = (0..10).map(|_| lathe(&project, &server, &["hi"]).start()).collect();
    runs.into_iter().for_each(|run| drop(run.finish().exits(0)));
    assert_eq!(server.requests().iter().filter(|request| request.path == "/oauth/token").count(), 2);
}

#[test]
fn a_token_that_is_refused_early_is_renewed_and_a_spent_sign_in_says_so() {
    let (project, server) = (project(&[]), server(Vec::new(), 3600));
    lathe(&project, &server, LOGIN).run().exits(0);
    let first = project.read("../home/.lathe/credentials.json");
    lathe(&project, &server, &["run", "revoked"]).run().exits(0);

    project.write("../home/.lathe/credentials.json", first);
    assert_has(
        &lathe(&project, &server, &["run", "revoked"]).run().exits(3).stderr,
        "has ended; run `lathe auth login",
    );
    assert_eq!(state(&project), "needs-login");
}
