//! What part a file plays, by its path.

use serde::Serialize;

use crate::{Language, terms};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    Source,
    Test,
    Example,
    Docs,
    /// Settings, data and all else.
    Other,
    /// Somebody else's code.
    Vendored,
}

const OTHER_SOURCE: &str = "vue svelte astro scala groovy sh bash zsh lua pl pm ex exs erl hs ml mli dart zig nim r jl m mm sql css scss \
    html proto graphql clj fs vb s asm";
const DOCS: &str = "md mdx rst txt adoc org";
const WORDS: &[(Role, &str)] = &[
    (Role::Test, "test tests tested spec specs testcase fixture fixtures"),
    (Role::Docs, "doc docs documentation documented readme guide manual changelog tutorial"),
    (Role::Example, "example examples sample demo benchmark benchmarks"),
    (Role::Other, "config configuration settings manifest workflow ci dependencies dockerfile makefile"),
];

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

impl Role {
    pub const ALL: [Self; 6] = [Self::Source, Self::Test, Self::Example, Self::Docs, Self::Other, Self::Vendored];

    pub fn of(path: &str) -> Self {
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_under = |list: &str| folders.split(['/', '-', '_', '.']).any(|folder| is_in(list, folder));
        let is_named = |list: &str| stem.split(['.', '_', '-']).any(|part| is_in(list, part));
        let is_code = Language::of(name).is_some() || is_in(OTHER_SOURCE, ending);
        if folders.split('/').any(|folder| is_in("vendor third_party third-party thirdparty node_modules", folder)) {
            Self::Vendored
        } else if is_under("test tests testdata testing fixtures spec specs e2e selftests")
            || (is_code && (is_named("test tests spec conftest") || stem.ends_with("Test") || stem.ends_with("Tests")))
        {
            Self::Test
        } else if is_under("example examples samples demo demos bench benches benchmark benchmarks")
            || is_named("bench")
        {
            Self::Example
        } else if is_in(DOCS, ending)
            || folders.split('/').next().is_some_and(|top| is_in("doc docs documentation", top))
        {
            Self::Docs
        } else if is_code {
            Self::Source
        } else {
            Self::Other
        }
    }

    /// How far a query is about files of this role: most if it begins or ends by naming it, and less the longer it is.
    pub(crate) fn wanted_by(self, query: &str) -> f32 {
        let words = Vec::from_iter(terms::identifiers(query));
        let list = WORDS.iter().find(|(role, _)| *role == self).map_or("", |(_, list)| list);
        let is_named = words.iter().any(|word| is_in(list, word));
        let leads = words.iter().take(2).any(|word| is_in(list, word));
        match words.len() {
            _ if self == Self::Source => 0.0,
            ..=8 if is_named => 1.0,
            _ if leads => 0.4,
            _ => 0.0,
        }
    }
}
