//! The packages of a workspace and the references between them, from their manifests. No build tool is run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use crate::{IndexError, Knowledge, Role};

const CARGO_TABLES: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];
const NPM_TABLES: [&str; 4] = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

pub struct Member {
    pub kind: &'static str,
    pub name: String,
    /// Its manifest, or a Go package's folder.
    pub path: String,
    /// Places among the members.
    pub uses: BTreeSet<usize>,
}

/// A member, the key by which others of its kind refer to it, and the keys that it refers to.
type Declared = (Member, String, Vec<String>);

fn declared(kind: &'static str, name: &str, path: &str, key: &str, references: Vec<String>) -> Declared {
    (Member { kind, name: name.into(), path: path.into(), uses: BTreeSet::new() }, key.into(), references)
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn entries<'a>(holder: &'a Value, tables: &'a [&str]) -> impl Iterator<Item = (&'a String, &'a Value)> {
    tables.iter().filter_map(|table| holder[table].as_object()).flatten()
}

fn cargo(path: &str, text: &str) -> Option<Declared> {
    let manifest: Value = toml_edit::de::from_str(text).ok()?;
    let holders =
        [&manifest].into_iter().chain(manifest["target"].as_object().into_iter().flat_map(|targets| targets.values()));
    // Any other is from a registry, even if a member has its name.
    let own = holders
        .flat_map(|holder| entries(holder, &CARGO_TABLES))
        .filter(|(_, how)| how["path"].is_string() || how["workspace"] == true);
    let name = manifest["package"]["name"].as_str()?;
    Some(declared(
        "Cargo",
        name,
        path,
        name,
        own.map(|(key, how)| how["package"].as_str().unwrap_or(key).into()).collect(),
    ))
}

fn npm(path: &str, text: &str) -> Option<Declared> {
    let manifest: Value = serde_json::from_str(text).ok()?;
    let name = manifest["name"].as_str().unwrap_or(path);
    Some(declared("npm", name, path, name, entries(&manifest, &NPM_TABLES).map(|(name, _)| name.clone()).collect()))
}

fn dotnet(path: &str, text: &str) -> Option<Declared> {
    let manifest = roxmltree::Document::parse(text).ok()?;
    let references = manifest.descendants().filter(|node| node.tag_name().name() == "ProjectReference");
    let reached = |relative: &str| {
        let mut parts = Vec::new();
        for part in folder_of(path).split('/').chain(relative.trim().split(['/', '\\'])) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                part => parts.push(part),
            }
        }
        parts.join("/").to_lowercase()
    };
    let references =
        references.filter_map(|node| node.attribute("Include")).flat_map(|paths| paths.split(';')).map(reached);
    let (name, _) = path.rsplit('/').next()?.rsplit_once('.')?;
    Some(declared(".NET", name, path, &path.to_lowercase(), references.collect()))
}

impl Knowledge {
    /// In the order of their paths. A manifest that cannot be parsed is left out.
    pub fn members(&self) -> Result<Vec<Member>, IndexError> {
        let is_own = |path: &str| {
            Role::of(path) != Role::Vendored && !path.split('/').any(|part| ["testdata", "fixtures"].contains(&part))
        };
        let (mut all, mut modules, mut packages) = (Vec::new(), HashMap::new(), BTreeMap::<&str, Vec<String>>::new());
        for (at, path) in self.files.iter().map(|file| &*file.path).enumerate() {
            let text = || if is_own(path) { self.root.text(path) } else { String::new() };
            match (path.rsplit('/').next(), path.rsplit('.').next()) {
                (Some("Cargo.toml"), _) => all.extend(cargo(path, &text())),
                (Some("package.json"), _) => all.extend(npm(path, &text())),
                (_, Some("csproj" | "fsproj" | "vbproj")) => all.extend(dotnet(path, &text())),
                (Some("go.mod"), _) => {
                    let name = |line: &str| {
                        Some(line.trim().strip_prefix("module")?.split_whitespace().next()?.replace('"', ""))
                    };
                    modules.extend(text().lines().find_map(name).map(|name| (folder_of(path), name)));
                }
                (_, Some("go")) if is_own(path) && !path.ends_with("_test.go") => {
                    let imports = self.files[at].treatment.is_searched().then(|| self.entry_of(at)).transpose()?;
                    packages
                        .entry(folder_of(path))
                        .or_default()
                        .extend(imports.into_iter().flat_map(|entry| entry.outline.imports));
                }
                _ => {}
            }
        }
        for (folder, imports) in packages {
            let mut above =
                std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| folder_of(folder)));
            if let Some((top, module)) = above.find_map(|top| modules.get_key_value(top)) {
                let name = format!("{module}/{}", folder[top.len()..].trim_start_matches('/'));
                all.push(declared(
                    "Go",
                    name.trim_end_matches('/'),
                    &format!("./{folder}"),
                    name.trim_end_matches('/'),
                    imports,
                ));
            }
        }
        all.sort_by(|one, other| one.0.path.cmp(&other.0.path));
        let places = HashMap::<_, _>::from_iter(
            all.iter().enumerate().map(|(at, (member, key, _))| ((member.kind, key.clone()), at)),
        );
        let linked = |(at, (member, _, references)): (usize, Declared)| {
            let uses = references.into_iter().filter_map(|key| places.get(&(member.kind, key)).copied());
            Member { uses: uses.filter(|used| *used != at).collect(), ..member }
        };
        Ok(all.into_iter().enumerate().map(linked).collect())
    }
}
