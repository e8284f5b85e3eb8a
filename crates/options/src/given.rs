//! Options as text, from the command line or the environment.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fmt::Display;

/// An option and its variable.
#[derive(Clone, Copy)]
pub struct Setting {
    /// The option, without its dashes.
    pub name: &'static str,
    /// What follows it.
    pub form: Form,
    /// Its line in the help.
    pub help: &'static str,
}

/// What an option takes.
#[derive(Clone, Copy)]
pub enum Form {
    /// One value, which the help calls this.
    Text(&'static str),
}

impl Setting {
    /// The name of its variable: `WARPLIFT_COLD_CACHES` for `cold-caches`.
    pub fn variable(self) -> String {
        format!("WARPLIFT_{}", self.name.to_uppercase().replace('-', "_"))
    }
}

/// Why an option or a variable was refused.
#[derive(Debug, thiserror::Error)]
#[error("{origin}: {reason}")]
pub struct BadOption {
    origin: String,
    reason: String,
}

/// The options that have a value, unchecked.
pub struct Given {
    values: BTreeMap<&'static str, Value>,
}

struct Value {
    setting: Setting,
    /// The option or the variable, as the user wrote it.
    origin: String,
    text: OsString,
}

impl Given {
    /// What the variables say. One that is empty counts as unset.
    pub fn from_environment() -> Given {
        let values = crate::ALL.iter().filter_map(|&setting| {
            let origin = setting.variable();
            let text = env::var_os(&origin).filter(|text| !text.is_empty())?;
            Some((setting.name, Value { setting, origin, text }))
        });
        Given { values: values.collect() }
    }

    /// Puts an option from the command line in the place of its variable.
    pub fn set(&mut self, setting: Setting, text: OsString) {
        let origin = format!("--{}", setting.name);
        self.values.insert(setting.name, Value { setting, origin, text });
    }

    /// The variables that give another process the same options.
    pub fn variables(&self) -> impl Iterator<Item = (String, OsString)> {
        self.values.values().map(|value| (value.setting.variable(), value.text.clone()))
    }

    /// What `parse` makes of an option's text, if it was given.
    pub(crate) fn parse<T, E: Display>(
        &self,
        setting: Setting,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, BadOption> {
        let Some(value) = self.values.get(setting.name) else { return Ok(None) };
        let text = value.text.to_str().ok_or_else(|| value.refuse("it is not UTF-8"))?;
        parse(text).map(Some).map_err(|reason| value.refuse(reason))
    }
}

impl Value {
    fn refuse(&self, reason: impl Display) -> BadOption {
        BadOption { origin: self.origin.clone(), reason: reason.to_string() }
    }
}
