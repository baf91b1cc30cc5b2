//! Commands that delete, publish, force-push or discard work. No sandbox makes these safe.

use crate::places::Places;
use crate::script::Script;
use crate::word::{Command, Word};
use crate::{deleting, discarding, rules};

/// Programs, how many operands deep their subcommands go, and those that publish or destroy what undo cannot restore.
const REMOTE_EFFECTS: &[(&[&str], usize, &[&str])] = &[
    (&["npm", "pnpm", "yarn", "bun", "deno", "lerna", "vsce"], 2, &["publish", "unpublish", "deprecate"]),
    (&["cargo"], 2, &["publish", "yank"]),
    (&["twine"], 1, &["upload"]),
    (&["poetry", "uv", "flit", "hatch", "pdm", "maturin", "dart"], 2, &["publish"]),
    (&["gradle", "gradlew"], 8, &["publish"]),
    (&["mvn", "mvnw"], 8, &["deploy", "release:perform"]),
    (&["gem"], 1, &["push", "yank"]),
    (&["nuget", "dotnet"], 2, &["push", "delete"]),
    (&["docker", "podman"], 2, &["push", "prune", "rm", "rmi"]),
    (&["helm"], 1, &["push", "uninstall", "delete"]),
    (&["gh", "glab"], 2, &["create", "merge", "delete", "upload", "comment", "close"]),
    (&["kubectl", "oc"], 3, &["delete", "apply", "drain"]),
    (&["terraform", "tofu", "pulumi", "cdk"], 1, &["apply", "destroy", "up", "deploy"]),
    (&["aws"], 4, &["rm", "rb", "delete", "terminate", "deploy"]),
    (&["gcloud", "gsutil", "az"], 5, &["rm", "delete", "deploy"]),
    (&["vercel", "netlify", "fly", "flyctl", "firebase", "wrangler"], 2, &["deploy", "publish", "destroy", "delete"]),
    (&["rclone"], 1, &["delete", "purge", "sync"]),
    (&["redis-cli"], 5, &["flushall", "flushdb"]),
];
/// More of those, written as deny rules are.
const OTHER_EFFECTS: &str = "
    prisma migrate reset, prisma db push --force-reset, python manage.py flush, django-admin flush, alembic downgrade,
    sqlx database reset, sqlx database drop, diesel database reset, rails db:drop, rails db:reset, rake db:drop,
    rake db:reset, dotnet ef database drop, docker compose down -v, docker compose down --volumes,
    docker-compose down -v, docker build --push, docker buildx build --push, aws s3 sync --delete,
    changeset publish, semantic-release, gh-pages, vercel --prod, cargo release --execute, goreleaser release,
    mkdocs gh-deploy, gh workflow run, gh api -f, gh api -F, gh api -X DELETE, gh api -X POST, gh api -X PUT,
    make deploy, make publish, npm run deploy, npm run release, npm run db:reset, pnpm deploy, pnpm run deploy,
    pnpm release, yarn deploy, yarn release";
const SQL_CLIENTS: &[&str] = &["psql", "mysql", "mariadb", "sqlite3", "sqlcmd"];
const SQL_DELETES: &[&str] = &["drop table", "drop database", "drop schema", "truncate ", "delete from"];
const HARMLESS_DEVICES: &[&str] = &["null", "zero", "std", "fd/", "tty", "shm/", "tcp/", "udp/"];

#[derive(Debug, PartialEq)]
pub enum Danger {
    /// Refused in every mode.
    Forbidden(String),
    Asks(String),
}

pub fn gravest(dangers: impl Iterator<Item = Danger>) -> Option<Danger> {
    dangers.min_by_key(|danger| matches!(danger, Danger::Asks(_)))
}

/// The gravest danger in a script that has been unwrapped.
pub fn danger(script: &Script, places: &Places<'_>) -> Option<Danger> {
    let to_device =
        script.outputs.iter().find(|target| is_device(&target.text)).map(|_| "it overwrites a device".into());
    let other = || to_device.or_else(|| script.each().find_map(|command| danger_of(command, script, places)));
    deleting::danger(script, places).or_else(|| other().map(Danger::Asks))
}

fn danger_of(command: Command<'_>, script: &Script, places: &Places<'_>) -> Option<String> {
    let says = |what: &str| Some(what.to_owned());
    let has_word = |test: &dyn Fn(&str) -> bool| command.arguments().iter().any(|word| test(&word.text));
    match command.program() {
        "git" => discarding::danger(command, places),
        "rsync" if has_word(&|word| word.starts_with("--del") || word == "--remove-source-files") => {
            says("it deletes files")
        }
        "dd" if has_word(&|word| word.strip_prefix("of=").is_some_and(is_device)) => says("it overwrites a device"),
        "mv" if has_word(&|word| word == "/dev/null") => says("it deletes files"),
        program if program.starts_with("mkfs") || program == "wipefs" => says("it erases a device"),
        "shutdown" | "reboot" | "poweroff" | "halt" => says("it stops the machine"),
        "crontab" if command.has(&["-r"]) => says("it deletes the user's scheduled jobs"),
        "dropdb" => says("it deletes a database"),
        program if SQL_CLIENTS.contains(&program) && !has_word(&|word| word == ":memory:") => {
            let sql = (Word::join(command.arguments()) + &script.fed_text.concat()).to_lowercase();
            SQL_DELETES.iter().any(|words| sql.contains(words)).then(|| "it deletes from a database".into())
        }
        "curl" if has_word(&|word| word.trim_start_matches("-X") == "DELETE") => {
            let is_local = has_word(&|word| word.contains("localhost") || word.contains("127.0.0.1"));
            (!is_local).then(|| "it deletes on another machine".into())
        }
        program => {
            let is_rehearsal = has_word(&|word| {
                matches!(word, "--dry-run" | "--dryrun" | "--dry-run=client" | "--help" | "--snapshot")
            });
            let mut others = OTHER_EFFECTS
                .split(',')
                .map(str::trim)
                .filter(|rule| program.starts_with(rule.split(' ').next().unwrap_or_default()));
            let what =
                remote_effect(command).or_else(|| others.find(|rule| rules::matches(rule, command)).map(str::to_owned));
            what.filter(|_| !is_rehearsal).map(|what| format!("`{what}` publishes or deletes what undo cannot restore"))
        }
    }
}

/// The program and its subcommands, up to the one that is listed.
fn remote_effect(command: Command<'_>) -> Option<String> {
    let program = command.program();
    let (_, depth, listed) = REMOTE_EFFECTS.iter().find(|(programs, ..)| programs.contains(&program))?;
    let is_listed = |word: &&str| {
        // The AWS CLI joins the verb to its object, as in `delete-bucket`.
        let verb = if program == "aws" { word.split('-').next().unwrap_or_default() } else { word };
        listed.iter().any(|listed| listed.eq_ignore_ascii_case(verb))
    };
    // `cargo test publish` runs a test of that name.
    let takes_names = |word: &&str| *depth <= 2 && matches!(*word, "test" | "install" | "add" | "exec" | "search");
    let verbs: Vec<_> = command.verbs(*depth).into_iter().take_while(|word| !takes_names(word)).collect();
    Some(format!("{program} {}", verbs[..=verbs.iter().position(is_listed)?].join(" ")))
}

fn is_device(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|name| !HARMLESS_DEVICES.iter().any(|start| name.starts_with(start)))
}
