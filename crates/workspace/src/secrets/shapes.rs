//! What secrets look like.

use std::ops::Range;

use memchr::memmem;

use super::SHORTEST;

/// How tokens begin, and the least number of characters that follow.
const TOKENS: &[(&[&str], usize)] = &[
    (&["sk-", "xai-", "gsk_", "pplx-", "csk-", "hf_", "r8_"], 20),
    (&["sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"], 16),
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "npm_", "pypi-", "dckr_pat_"], 20),
    (&["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"], 10),
    (&["AIza", "ya29.", "GOCSPX-", "SG.", "dop_v1_", "shpat_", "hvs.", "AGE-SECRET-KEY-"], 24),
];
const SECRET_WORDS: &[&str] =
    &["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "CREDENTIALS", "AUTH"];
const SOLID_TOKENS: &[&str] = &["hf_", "npm_", "r8_", "gsk_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_"];
/// What may follow the telling word in a name, besides a number. `KEY_VAULT_REGION` is no secret.
const QUALIFIERS: &[&str] =
    &["BASE", "VALUE", "PROD", "PRODUCTION", "STAGING", "DEV", "TEST", "LIVE", "OLD", "NEW", "B64"];

pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<_> = runs(text, 0..text.len(), |byte| is_in_name(byte) || b"-.".contains(&byte))
        .filter_map(|word| token(text, word))
        .collect();
    found.extend(url_passwords(text));
    found.extend(assignments(text));
    found.extend(private_keys(text));
    found
}

/// The parts of a variable's value to mask wherever they turn up.
pub fn secrets_in_variable<'a>(name: &str, value: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = value.lines().map(str::trim).filter(|line| !line.starts_with(['/', '-']) && !line.contains("://"));
    let whole = is_secret_name(name).then_some(lines).into_iter().flatten();
    whole.chain(url_passwords(value).map(|place| &value[place])).filter(|part| is_unguessable(part))
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    let is_qualifier = |word: &&str| QUALIFIERS.contains(word) || word.bytes().all(|byte| byte.is_ascii_digit());
    let last = name.rsplit('_').find(|word| !is_qualifier(word)).unwrap_or_default();
    (SECRET_WORDS.contains(&last) || last.ends_with("PASSWORD")) && !name.contains("PUBLIC")
}

/// To mask `postgres` or `changeme` everywhere would make code unreadable, and would protect nothing.
fn is_unguessable(value: &str) -> bool {
    let is_word = value.bytes().all(|byte| byte.is_ascii_lowercase() || b"_-.".contains(&byte));
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() >= if is_word || is_number { 16 } else { SHORTEST }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// The longest stretches of `within` whose bytes all belong.
fn runs(text: &str, within: Range<usize>, belongs: impl Fn(u8) -> bool) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (&text.as_bytes()[..within.end], within.start);
    std::iter::from_fn(move || {
        let start = at + bytes[at..].iter().position(|byte| belongs(*byte))?;
        at = start + bytes[start..].iter().take_while(|byte| belongs(**byte)).count();
        Some(start..at)
    })
}

fn token(text: &str, place: Range<usize>) -> Option<Range<usize>> {
    let word = Some(&text[place.clone()]).filter(|word| word.len() >= 15)?;
    // In a diff, a removed line starts with a dash.
    let start = place.end - word.trim_start_matches(['-', '.']).len();
    let word = text[start..place.end].trim_end_matches('.');
    // Names such as `sk-learn-compatible-estimator` have neither.
    let is_random = |rest: &str| {
        rest.bytes().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase()) || !rest.contains(['-', '_', '.'])
    };
    let has_start = |(starts, least): &(&[&str], usize)| {
        let fits = |start: &&str| {
            // Names in code start with these too, and go on in words.
            let is_solid =
                |rest: &str| !SOLID_TOKENS.contains(start) || rest.bytes().all(|byte| byte.is_ascii_alphanumeric());
            word.strip_prefix(start).is_some_and(|rest| rest.len() >= *least && is_random(rest) && is_solid(rest))
        };
        starts.iter().any(fits)
    };
    let is_aws = word.len() == 20
        && (word.starts_with("AKIA") || word.starts_with("ASIA"))
        && !word.contains(|c: char| c.is_ascii_lowercase() || c == '_');
    let is_jwt = word.starts_with("eyJ") && word.contains(".eyJ");
    (is_aws || is_jwt || TOKENS.iter().any(has_start)).then_some(start..start + word.len())
}

/// `scheme://user:PASSWORD@host`
fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    memmem::find_iter(text.as_bytes(), "://").filter_map(|at| {
        let rest = &text[at + 3..];
        let authority =
            &rest[..rest.find(|c: char| c.is_whitespace() || "/?#\"'`<>".contains(c)).unwrap_or(rest.len())];
        let (user, password) =
            authority.rsplit_once('@').filter(|(_, host)| !host.starts_with("sha256:"))?.0.split_once(':')?;
        let start = at + 3 + user.len() + 1;
        (password.len() >= 6
            && !password.contains(['$', '{'])
            && !matches!(password, "password" | "postgres")
            && password != user)
            .then_some(start..start + password.len())
    })
}

/// `API_KEY=VALUE` as in an environment, and the lines of AWS's and npm's own files.
fn assignments(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'=', text.as_bytes()).filter_map(|at| {
        let before = text[..at].strip_suffix(' ').unwrap_or(&text[..at]);
        let name = &before[before.len() - before.bytes().rev().take_while(|byte| is_in_name(*byte)).count()..];
        let is_variable =
            before.len() == at && name.len() > 2 && !name.contains(char::is_lowercase) && is_secret_name(name);
        let is_known = || {
            ["aws_secret_access_key", "aws_session_token", "_authToken"]
                .iter()
                .any(|known| name.eq_ignore_ascii_case(known))
        };
        let rest = (is_variable || is_known())
            .then(|| text[at + 1..].trim_start_matches(' ').trim_start_matches(['"', '\'']))?;
        let value = rest.split(|c: char| c.is_whitespace() || "\"'`;,\\␀".contains(c)).next()?;
        let is_code = value.contains(['(', '[', '{', '$', '<'])
            || value.starts_with(['/', '='])
            || !value.contains(|c: char| c.is_ascii_digit());
        let start = text.len() - rest.len();
        (is_unguessable(value) && !is_code).then_some(start..start + value.len())
    })
}

/// Each line of the key apart, so that line numbers and line ends stay as they are.
fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    const MARK: &str = "PRIVATE KEY";
    const LONGEST_KEY: usize = 16 * 1024;
    let beginnings = memmem::find_iter(text.as_bytes(), MARK)
        .filter(|at| text[text.floor_char_boundary(at.saturating_sub(24))..*at].contains("-BEGIN "));
    beginnings.flat_map(|at| {
        let body = &text.as_bytes()[at..text.len().min(at + LONGEST_KEY)];
        let end = at + memmem::find(body, b"-END ").unwrap_or(body.len());
        let lines = runs(text, at..end, |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
        // Its lines are long and follow each other, which code that only mentions a key does not.
        let (mut last_end, mut has_begun) = (at, false);
        lines.filter(move |line| {
            let is_of_key = if has_begun {
                line.len() >= 12 && line.start - last_end < 100
            } else {
                line.len() >= 40 && line.start - last_end < 200
            };
            if is_of_key {
                (last_end, has_begun) = (line.end, true);
            }
            is_of_key
        })
    })
}
