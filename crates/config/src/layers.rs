//! Where settings come from. Each layer goes over those before it.

use std::fmt;
use std::path::PathBuf;

use lathe_protocol::Failure;
use serde_json::Value;

use crate::{Home, Project, Settings};

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Default,
    User(PathBuf),
    Project(PathBuf),
    Environment,
    Flag,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Default => "default",
            Self::User(_) => "user",
            Self::Project(_) => "project",
            Self::Environment => "environment",
            Self::Flag => "flag",
        })
    }
}

#[derive(Default)]
pub struct Layers(Vec<(Origin, Settings)>);

/// A setting as it is in force.
pub struct InForce {
    pub key: String,
    /// Null if it is not set.
    pub value: Value,
    /// Several for a list that adds up.
    pub origins: Vec<Origin>,
}

impl Layers {
    /// All but the flags.
    pub fn load(home: &Home, project: &Project) -> Result<Self, Failure> {
        let user = (Origin::User(home.settings_file.clone()), Settings::from_file(&home.settings_file)?);
        let mut layers = vec![(Origin::Default, Settings::defaults()), user];
        layers.extend(project.settings().map(|(file, settings)| (Origin::Project(file.to_owned()), settings)));
        layers.push((Origin::Environment, Settings::from_variables()?));
        Ok(Self(layers))
    }

    pub fn with_flags(mut self, flags: Settings) -> Self {
        self.0.push((Origin::Flag, flags));
        self
    }

    /// What the user's own file says.
    pub fn of_user(&self) -> Settings {
        self.0
            .iter()
            .find(|(origin, _)| matches!(origin, Origin::User(_)))
            .map(|(_, layer)| layer.clone())
            .unwrap_or_default()
    }

    /// Says where the setting `key` was made, before what is wrong with it.
    pub fn blame(&self, key: &str, failure: Failure) -> Failure {
        let origin = self
            .in_force()
            .into_iter()
            .find(|setting| setting.key == key)
            .and_then(|mut setting| setting.origins.pop());
        let place = match origin.filter(|_| failure.exit == lathe_protocol::Exit::Usage) {
            Some(Origin::User(file) | Origin::Project(file)) => {
                let line = crate::text_or_empty(&file)
                    .lines()
                    .position(|line| line.split('=').next().is_some_and(|name| name.trim() == key));
                format!("{}: line {}", file.display(), line.unwrap_or(0) + 1)
            }
            Some(Origin::Environment) => format!("LATHE_{}", key.to_uppercase()),
            _ => return failure,
        };
        Failure::usage(format!("{place}: {failure}"))
    }

    pub fn merged(&self) -> Settings {
        self.0.iter().fold(Settings::default(), |merged, (_, layer)| merged.under(layer.clone()))
    }

    pub fn in_force(&self) -> Vec<InForce> {
        let fields = |settings: &Settings| serde_json::to_value(settings).unwrap_or_default();
        let (unset, layers) =
            (fields(&Settings::default()), Vec::from_iter(self.0.iter().map(|(_, layer)| fields(layer))));
        let Value::Object(merged) = fields(&self.merged()) else { return Vec::new() };
        let in_force = merged.into_iter().map(|(key, value)| {
            let setters =
                self.0.iter().zip(&layers).filter(|(_, layer)| layer[&key] != unset[&key] && !value.is_null());
            let mut origins: Vec<_> = setters.map(|((origin, _), _)| origin.clone()).collect();
            let adds_up = !unset[&key].is_null() && !origins.is_empty();
            if !adds_up {
                origins = vec![origins.pop().unwrap_or(Origin::Default)];
            }
            InForce { key, value, origins }
        });
        in_force.collect()
    }
}
