//! The files and settings that a description is made of, each laid over the one before.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::DescriptionError;
use crate::catalogue::{self, BuiltIn};

const MAX_FILES: usize = 16;
const MAX_FILE_BYTES: u64 = 1 << 20;

pub(crate) const EXTENDS: &str = "extends";

/// Some of a description's values.
pub(crate) struct Layer {
    /// What messages call it: a name, a path or a setting.
    pub origin: String,
    pub text: String,
    pub table: Table,
}

impl Layer {
    fn parse(origin: String, text: String) -> Result<Layer, DescriptionError> {
        match text.parse() {
            Ok(table) => Ok(Layer { origin, text, table }),
            Err(error) => {
                let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
                let line = before.split(|&byte| byte == b'\n').count();
                Err(DescriptionError::at(&format!("{origin}:{line}"), error.message()))
            }
        }
    }

    /// The layer that `KEY=VALUE` makes on top of `below`.
    pub fn of_setting(setting: &str, below: &[Layer]) -> Result<Layer, DescriptionError> {
        let is_key =
            |key: &str| key.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-.".contains(&it));
        let parts = setting.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
        let Some((key, value)) = parts.filter(|(key, _)| is_key(key)) else {
            return Err(DescriptionError::at(&format!("{setting:?}"), "expected KEY=VALUE"));
        };
        // Text needs no quotes, which a shell would take away.
        let wants_text = below.iter().any(|layer| layer.get(key).is_some_and(Value::is_str));
        let text = match value.parse::<Value>() {
            Ok(parsed) if parsed.is_str() || !wants_text => format!("{key} = {value}"),
            _ => format!("{key} = {value:?}"),
        };
        Layer::parse(format!("the setting {setting}"), text)
    }

    /// The value of a dotted key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let mut parts = key.split('.');
        let first = self.table.get(parts.next()?)?;
        parts.try_fold(first, Value::get)
    }
}

/// Where a whole file is.
#[derive(PartialEq)]
pub(crate) enum Place {
    BuiltIn(&'static BuiltIn),
    File(PathBuf),
}

impl Place {
    /// A built-in name, or else a path from `folder`.
    pub fn find(name: &Path, folder: &Path) -> Result<Place, String> {
        if let Some(built_in) = name.to_str().and_then(catalogue::find) {
            return Ok(Place::BuiltIn(built_in));
        }
        let path = folder.join(name);
        let looks_like_a_name = name.extension().is_none() && name.iter().count() <= 1;
        match fs::metadata(&path) {
            // Every process of a run reads it anew, which a pipe would not allow.
            Ok(file) if !file.is_file() => Err(format!("{name:?} is not a regular file")),
            Ok(file) if file.len() > MAX_FILE_BYTES => Err(format!("{name:?} is over 1 MiB")),
            Ok(_) => Ok(Place::File(path)),
            Err(_) if looks_like_a_name => {
                Err(format!("there is no GPU called {name:?}, only {}", catalogue::choices()))
            }
            Err(error) => Err(format!("cannot read {}: {error}", path.display())),
        }
    }

    fn read(&self) -> Result<Layer, DescriptionError> {
        match self {
            Place::BuiltIn(gpu) => Layer::parse(gpu.name.to_owned(), gpu.text.to_owned()),
            Place::File(path) => {
                let origin = path.display().to_string();
                let text = fs::read_to_string(path);
                let text = text.map_err(|error| DescriptionError::at(&origin, error))?;
                Layer::parse(origin, text)
            }
        }
    }

    fn is_same(&self, other: &Place) -> bool {
        match (self, other) {
            (Place::File(a), Place::File(b)) => a.canonicalize().ok() == b.canonicalize().ok(),
            _ => self == other,
        }
    }

    /// This file and those that it extends, the most basic first.
    pub fn layers(self) -> Result<Vec<Layer>, DescriptionError> {
        let (mut places, mut layers) = (Vec::<Place>::new(), Vec::new());
        let mut next = Some(self);
        while let Some(place) = next {
            let mut layer = place.read()?;
            let folder = match &place {
                Place::File(path) => path.parent().unwrap_or(path).to_owned(),
                Place::BuiltIn(_) => PathBuf::new(),
            };
            places.push(place);
            next = (layer.table.remove(EXTENDS))
                .map(|base| find_base(&base, &folder, &places))
                .transpose()
                .map_err(|reason| DescriptionError::of_key(&layer.origin, EXTENDS, reason))?;
            layers.insert(0, layer);
        }
        Ok(layers)
    }
}

fn find_base(name: &Value, folder: &Path, chain: &[Place]) -> Result<Place, String> {
    let name = name.as_str().ok_or("must be a name or a path, in quotes")?;
    let base = Place::find(Path::new(name), folder)?;
    if chain.iter().any(|place| place.is_same(&base)) {
        return Err(format!("{name:?} makes a cycle"));
    }
    if chain.len() == MAX_FILES {
        return Err(format!("more than {MAX_FILES} files extend one another"));
    }
    Ok(base)
}

/// The values that hold in the end. Tables are merged, and anything else is replaced.
pub(crate) fn merge(layers: &[Layer]) -> Table {
    fn overlay(below: &mut Table, above: &Table) {
        for (key, value) in above {
            match (below.get_mut(key), value) {
                (Some(Value::Table(below)), Value::Table(above)) => overlay(below, above),
                _ => _ = below.insert(key.clone(), value.clone()),
            }
        }
    }
    let mut merged = Table::new();
    layers.iter().for_each(|layer| overlay(&mut merged, &layer.table));
    merged
}
