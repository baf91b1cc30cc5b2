//! The files that hold the user's credentials, which neither commands nor file tools may read.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use lathe_config::text_or_empty;
use rustix::fs::Access;

/// Relative to the home folder, separated by blanks.
const IN_HOME: &str = "
    .ssh .gnupg .password-store .pki .netrc .git-credentials .pgpass .my.cnf .vault-token .env
    .aws .azure .kube .oci .s3cfg .boto .docker/config.json .terraformrc .terraform.d/credentials.tfrc.json
    .pulumi/credentials.json .pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials
    .m2/settings-security.xml .cache/huggingface/token .huggingface/token
    .config/gcloud .config/gh .config/glab-cli .config/hub .config/git/credentials .config/doctl .config/rclone
    .config/op .config/sops .config/containers/auth.json .config/github-copilot .local/share/keyrings
    .mozilla .config/google-chrome .config/chromium .config/BraveSoftware .Xauthority
    .bash_history .zsh_history .python_history .psql_history .mysql_history .local/share/fish/fish_history
    .lathe .claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json .pi/agent/auth.json
    .local/share/opencode/auth.json";
const IN_SYSTEM: &[&str] = &["/etc/shadow", "/etc/gshadow", "/etc/ssl/private", "/run/secrets"];
/// Variables that say where credentials are.
const POINTERS: &[&str] = &[
    "GOOGLE_APPLICATION_CREDENTIALS",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "KUBECONFIG",
    "GNUPGHOME",
];
/// Variables that move a folder of the home folder's, and the credentials in it along.
const MOVES: &[(&str, &str)] = &[
    ("CARGO_HOME", ".cargo"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_CACHE_HOME", ".cache"),
    ("DOCKER_CONFIG", ".docker"),
    ("GH_CONFIG_DIR", ".config/gh"),
    ("CLOUDSDK_CONFIG", ".config/gcloud"),
    ("AZURE_CONFIG_DIR", ".azure"),
    ("HF_HOME", ".cache/huggingface"),
    ("CODEX_HOME", ".codex"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
];
/// Where people export their keys. These are hidden only if they hold one.
const START_UP_FILES: &str = "
    .bashrc .bash_profile .bash_aliases .profile .zshrc .zshenv .zprofile .envrc .config/fish/config.fish
    .config/fish/fish_variables .claude/settings.json /etc/environment";
const NPM_SETTINGS: &str = ".npmrc";

#[derive(Default)]
pub struct Credentials {
    home: Option<PathBuf>,
    state_folder: PathBuf,
    /// What may be read after all: what the user has named, and the session's own folder.
    pub(super) allowed: Vec<PathBuf>,
    provider_keys: Vec<String>,
    places: OnceLock<Vec<PathBuf>>,
}

impl Credentials {
    pub fn new(
        home: Option<PathBuf>,
        state_folder: PathBuf,
        allowed: Vec<PathBuf>,
        provider_keys: Vec<String>,
    ) -> Self {
        Self { home, state_folder, allowed, provider_keys, places: OnceLock::new() }
    }

    /// `path` is resolved.
    pub fn covers(&self, path: &Path) -> bool {
        let depth_in = |places: &[PathBuf]| {
            let bytes = path.as_os_str().as_encoded_bytes();
            let holds =
                |place: &&PathBuf| bytes.starts_with(place.as_os_str().as_encoded_bytes()) && path.starts_with(place);
            places.iter().filter(holds).map(|place| place.as_os_str().len()).max()
        };
        // lathe's own process could read its keys there.
        let is_of_a_process = || {
            let first = path.strip_prefix("/proc").ok().and_then(|inside| inside.iter().next());
            first.is_some_and(|name| name.as_encoded_bytes()[0].is_ascii_digit()) && !path.ends_with("status")
        };
        depth_in(self.places()) > depth_in(&self.allowed) || is_of_a_process()
    }

    pub fn is_allowed(&self, path: &Path) -> bool {
        self.allowed.iter().any(|allowed| allowed == path)
    }

    /// In the home folder also those that do not exist, since they may later.
    pub(super) fn places(&self) -> &[PathBuf] {
        self.places.get_or_init(|| {
            let mut places: Vec<PathBuf> = IN_SYSTEM
                .iter()
                .map(PathBuf::from)
                .filter(|place| rustix::fs::access(place, Access::READ_OK).is_ok())
                .collect();
            places.push(self.state_folder.clone());
            places.extend(
                POINTERS.iter().filter_map(env::var_os).flat_map(|list| env::split_paths(&list).collect::<Vec<_>>()),
            );
            for (folder, usual) in
                MOVES.iter().filter_map(|(variable, usual)| Some((PathBuf::from(env::var_os(variable)?), usual)))
            {
                let inside = IN_HOME.split_whitespace().filter_map(|name| Path::new(name).strip_prefix(usual).ok());
                places.extend(inside.map(|name| folder.join(name).components().collect()));
            }
            if let Some(home) = &self.home {
                // People keep their keys with their other dotfiles, and link to them.
                let entries = [".ssh", ".aws", ".kube"]
                    .into_iter()
                    .flat_map(|name| fs::read_dir(home.join(name)).into_iter().flatten().flatten());
                places.extend(entries.map(|entry| entry.path()).filter(|path| path.is_symlink() && path.is_file()));
                places.extend(IN_HOME.split_whitespace().map(|name| home.join(name)));
                places.extend(
                    START_UP_FILES.split_whitespace().map(|name| home.join(name)).filter(|file| self.holds_key(file)),
                );
                places
                    .extend(Some(home.join(NPM_SETTINGS)).filter(|file| text_or_empty(file).lines().any(is_npm_login)));
            }
            // People call a virtual environment `.env`, too.
            places.retain(|place| place.is_absolute() && !(place.ends_with(".env") && place.is_dir()));
            let resolve = |place: PathBuf| if place.exists() { place.canonicalize().unwrap_or(place) } else { place };
            let is_whole_home = |place: &PathBuf| {
                place.starts_with("/dev") || self.home.as_ref().is_some_and(|home| home.starts_with(place))
            };
            places
                .into_iter()
                .map(resolve)
                .filter(|place| !is_whole_home(place) || *place == self.state_folder)
                .collect()
        })
    }

    pub(super) fn holds_key(&self, file: &Path) -> bool {
        let text = text_or_empty(file);
        self.provider_keys.iter().any(|key| text.contains(key))
    }

    /// npm keeps its registry beside its tokens, so commands get a copy without the tokens.
    pub(super) fn stand_ins(&self, folder: &Path) -> Vec<(&'static str, PathBuf)> {
        let stand_in = || {
            let file = self.home.as_ref()?.join(NPM_SETTINGS).canonicalize().ok().filter(|file| self.covers(file))?;
            let kept: String =
                text_or_empty(&file).lines().filter(|line| !is_npm_login(line)).flat_map(|line| [line, "\n"]).collect();
            let copy = folder.join("npmrc");
            fs::write(&copy, kept).ok().map(|()| ("NPM_CONFIG_USERCONFIG", copy))
        };
        stand_in().into_iter().collect()
    }
}

/// A line that takes its token from a variable holds none.
fn is_npm_login(line: &str) -> bool {
    (line.contains("_auth") || line.contains("_password")) && !line.contains("${")
}
