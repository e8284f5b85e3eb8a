//! All that a sweep's results depend on, so that those of two sweeps are never mixed.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;
use warplift_fatbin::MappedFile;
use warplift_gpu::Draft;
use warplift_options::{BadOption, Given, OF_SWEEP, PROFILER_API, THREADS};

use super::grid::{Grid, Point, Subject};
use crate::program;
use crate::shim::Shim;

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    version: u32,
    /// Where the points run, and relative paths start.
    pub directory: PathBuf,
    #[serde(flatten)]
    pub grid: Grid,
    /// The options that all points share, as variables.
    pub variables: BTreeMap<String, String>,
    /// A hash of each [`Input`], by its name.
    inputs: BTreeMap<String, String>,
}

/// Something that can change while its name stays.
enum Input<'a> {
    Warplift,
    Gpu(&'a str),
    Path(&'a Path),
}

impl Plan {
    pub fn new(grid: Grid, given: &Given) -> Result<Plan> {
        let mut paths = Vec::new();
        for subject in &grid.subjects {
            match subject {
                Subject::Capture(_) if given.is_on(PROFILER_API)? => {
                    let reason = "it chooses only while a program runs; give it to `run --capture`";
                    bail!(given.refuse(PROFILER_API, reason));
                }
                Subject::Capture(path) => paths.push(PathBuf::from(path)),
                Subject::Command(words) => {
                    let name = words[0].as_ref();
                    let refuse = |error| BadOption(program::explain(name, &error));
                    paths.push(program::find(name).map_err(refuse)?);
                    paths.extend(words[1..].iter().map(PathBuf::from).filter(|it| it.is_file()));
                }
            }
        }
        let inputs = (grid.gpus.iter().map(|gpu| Input::Gpu(gpu)))
            .chain(paths.iter().map(|path| Input::Path(path)))
            .chain([Input::Warplift]);
        let inputs = inputs.map(Input::name_and_hash).collect::<Result<_>>()?;

        // The number of threads changes no result.
        let shared = OF_SWEEP.iter().filter(|setting| setting.name != THREADS.name);
        let names: Vec<_> = shared.map(|setting| setting.variable()).collect();
        let variables = given.variables().into_iter().filter(|(name, _)| names.contains(name));
        let variables = variables.map(|(name, text)| (name, text.display().to_string())).collect();
        let directory = env::current_dir().context("cannot find the working directory")?;
        Ok(Plan { version: FORMAT_VERSION, directory, grid, variables, inputs })
    }

    pub fn parse(json: &[u8]) -> Result<Plan> {
        let plan: serde_json::Value = serde_json::from_slice(json)?;
        ensure!(plan["version"] == FORMAT_VERSION, "it is not of version {FORMAT_VERSION}");
        Ok(serde_json::from_value(plan)?)
    }

    /// Fails with the first way in which a `later` sweep is not this one.
    pub fn check_same(&self, later: &Plan) -> Result<()> {
        ensure!(self.grid.subjects == later.grid.subjects, "it timed something else");
        ensure!(self.grid == later.grid, "it had other GPUs or --set values");
        ensure!(self.variables == later.variables, "it had other options: {:?}", self.variables);
        ensure!(self.directory == later.directory, "it ran in {:?}", self.directory);
        // An argument that has come to name a file is the program's output.
        for (name, hash) in &self.inputs {
            ensure!(later.inputs.get(name) == Some(hash), "{name} has changed since it began");
        }
        Ok(())
    }

    /// Fails if a point would not run what it would have when the sweep began. Its arguments are
    /// left out, since another point may have written the files that they name.
    pub fn check_inputs(&self, point: &Point) -> Result<()> {
        let path = match point.subject {
            Subject::Capture(path) => Some(path),
            Subject::Command(words) => words.first().filter(|program| program.contains('/')),
        };
        let path = path.map(|path| Input::Path(Path::new(path)));
        for input in [Some(Input::Warplift), point.gpu.map(Input::Gpu), path].into_iter().flatten()
        {
            let (name, hash) = input.name_and_hash()?;
            let is_same = self.inputs.get(&name).is_none_or(|first| *first == hash);
            ensure!(is_same, "{name} has changed since the sweep began");
        }
        Ok(())
    }
}

impl Input<'_> {
    fn name_and_hash(self) -> Result<(String, String)> {
        let mut hasher = XxHash64::default();
        let name = match self {
            Input::Warplift => {
                Shim::contents_hash().hash(&mut hasher);
                "warplift".to_owned()
            }
            Input::Gpu(name) => {
                Draft::open(Path::new(name))?.listing().hash(&mut hasher);
                format!("the GPU {name}")
            }
            Input::Path(path) => {
                hash_contents(path, &mut hasher)
                    .with_context(|| format!("cannot read {path:?}"))?;
                format!("the file {}", path.display())
            }
        };
        Ok((name, format!("{:016x}", hasher.finish())))
    }
}

/// Of a file, or of all that is in a folder.
fn hash_contents(path: &Path, hasher: &mut XxHash64) -> io::Result<()> {
    if !path.is_dir() {
        MappedFile::open(path)?.hash(hasher);
        return Ok(());
    }
    let mut entries = path.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        entry.file_name().hash(hasher);
        let kind = entry.file_type()?;
        if kind.is_dir() || kind.is_file() {
            hash_contents(&entry.path(), hasher)?;
        }
    }
    Ok(())
}
