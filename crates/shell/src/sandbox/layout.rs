//! What a command may do with each path, under each confinement.

use std::collections::BTreeMap;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use lathe_config::find_program;
use lathe_policy::Confinement;

use super::{Credentials, GitPlaces, Grounds, Sandbox};

/// A program, the variable that moves its folder, that folder, and the caches in it. Those without a slash at the end
/// are files. Installed programs and settings stand beside these, and stay read-only.
const CACHES: &[(&str, &str, &str, &[&str])] = &[
    ("cargo", "CARGO_HOME", ".cargo", &["registry/", "git/", ".package-cache", ".package-cache-mutate"]),
    ("npm", "npm_config_cache", ".npm", &["./"]),
    ("node", "XDG_CACHE_HOME", ".cache", &["node-gyp/", "node/corepack/"]),
    ("pnpm", "XDG_DATA_HOME", ".local/share", &["pnpm/store/"]),
    ("pnpm", "XDG_CACHE_HOME", ".cache", &["pnpm/"]),
    ("yarn", "XDG_CACHE_HOME", ".cache", &["yarn/"]),
    ("yarn", "", ".yarn", &["berry/"]),
    ("bun", "BUN_INSTALL", ".bun", &["install/cache/"]),
    ("deno", "XDG_CACHE_HOME", ".cache", &["deno/"]),
    ("python3", "XDG_CACHE_HOME", ".cache", &["pip/"]),
    ("uv", "XDG_CACHE_HOME", ".cache", &["uv/"]),
    ("poetry", "XDG_CACHE_HOME", ".cache", &["pypoetry/"]),
    ("pre-commit", "XDG_CACHE_HOME", ".cache", &["pre-commit/"]),
    ("go", "XDG_CACHE_HOME", ".cache", &["go-build/"]),
    ("go", "GOPATH", "go", &["pkg/"]),
    ("ccache", "XDG_CACHE_HOME", ".cache", &["ccache/"]),
    ("composer", "XDG_CACHE_HOME", ".cache", &["composer/"]),
    ("mvn", "", ".m2", &["repository/", "wrapper/"]),
    ("java", "GRADLE_USER_HOME", ".gradle", &["caches/", "daemon/", "native/", "wrapper/", ".tmp/"]),
    ("dotnet", "", ".nuget", &["packages/"]),
    ("dotnet", "XDG_DATA_HOME", ".local/share", &["NuGet/"]),
];
/// Variables that name a cache or a build folder outright.
const MOVED_CACHES: &[&str] =
    &["CARGO_TARGET_DIR", "PIP_CACHE_DIR", "UV_CACHE_DIR", "GOCACHE", "GOMODCACHE", "NUGET_PACKAGES"];

/// File tools may open these even if they hold a provider's key, since they mask it.
const ENV_FILES: [&str; 3] = [".env", ".env.local", ".envrc"];

/// What the hardened sandbox can read, besides the workspace. Relative paths are in the home folder.
const SYSTEM_AND_TOOLCHAINS: &str = "
    /usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix /snap /proc /sys /dev
    .cargo .rustup .pyenv .nvm .volta .fnm .bun .deno .rbenv .sdkman .asdf .dotnet go .local/bin .local/lib
    .local/share/mise .local/share/uv .gitconfig .config/git";
const TOOLCHAIN_VARIABLES: &[&str] =
    &["CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR", "JAVA_HOME", "GOROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

/// The deepest entry that holds a path decides. Entries come in order, each after those that hold it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub entries: BTreeMap<PathBuf, Place>,
    /// A change to one of these may change the entries.
    pub sources: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub access: Access,
    /// If not, only mounts enforce it. Landlock would have to split the folders around it, which would cripple a workspace.
    pub is_vital: bool,
    /// `None` if it does not exist. A rule or a mount holds on to the file, and not to its name.
    pub inode: Option<(u64, Option<SystemTime>)>,
}

impl Layout {
    pub fn new(
        confinement: Confinement,
        grounds: &Grounds,
        git: &GitPlaces,
        credentials: &Credentials,
        private_temp: Option<&Path>,
    ) -> Self {
        let mut layout = Self::default();
        let home = grounds.home.as_deref();
        let project = if confinement == Confinement::ReadOnly { Access::Read } else { Access::Write };
        let is_hardened = confinement == Confinement::Hardened;
        layout.set("/".into(), if is_hardened { Access::Hidden } else { Access::Read }, true);
        if let Confinement::Workspace { .. } = confinement {
            let temp = Sandbox::temp_folders();
            temp.iter().for_each(|folder| layout.set(folder.clone(), Access::Write, true));
            // A home folder inside one is no temp file.
            if let Some(home) =
                home.filter(|home| layout.access(home) == Access::Write && temp.iter().all(|folder| folder != home))
            {
                layout.set(home.into(), Access::Read, true);
            }
        }
        // Each entry becomes a mount, across which nothing can be renamed, so a root inside another gets none.
        let outermost = grounds
            .roots
            .iter()
            .filter(|root| !grounds.roots.iter().any(|other| other != *root && root.starts_with(other)));
        outermost.chain(&git.writable).for_each(|root| layout.set(root.clone(), project, true));
        if is_hardened {
            let named = SYSTEM_AND_TOOLCHAINS.split_whitespace().map(|path| home.unwrap_or(Path::new("/")).join(path));
            let moved = TOOLCHAIN_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from);
            let programs: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
            let toolchains = named.chain(moved).chain(programs).chain(caches(home).map(|(_, path, _)| path));
            layout.set_found(toolchains, Access::Read, home);
        } else if let Confinement::Workspace { .. } = confinement {
            let moved: Vec<_> = MOVED_CACHES.iter().filter_map(env::var_os).map(PathBuf::from).collect();
            layout.sources.extend(
                moved
                    .iter()
                    .filter(|path| layout.access(path) < Access::Write)
                    .filter_map(|path| Some(path.parent()?.to_owned()))
                    .collect::<Vec<_>>(),
            );
            let caches = caches(home).map(|(_, path, _)| path).chain(moved);
            layout.set_found(
                caches.chain(moved_homes(confinement, grounds).map(|(_, path)| path)),
                Access::Write,
                home,
            );
        }
        for path in git.read_only.iter().filter(|_| project == Access::Write) {
            if layout.access(path) == Access::Write {
                layout.set(path.clone(), Access::Read, false);
            }
        }
        for place in credentials.places().iter().cloned().chain(disks()) {
            if !credentials.is_allowed(&place) && layout.access(&place) > Access::Hidden {
                layout.set(place, Access::Hidden, true);
            }
        }
        for file in grounds.roots.iter().flat_map(|root| ENV_FILES.map(|name| root.join(name))) {
            let with_key = credentials.holds_key(&file).then(|| file.canonicalize().ok()).flatten();
            if let Some(real) =
                with_key.filter(|real| !credentials.is_allowed(real) && layout.access(real) > Access::Hidden)
            {
                layout.set(real, Access::Hidden, false);
            }
            layout.sources.push(file);
        }
        // A mount cannot be renamed, and so these folders cannot take a secret out from under its cover.
        let hidden = layout.entries.iter().filter(|(_, place)| place.access == Access::Hidden && place.inode.is_some());
        let holders = hidden
            .flat_map(|(path, _)| path.ancestors().skip(1).take_while(|folder| !layout.entries.contains_key(*folder)));
        for folder in
            Vec::from_iter(holders.filter(|folder| layout.access(folder) == Access::Write).map(Path::to_owned))
        {
            layout.set(folder, Access::Write, true);
        }
        for allowed in &credentials.allowed {
            if layout.access(allowed) == Access::Hidden {
                layout.set(allowed.clone(), Access::Read, true);
            }
        }
        // Without shared memory, no pool of processes works.
        let is_free =
            |folder: &PathBuf| grounds.roots.iter().chain(&grounds.home).all(|place| !place.starts_with(folder));
        layout.set_found(Some(PathBuf::from("/dev/shm")).filter(is_free), Access::Write, None);
        layout.set_found(private_temp.map(Path::to_owned), Access::Write, None);
        layout
    }

    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|holder| self.entries.get(holder)).map_or(Access::Read, |place| place.access)
    }

    fn set(&mut self, path: PathBuf, access: Access, is_vital: bool) {
        let inode = path.symlink_metadata().ok().map(|found| (found.ino(), found.created().ok()));
        self.entries.insert(path, Place { access, is_vital, inode });
    }

    /// A variable or a link that leads to the whole home folder grants nothing. Nor does a path that leads through a
    /// writable place, where a command could put a link.
    fn set_found(&mut self, paths: impl IntoIterator<Item = PathBuf>, access: Access, home: Option<&Path>) {
        for path in paths.into_iter().filter(|path| path.is_absolute() && path.exists()) {
            let Ok(real) = path.canonicalize() else { continue };
            let is_writable = |path: &Path| self.access(path) == Access::Write;
            let is_exposed = is_writable(&real)
                || (real != path
                    && path
                        .ancestors()
                        .filter(|step| step.is_symlink())
                        .any(|link| link.with_file_name("").canonicalize().is_ok_and(|folder| is_writable(&folder))));
            if !is_exposed && home.is_none_or(|home| !home.starts_with(&real)) {
                self.set(real, access, true);
            }
        }
    }
}

/// Root owns these, and could read every file through them.
fn disks() -> impl Iterator<Item = PathBuf> {
    let devices =
        rustix::process::geteuid().is_root().then(|| fs::read_dir("/dev").ok()).flatten().into_iter().flatten();
    devices
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_block_device()))
        .map(|entry| entry.path())
}

/// Each with its program, and whether it is a folder.
fn caches(home: Option<&Path>) -> impl Iterator<Item = (&'static str, PathBuf, bool)> {
    home.into_iter().flat_map(|home| {
        CACHES.iter().flat_map(move |(program, variable, default, entries)| {
            let base = env::var_os(variable).map(PathBuf::from).filter(|base| base.is_absolute());
            let base = base.unwrap_or_else(|| home.join(default));
            entries.iter().map(move |entry| (*program, base.join(entry).components().collect(), entry.ends_with('/')))
        })
    })
}

/// dotnet writes beside its global tools at every run, so it gets a home of its own.
pub fn moved_homes(confinement: Confinement, grounds: &Grounds) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let home = grounds.home.as_ref().filter(|_| matches!(confinement, Confinement::Workspace { .. }));
    let packages =
        |home: &Path| env::var_os("NUGET_PACKAGES").map_or_else(|| home.join(".nuget/packages"), PathBuf::from);
    let moved = home.filter(|_| find_program("dotnet").is_some());
    moved.into_iter().flat_map(move |home| {
        [("DOTNET_CLI_HOME", home.join(".cache/lathe/dotnet")), ("NUGET_PACKAGES", packages(home))]
    })
}

/// A rule needs something to hold on to, so the caches of installed programs are created first.
pub fn create_folders(confinement: Confinement, grounds: &Grounds) {
    let home = grounds.home.as_deref().filter(|_| matches!(confinement, Confinement::Workspace { .. }));
    let mut installed = BTreeMap::new();
    for (program, path, is_folder) in caches(home) {
        let is_covered = grounds.roots.iter().any(|root| path.starts_with(root));
        if !is_covered && !path.exists() && *installed.entry(program).or_insert_with(|| find_program(program).is_some())
        {
            let _ = if is_folder { fs::create_dir_all(path) } else { fs::File::create_new(path).map(drop) };
        }
    }
    let moved = MOVED_CACHES
        .iter()
        .filter_map(env::var_os)
        .map(PathBuf::from)
        .filter(|path| home.is_some() && path.is_absolute());
    for folder in moved.chain(moved_homes(confinement, grounds).map(|(_, folder)| folder)) {
        let _ = fs::create_dir_all(folder);
    }
}
