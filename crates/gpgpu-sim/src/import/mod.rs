//! From a `gpgpusim.config` to a GPU description.

mod cache;
mod config;
mod cores;
mod losses;
mod memory;

use std::fmt::{Display, Write};
use std::fs::File;
use std::io::Read;
use std::path::{self, Path};

use warplift_gpu::{DEFAULT_GPU, Draft};

use self::config::{Config, Fault, Setting};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Why a configuration was refused: the file, the line, the option and the reason.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ImportError(String);

/// What a configuration comes to.
pub struct Import {
    /// A file that `--gpu` takes. It ends with the remarks, as comments.
    pub description: String,
    /// The options that it lacks, with the reasons, and whatever else its user should know.
    pub remarks: String,
}

impl Import {
    /// Reads a configuration of GPGPU-Sim 3 or 4.
    pub fn read(path: &Path) -> Result<Import, ImportError> {
        let import = read_text(path).and_then(|text| translate(&text, &name_of(path)));
        import.map_err(|Fault { line, reason }| {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            ImportError(format!("{}{line}: {reason}", path.display()))
        })
    }
}

fn read_text(path: &Path) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    let reason =
        match File::open(path).and_then(|it| it.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
            Ok(length) if length as u64 > MAX_FILE_BYTES => "it is over 1 MiB".to_owned(),
            // Comments are in any encoding.
            Ok(_) => return Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) => error.to_string(),
        };
    Err(Fault { line: None, reason })
}

/// GPGPU-Sim's files all have one name, and their folders tell them apart.
fn name_of(path: &Path) -> String {
    let path = path::absolute(path).unwrap_or_default();
    let folder = path.parent().filter(|_| path.ends_with("gpgpusim.config"));
    let name = folder.and_then(Path::file_name).or(path.file_stem()).unwrap_or_default();
    let is_plain = |it: &char| it.is_alphanumeric() || " _-.+".contains(*it);
    let name: String = name.to_string_lossy().chars().filter(is_plain).take(50).collect();
    format!("{name} (imported)")
}

fn translate(text: &str, name: &str) -> Result<Import, Fault> {
    let config = Config::parse(text)?;
    let mut gpu = Translation::of(&config);
    cores::carry(&mut gpu)?;
    memory::carry(&mut gpu)?;
    if gpu.entries.is_empty() {
        let reason = "none of its options describes a GPU; is it a gpgpusim.config?".to_owned();
        return Err(Fault { line: None, reason });
    }
    gpu.check()?;
    let remarks = losses::list(&gpu);
    let mut description = gpu.description(name);
    description.extend(remarks.lines().flat_map(|line| ["# ", line, "\n"]));
    Ok(Import { description, remarks })
}

/// A description in the making.
struct Translation<'a> {
    config: &'a Config,
    /// The built-in GPU that gives all other values.
    base: &'static str,
    entries: Vec<Entry<'a>>,
    /// Options whose value, and not their kind, cannot be carried over, with the reason.
    refused: Vec<(Setting<'a>, &'static str)>,
    advice: Option<&'static str>,
}

/// A value of the description, and what it was worked out from.
struct Entry<'a> {
    key: String,
    value: String,
    sources: Vec<Setting<'a>>,
}

impl<'a> Translation<'a> {
    fn of(config: &'a Config) -> Self {
        let (entries, refused) = Default::default();
        Translation { config, base: DEFAULT_GPU, entries, refused, advice: None }
    }

    fn get(&self, name: &'static str) -> Setting<'a> {
        self.config.get(name)
    }

    /// Sets a key if the file gives any of the `main` options. The `others` entered into the value
    /// too, but say nothing of it by themselves.
    fn put(
        &mut self,
        key: &str,
        value: impl Display,
        main: &[Setting<'a>],
        others: &[Setting<'a>],
    ) {
        if main.iter().any(|setting| setting.is_given()) {
            let (key, value) = (key.to_owned(), value.to_string());
            self.entries.push(Entry { key, value, sources: [main, others].concat() });
        }
    }

    /// Sets a key to an option's number.
    fn copy(&mut self, key: &str, name: &'static str) -> Result<(), Fault> {
        let setting = self.get(name);
        self.put(key, setting.whole()?, &[setting], &[]);
        Ok(())
    }

    /// Sets a key to our name for an option's choice.
    fn choose(&mut self, key: &str, name: &'static str, choices: &[(&str, &str)]) {
        let setting = self.get(name);
        match choices.iter().find(|(theirs, _)| *theirs == setting.value) {
            Some((_, ours)) => self.put(key, format!("{ours:?}"), &[setting], &[]),
            None => self.refused.push((setting, "The model has no such policy")),
        }
    }

    /// Loads the result as a run would, and blames any fault on the option that it came from.
    fn check(&self) -> Result<(), Fault> {
        let loaded = Draft::open(Path::new(self.base)).and_then(|mut draft| {
            self.entries
                .iter()
                .try_for_each(|it| draft.set(&format!("{}={}", it.key, it.value)))?;
            draft.finish()
        });
        let Err(reason) = loaded.map_err(|error| error.to_string()) else { return Ok(()) };
        let culprit = self.entries.iter().find(|it| reason.contains(&format!(" {}=", it.key)));
        Err(match culprit {
            Some(Entry { sources, .. }) => Fault {
                line: sources.iter().find_map(|setting| setting.line),
                reason: format!("from {} comes {reason}", cite(sources)),
            },
            None => Fault { line: None, reason },
        })
    }

    fn description(&self, name: &str) -> String {
        let base = self.base;
        let mut text = format!(
            "# Imported from a GPGPU-Sim configuration, and UNVALIDATED.\n\
             # What is not set here is as on the built-in {base}.\n\
             version = 1\nextends = \"{base}\"\nname = \"{name}\"\n\n"
        );
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|entry| &entry.key);
        for Entry { key, value, sources } in entries {
            let _ = writeln!(text, "{key} = {value}  # {}", cite(sources));
        }
        text + "\n"
    }
}

fn cite(sources: &[Setting]) -> String {
    let cite = |it: &Setting| match it.is_given() {
        true => it.to_string(),
        false => format!("{it} (the default)"),
    };
    sources.iter().map(cite).collect::<Vec<_>>().join(", ")
}
