//! From a name or a file, and settings, to a checked description.

use std::fmt::Display;
use std::path::Path;

use toml::Value;

use crate::layer::{Layer, Place, merge};
use crate::limits::{self, Impossible};
use crate::{DEFAULT_GPU, Gpu, catalogue, listing};

const FORMAT_VERSION: i64 = 1;

/// How alike two keys must be for one to be offered in place of the other, from 0 to 1.
const SUGGESTION_LIKENESS: f64 = 0.7;

/// Why a description was refused: the file or setting, the key, and the reason.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DescriptionError(String);

impl DescriptionError {
    pub(crate) fn at(origin: &str, reason: impl Display) -> Self {
        DescriptionError(format!("{origin}: {reason}"))
    }

    pub(crate) fn of_key(origin: &str, key: &str, reason: impl Display) -> Self {
        Self::at(origin, format_args!("{key}: {reason}"))
    }
}

/// Where a description came from.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// Its built-in name, or its file.
    pub source: String,
    /// The `KEY=VALUE` settings on top of that.
    pub settings: Vec<String>,
    /// Whether it was checked against the real GPU, as only an unchanged built-in one can be.
    pub is_validated: bool,
}

/// A description that has been read, and may still be changed.
pub struct Draft {
    layers: Vec<Layer>,
    provenance: Provenance,
}

impl Draft {
    /// Reads a built-in description, or else a file, and all that it extends.
    pub fn open(name_or_file: &Path) -> Result<Draft, DescriptionError> {
        let place = Place::find(name_or_file, Path::new("")).map_err(DescriptionError)?;
        let is_validated = matches!(place, Place::BuiltIn(gpu) if gpu.is_validated);
        let source = name_or_file.display().to_string();
        let provenance = Provenance { source, settings: Vec::new(), is_validated };
        Ok(Draft { layers: place.layers()?, provenance })
    }

    /// Overrides one value with a `KEY=VALUE`.
    pub fn set(&mut self, setting: &str) -> Result<(), DescriptionError> {
        self.layers.push(Layer::of_setting(setting, &self.layers)?);
        self.provenance.settings.push(setting.to_owned());
        self.provenance.is_validated = false;
        Ok(())
    }

    /// Checks every value.
    pub fn finish(&self) -> Result<Gpu, DescriptionError> {
        self.check_versions()?;
        let values = Value::Table(merge(&self.layers));
        let mut gpu: Gpu = serde_path_to_error::deserialize(values)
            .map_err(|error| self.explain(&error.path().to_string(), error.inner().message()))?;
        if !gpu.has_every_attribute() {
            let mut wanted = known_keys().into_iter().filter(|key| key.starts_with("attributes."));
            let key = wanted.find(|key| self.last_to_give(key).is_none());
            return Err(self.refuse(&key.unwrap_or_default(), "it has no value"));
        }
        limits::check(&gpu).map_err(|Impossible { keys, reason }| {
            // Of several values that disagree, the one changed last is the likeliest mistake.
            let key = keys.iter().rev().max_by_key(|key| self.last_to_give(key));
            self.refuse(key.map_or("", String::as_str), reason)
        })?;
        gpu.provenance = self.provenance.clone();
        Ok(gpu)
    }

    /// Every value as TOML, with its comment and the file that it comes from.
    pub fn listing(&self) -> String {
        listing::write(&self.layers, &self.provenance)
    }

    /// A built-in name, and the settings that make the same GPU of it on any machine.
    pub fn without_files(&self) -> (String, Vec<String>) {
        // One built-in GPU may extend another, and only the last has the right name and validation.
        let count = self.layers.iter().take_while(|it| Gpu::is_built_in(&it.origin)).count();
        let (built_in, changes) = self.layers.split_at(count);
        let name = built_in.last().map_or(DEFAULT_GPU, |it| &it.origin);
        (name.to_owned(), changes.iter().flat_map(listing::settings).collect())
    }

    fn check_versions(&self) -> Result<(), DescriptionError> {
        let is_foreign = |layer: &&Layer| {
            layer.get("version").is_some_and(|it| it.as_integer() != Some(FORMAT_VERSION))
        };
        self.layers.iter().find(is_foreign).map_or(Ok(()), |layer| {
            let reason = format!("this warplift reads only version {FORMAT_VERSION}");
            Err(DescriptionError::of_key(&layer.origin, "version", reason))
        })
    }

    /// Rewords serde's complaint, which for an unknown key would list all the others.
    fn explain(&self, path: &str, message: &str) -> DescriptionError {
        if let Some(field) = message.strip_prefix("missing field ") {
            let key = format!("{path}.{}", field.trim_matches('`'));
            let reason = "it has no value; `extends = \"h100\"` gives one to every key";
            return self.refuse(key.trim_start_matches('.'), reason);
        }
        let known = known_keys();
        if !message.starts_with("unknown") || known.iter().any(|key| key == path) {
            return self.refuse(path, message);
        }
        let key = self.first_leaf_under(path);
        let likeness = |known: &String| {
            let last = known.rsplit('.').next().unwrap_or_default();
            strsim::normalized_levenshtein(&key, known)
                .max(strsim::normalized_levenshtein(&key, last))
        };
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let hint = match nearest.filter(|known| likeness(known) >= SUGGESTION_LIKENESS) {
            Some(known) => format!("did you mean {known}?"),
            None => "`warplift gpus show h100` lists the keys".to_owned(),
        };
        self.refuse(&key, format_args!("there is no such key; {hint}"))
    }

    /// Serde stops at an unknown table, and the user wrote a key inside it.
    fn first_leaf_under(&self, path: &str) -> String {
        let mut key = path.to_owned();
        let mut value = self.last_to_give(path).and_then(|layer| self.layers[layer].get(path));
        while let Some((name, inner)) = value.and_then(|it| it.as_table()?.iter().next()) {
            (key, value) = (format!("{key}.{name}"), Some(inner));
        }
        key
    }

    fn last_to_give(&self, key: &str) -> Option<usize> {
        let key = key.split('[').next().unwrap_or(key);
        self.layers.iter().rposition(|layer| layer.get(key).is_some())
    }

    fn refuse(&self, key: &str, reason: impl Display) -> DescriptionError {
        let origin = self.last_to_give(key).map(|layer| &self.layers[layer].origin);
        DescriptionError::of_key(origin.unwrap_or(&self.provenance.source), key, reason)
    }
}

fn known_keys() -> Vec<String> {
    listing::entries(catalogue::DEFAULT.text).into_iter().map(|entry| entry.key).collect()
}
