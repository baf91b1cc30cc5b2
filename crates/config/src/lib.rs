//! Where lathe keeps its state, and the settings that a run starts from.

mod comments;
mod edit;
mod endpoint;
mod home;
mod layers;
mod mistake;
mod project;
mod settings;
mod text;
mod vault;

pub use edit::{SettingsFile, switch};
pub use endpoint::{Api, Endpoint, ModelSettings, Price};
pub use home::{Home, user_home};
pub use layers::{InForce, Layers, Origin};
pub use mistake::nearest;
pub use project::{Project, ProjectFile, repository_top};
pub use settings::{Settings, split_list};
pub use text::{decode_text, read_text, text_or_empty, write_whole};
pub use vault::{LockedVault, SavedKey, SignIn, Vault};

/// A variable's value without surrounding blanks, as pasted keys often have. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The system's folders come first, since `PATH` can name one that commands may write to, such as `.venv/bin`.
pub fn find_program(name: &str) -> Option<std::path::PathBuf> {
    let in_system = ["/usr/local/bin", "/usr/bin", "/bin"].map(|folder| std::path::Path::new(folder).join(name));
    in_system.into_iter().find(|file| file.is_file()).or_else(|| find_on_path(name))
}

/// The one that a shell would run.
pub fn find_on_path(name: &str) -> Option<std::path::PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
}
