//! Options as text, from the command line or the environment.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::OsString;
use std::fmt::Display;
use std::fs::File;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, mem};

use warplift_gpu::Gpu;
use warplift_output::is_same_file;

use crate::Output;

/// Tells the processes of a run when it began, in nanoseconds since 1970.
const RUN_START_VARIABLE: &str = "WARPLIFT_RUN_START";

/// What stands between the values of a repeated option in its variable.
const LIST_SEPARATOR: &str = ";";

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
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Nothing. Its variable is 1 or 0.
    Switch,
    /// One value, which the help calls this.
    Text(&'static str),
    /// One value each time that it is given.
    List(&'static str),
    /// The name of a built-in GPU, or a file.
    Gpu,
    /// A file to write.
    Output,
    /// A folder to write in.
    Folder,
}

impl Setting {
    /// The name of its variable: `WARPLIFT_COLD_CACHES` for `cold-caches`.
    pub fn variable(self) -> String {
        format!("WARPLIFT_{}", self.name.to_uppercase().replace('-', "_"))
    }
}

/// Why an option or a variable was refused.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadOption(pub String);

/// The options that have a value, unchecked.
pub struct Given {
    values: BTreeMap<&'static str, Value>,
    /// Options whose variables must not reach the run.
    withheld: Vec<Setting>,
    /// `None` unless this process is part of a run that writes files.
    run_start: Option<SystemTime>,
}

#[derive(Clone)]
struct Value {
    setting: Setting,
    is_from_command_line: bool,
    text: OsString,
}

impl Given {
    /// What the variables say. One that is empty counts as unset.
    pub fn from_environment() -> Given {
        let values = crate::ALL.iter().filter_map(|&setting| {
            let text = env::var_os(setting.variable()).filter(|text| !text.is_empty())?;
            Some((setting.name, Value { setting, is_from_command_line: false, text }))
        });
        let nanoseconds = env::var(RUN_START_VARIABLE).ok().and_then(|text| text.parse().ok());
        let run_start = nanoseconds.map(|it| SystemTime::UNIX_EPOCH + Duration::from_nanos(it));
        Given { values: values.collect(), withheld: Vec::new(), run_start }
    }

    /// Puts an option from the command line in the place of its variable.
    pub fn set(&mut self, setting: Setting, mut text: OsString) {
        if let (Form::List(_), Some(earlier)) = (setting.form, self.values.get_mut(setting.name))
            && earlier.is_from_command_line
        {
            text = [mem::take(&mut earlier.text), text].join(LIST_SEPARATOR.as_ref());
        }
        self.values.insert(setting.name, Value { setting, is_from_command_line: true, text });
    }

    /// Gives an option a value that the user's own replaces, or is added to if it is a list.
    pub fn set_default(&mut self, setting: Setting, text: OsString) {
        let chosen = self.values.remove(setting.name);
        self.set(setting, text);
        chosen.into_iter().for_each(|chosen| self.set(setting, chosen.text));
    }

    /// Forgets an option, and keeps its variable from the run.
    pub(crate) fn withhold(&mut self, setting: Setting) {
        self.withheld.extend(self.values.remove(setting.name).map(|_| setting));
    }

    /// Those of the options that are among `settings`.
    pub fn only(&self, settings: &[Setting]) -> Given {
        let values = settings.iter().filter_map(|it| self.values.get_key_value(it.name));
        let values = values.map(|(&name, value)| (name, value.clone())).collect();
        Given { values, withheld: Vec::new(), run_start: self.run_start }
    }

    /// Opens the files that a new run will write, for the caller to empty once nothing can be
    /// refused. None may be one of the `inputs`. Those of a run around this one are left alone.
    pub fn open_outputs(&mut self, inputs: &[PathBuf]) -> Result<Vec<(PathBuf, File)>, BadOption> {
        let is_nested = self.run_start.is_some();
        let mut opened = Vec::new();
        for value in self.values.values().filter(|it| it.is_from_command_line || !is_nested) {
            if value.setting.form == Form::Output
                && let Some(output) = self.output(value.setting)?.filter(|it| !it.is_stream())
            {
                let path = output.path.display();
                let refuse =
                    |why: &dyn Display| value.refuse(format!("cannot write {path}: {why}"));
                if inputs.iter().any(|input| is_same_file(input, &output.path)) {
                    return Err(refuse(&"it is an input"));
                }
                let file = output.open().map_err(|error| refuse(&error))?;
                opened.push((output.path, file));
                // Whatever the file holds from now on is this run's, whichever clock stamps it.
                self.run_start = Some(SystemTime::UNIX_EPOCH);
            }
        }
        Ok(opened)
    }

    /// The variables that give the same options to a process in any working directory.
    pub fn variables(&self) -> Vec<(String, OsString)> {
        let values = || self.values.values();
        let mut variables: Vec<_> =
            values().map(|it| (it.setting.variable(), it.anchored())).collect();
        variables.extend(self.withheld.iter().map(|it| (it.variable(), OsString::new())));
        if values().any(|value| value.setting.form == Form::Output) {
            let start = self.run_start().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            variables.push((RUN_START_VARIABLE.to_owned(), start.as_nanos().to_string().into()));
        }
        variables
    }

    fn run_start(&self) -> SystemTime {
        self.run_start.unwrap_or_else(SystemTime::now)
    }

    /// Whether an option was given.
    pub fn has(&self, setting: Setting) -> bool {
        self.values.contains_key(setting.name)
    }

    /// The text that an option was given, each time that it was.
    pub fn texts(&self, setting: Setting) -> Result<Vec<String>, BadOption> {
        let split = |text: &str| match setting.form {
            Form::List(_) => split_settings(text),
            _ => vec![text.to_owned()],
        };
        Ok(self.parse(setting, |text| Ok::<_, Infallible>(split(text)))?.unwrap_or_default())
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

    /// Whether a switch was given, and not as 0.
    pub fn is_on(&self, switch: Setting) -> Result<bool, BadOption> {
        let state = self.parse(switch, |text| match text {
            "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err(format!("expected 1 or 0, not {text:?}")),
        });
        Ok(state? == Some(true))
    }

    pub(crate) fn path(&self, setting: Setting) -> Option<&Path> {
        self.values.get(setting.name).map(|value| Path::new(&value.text))
    }

    pub(crate) fn output(&self, setting: Setting) -> Result<Option<Output>, BadOption> {
        let Some(path) = self.path(setting) else { return Ok(None) };
        let path = path::absolute(path).map_err(|error| self.refuse(setting, error))?;
        if path.is_dir() || !path.parent().is_some_and(Path::is_dir) {
            let reason = format!("cannot write {}: it is not a file in a folder", path.display());
            return Err(self.refuse(setting, reason));
        }
        Ok(Some(Output { path, run_start: self.run_start() }))
    }

    /// An error that names the option, or the variable, by which the value was given.
    pub fn refuse(&self, setting: Setting, reason: impl Display) -> BadOption {
        match self.values.get(setting.name) {
            Some(value) => value.refuse(reason),
            None => BadOption(reason.to_string()),
        }
    }
}

/// The `KEY=VALUE`s of a list. A separator that no `KEY=` follows is part of a value.
pub fn split_settings(list: &str) -> Vec<String> {
    let mut settings = Vec::<String>::new();
    for part in list.split(LIST_SEPARATOR) {
        match settings.last_mut() {
            Some(last) if !starts_with_key(part) => last.extend([LIST_SEPARATOR, part]),
            _ => settings.push(part.to_owned()),
        }
    }
    settings
}

/// Whether `text` begins as a `KEY=VALUE` does.
pub fn starts_with_key(text: &str) -> bool {
    let is_key = |key: &str| key.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it));
    text.split_once('=').is_some_and(|(key, _)| is_key(key.trim()))
}

impl Value {
    /// Its text, with a relative path made absolute.
    fn anchored(&self) -> OsString {
        let is_path = match self.setting.form {
            Form::Output | Form::Folder => true,
            Form::Gpu => {
                !self.text.to_str().is_some_and(Gpu::is_built_in) && Path::new(&self.text).exists()
            }
            Form::Switch | Form::Text(_) | Form::List(_) => false,
        };
        let absolute = is_path.then(|| path::absolute(&self.text).ok()).flatten();
        absolute.map_or_else(|| self.text.clone(), PathBuf::into_os_string)
    }

    fn refuse(&self, reason: impl Display) -> BadOption {
        BadOption(match self.is_from_command_line {
            true => format!("--{}: {reason}", self.setting.name),
            false => format!("{}: {reason}", self.setting.variable()),
        })
    }
}
