//! The state folder, and the settings file in it.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use lathe_protocol::Failure;

pub fn user_home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

#[derive(Clone, Debug)]
pub struct Home {
    pub folder: PathBuf,
    pub settings_file: PathBuf,
}

impl Home {
    /// `config` is the value of `--config`: a state folder, or a settings file. Creates nothing.
    pub fn locate(config: Option<&Path>) -> Result<Self, Failure> {
        match config {
            Some(file) if file.exists() && !file.is_dir() => {
                Ok(Self { settings_file: file.to_owned(), ..Self::locate(None)? })
            }
            Some(file) if !file.exists() && file.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")) => {
                Err(Failure::usage(format!("--config: there is no file {}; check the path", file.display())))
            }
            Some(folder) => Self::at(folder),
            None => match std::env::var_os("LATHE_HOME").filter(|folder| !folder.is_empty()) {
                Some(folder) => Self::at(Path::new(&folder)),
                None => {
                    let missing = || Failure::error("there is no home folder; set LATHE_HOME to a folder for sessions");
                    Self::at(&user_home().ok_or_else(missing)?.join(".lathe"))
                }
            },
        }
    }

    /// Sessions hold the user's code and prompts, so nobody else may enter.
    pub fn create(&self, inside: &str) -> Result<PathBuf, Failure> {
        let folder = self.folder.join(inside);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        created.map_err(|error| Failure::error(format!("cannot create {}: {error}", folder.display())))?;
        Ok(folder)
    }

    /// The entry in the folder `kind` for what is kept about a workspace. Creates nothing.
    pub fn entry_for(&self, kind: &str, workspace: &Path) -> PathBuf {
        self.folder.join(kind).join(&blake3::hash(workspace.as_os_str().as_encoded_bytes()).to_hex()[..32])
    }

    fn at(folder: &Path) -> Result<Self, Failure> {
        let folder = path::absolute(folder)
            .map_err(|error| Failure::usage(format!("cannot use {} for state: {error}", folder.display())))?;
        Ok(Self { settings_file: folder.join("config.toml"), folder })
    }
}
