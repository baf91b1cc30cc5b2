//! Where lathe works and by which rules, as settings and flags have it. A run and a command both start from this.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use lathe_config::{Home, Layers, Project, Settings, Vault, user_home, variable};
use lathe_index::Place;
use lathe_policy::{Decision, Effect, LivePolicy, Policy, Rules};
use lathe_protocol::{ApprovalMode, BenchmarkProfile, Failure, Reasoning, SandboxChoice};
use lathe_providers::{Model, OTHER_SECRET_VARIABLES, Providers};
use lathe_shell::{Credentials, Grounds, Sandbox, Shell};
use lathe_store::{Deleted, Store, session_folder};
use lathe_tools::{Context, Safekeeping};
use lathe_workspace::undo::{History, Recorder, Scope, forget_sessions};
use lathe_workspace::{Secrets, Workspace, resolve};

use crate::CLEAN_UP_COMMAND;
use crate::disk::RealDisk;

const UNDO_FOLDER: &str = "undo";
/// A shorter key is a stand-in for a local server, and would match ordinary text.
const SHORTEST_KEY: usize = 8;

#[derive(Clone, Default)]
pub struct SiteOptions {
    pub config: Option<PathBuf>,
    pub workspace: Option<PathBuf>,
    pub added_folders: Vec<PathBuf>,
    /// What flags say. It goes over every other layer.
    pub settings: Settings,
    pub auto_approve: bool,
    pub benchmark_profile: Option<BenchmarkProfile>,
}

impl SiteOptions {
    pub fn root(&self) -> Result<PathBuf, Failure> {
        folder("--workspace", self.workspace.as_deref().unwrap_or(Path::new(".")))
    }
}

pub struct Site {
    pub home: Home,
    pub project: Project,
    pub layers: Layers,
    /// The layers, merged.
    pub settings: Settings,
    pub(crate) flags: Settings,
    pub providers: Arc<Providers>,
    pub policy: Policy,
    pub benchmark_profile: Option<BenchmarkProfile>,
}

impl Site {
    pub fn load(options: SiteOptions) -> Result<Self, Failure> {
        Self::load_with(options, None)
    }

    /// `project` is its settings as they were read earlier.
    pub(crate) fn load_with(options: SiteOptions, project: Option<Project>) -> Result<Self, Failure> {
        let home = Home::locate(options.config.as_deref())?;
        let root = options.root()?;
        let project = project.map_or_else(|| Project::load(&home, &root), Ok)?;
        let (layers, vault) = (Layers::load(&home, &project)?, Vault::read(&home)?);
        Self::new(home, root, project, layers, vault, options)
    }

    /// For looking at sessions, which belong to exactly the folder that they began in. It needs no settings.
    pub fn of_sessions(options: SiteOptions) -> Result<Self, Failure> {
        let (home, root) = (Home::locate(options.config.as_deref())?, options.root()?);
        Self::new(home, root.clone(), Project::without_settings(&root), Layers::default(), Vault::default(), options)
    }

    /// For looking at what runs have left. It needs no settings, which a run may have broken, and in a subfolder of
    /// a repository it takes the nearest folder above where lathe has changed files.
    pub fn of_past_runs(options: SiteOptions) -> Result<Self, Failure> {
        let home = Home::locate(options.config.as_deref())?;
        let here = options.root()?;
        let project = Project::without_settings(&here);
        let mut folders = here.ancestors().take_while(|folder| folder.starts_with(project.top()));
        let root = folders.find(|folder| home.entry_for(UNDO_FOLDER, folder).exists()).unwrap_or(&here).to_owned();
        Self::new(home, root, project, Layers::default(), Vault::default(), options)
    }

    fn new(
        home: Home,
        root: PathBuf,
        project: Project,
        layers: Layers,
        vault: Vault,
        options: SiteOptions,
    ) -> Result<Self, Failure> {
        let added = options.added_folders.iter().map(|added| folder("--add-dir", added));
        let roots = [Ok(root)].into_iter().chain(added).collect::<Result<Vec<_>, _>>()?;
        let (layers, flags) = (layers.with_flags(options.settings.clone()), options.settings);
        let mut settings = layers.merged();
        let providers = Arc::new(Providers::load(&home, &settings, vault)?);
        if let Some(BenchmarkProfile::TerminalBench) = options.benchmark_profile {
            settings.approval_mode =
                settings.approval_mode.filter(|mode| mode.is_read_only()).or(Some(ApprovalMode::FullAuto));
            settings.sandbox = Some(SandboxChoice::Auto);
        }
        let policy = Policy {
            mode: settings.approval_mode.unwrap_or_default(),
            sandbox: settings.sandbox.unwrap_or_default(),
            sandbox_works: Sandbox::works(),
            auto_approve: options.auto_approve,
            trusted: project.is_trusted(),
            rules: Rules {
                allow: settings.allow_commands.clone(),
                disallow: settings.disallow_commands.clone(),
                deny: settings.deny_commands.clone(),
                allow_edits: settings.allow_edits.clone(),
                permits: Vec::new(),
            },
            roots,
            home: user_home().map(|home| resolve(&home)),
            state_folder: resolve(&home.folder),
        };
        Ok(Self {
            home,
            project,
            layers,
            settings,
            flags,
            providers,
            policy,
            benchmark_profile: options.benchmark_profile,
        })
    }

    pub fn root(&self) -> &Path {
        &self.policy.roots[0]
    }

    pub fn workspace(&self) -> Workspace {
        Workspace::new(self.root().to_owned(), self.policy.home.clone())
    }

    /// What the gate would say in a new session. Nothing is run or written.
    pub fn judge(&self, effect: &Effect) -> Decision {
        // A guard saves itself only into a session's folder, and this one has none.
        let context = self.context("none");
        self.policy.decide(effect, &RealDisk { context, policy: self.policy.clone() })
    }

    /// `None` if no turn has changed anything here.
    pub fn history(&self) -> Result<Option<History>, Failure> {
        let scope = self.undo_scope();
        scope.archive_folder.exists().then(|| History::open(scope)).transpose().map_err(Failure::error)
    }

    /// In every workspace, since a session can be continued in any.
    pub fn forget_undo_of(&self, sessions: &[Deleted]) -> Result<(), Failure> {
        let folders = std::fs::read_dir(self.home.folder.join(UNDO_FOLDER)).into_iter().flatten().flatten();
        let mut scopes = folders
            .filter(|_| !sessions.is_empty())
            .map(|folder| Scope { archive_folder: folder.path(), ..self.undo_scope() });
        scopes.try_for_each(|scope| forget_sessions(scope, sessions)).map_err(Failure::error)
    }

    pub(crate) fn context(&self, session_id: &str) -> Arc<Context> {
        let Policy { roots, home, state_folder, .. } = self.policy.clone();
        let session_folder = session_folder(&state_folder, session_id);
        let is_passed = |name: &str| self.settings.pass_env.iter().any(|passed| passed == name);
        let (secret_variables, keys) = (|| self.providers.secret_variables(), self.provider_keys());
        let passed_keys: Vec<_> = self.settings.pass_env.iter().filter_map(|name| variable(name)).collect();
        let kept_keys: Vec<_> = keys.iter().filter(|key| !passed_keys.contains(key)).cloned().collect();
        let copies =
            std::env::vars_os().filter(|(_, value)| kept_keys.iter().any(|key| value.to_string_lossy().contains(key)));
        let unless_passed = |name: &OsString| !is_passed(&name.to_string_lossy());
        let shell = Shell {
            hidden_variables: secret_variables()
                .map(OsString::from)
                .chain(copies.map(|(name, _)| name))
                .filter(unless_passed)
                .collect(),
            hidden_when_confined: OTHER_SECRET_VARIABLES
                .split_whitespace()
                .map(OsString::from)
                .filter(unless_passed)
                .collect(),
            sandbox: Sandbox::new(
                Grounds { roots: roots.clone(), home, session_folder: session_folder.clone() },
                self.credentials(Some(&session_folder), kept_keys),
            ),
            log_folder: session_folder.clone(),
            clean_up: vec![CLEAN_UP_COMMAND.into(), self.root().into(), session_folder.clone().into()],
            leaves_services: self.benchmark_profile.is_some(),
            background: Default::default(),
        };
        let recorder = Recorder::new(self.undo_scope(), session_id.into());
        let settings_file = std::path::absolute(&self.home.settings_file).unwrap_or_default();
        let (store_folder, id) = (self.home.folder.clone(), session_id.to_owned());
        let recall = move |number| {
            Store::open(&store_folder)
                .and_then(|store| store.record(&store.find(&id)?, number))
                .map_err(|error| error.to_string())
        };
        Arc::new(Context {
            recall: Box::new(recall),
            workspace: self.workspace(),
            knowledge: self.knowledge(),
            shell,
            secrets: self.secrets(),
            safekeeping: Mutex::new(Safekeeping::new(recorder, roots, settings_file, state_folder, session_folder)),
            policy: LivePolicy::new(self.policy.clone()),
            takes_images: false.into(),
        })
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::new(self.provider_keys(), &self.policy.roots, &self.policy.state_folder)
    }

    pub(crate) fn provider_keys(&self) -> Vec<String> {
        let keys =
            self.providers.secret_variables().filter_map(variable).chain(self.providers.vault.secrets().cloned());
        keys.filter(|key| key.len() >= SHORTEST_KEY).collect()
    }

    /// The flag goes over what is saved for the model, and that over what is saved for all.
    pub fn reasoning_of(&self, model: &Model) -> Reasoning {
        self.flags.reasoning.or(model.saved_reasoning()).or(self.settings.reasoning).unwrap_or_default()
    }

    fn credentials(&self, session_folder: Option<&Path>, provider_keys: Vec<String>) -> Credentials {
        let workspace = self.workspace();
        let allowed = self.settings.allow_read.iter().map(|written| resolve(&workspace.locate(written)));
        let allowed = allowed.chain(session_folder.map(Path::to_owned)).collect();
        Credentials::new(self.policy.home.clone(), self.policy.state_folder.clone(), allowed, provider_keys)
    }

    pub fn knowledge(&self) -> Place {
        Place { scope: self.undo_scope(), folder: self.home.entry_for("index", self.root()), embedder: self.embedder() }
    }

    fn undo_scope(&self) -> Scope {
        let credentials = self.credentials(None, Vec::new());
        Scope {
            roots: self.policy.roots.clone(),
            archive_folder: self.home.entry_for(UNDO_FOLDER, self.root()),
            is_private: Arc::new(move |path| credentials.covers(path)),
        }
    }
}

fn folder(flag: &str, path: &Path) -> Result<PathBuf, Failure> {
    let found = path.canonicalize().ok().filter(|found| found.is_dir());
    found.ok_or_else(|| Failure::usage(format!("{flag}: there is no folder {}; check the path", path.display())))
}
