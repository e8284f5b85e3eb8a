//! `warplift toolkit install`: a working nvcc, from NVIDIA's Python packages.

mod driver_stub;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const NAME: &str = "cuda-13.0";
const REQUIREMENTS: &str = include_str!("requirements.txt");
const STAGING_PREFIX: &str = "partial-";

/// The folder that holds nvcc, if the toolkit is installed.
pub fn installed_bin() -> Option<PathBuf> {
    Some(data_folder().ok()?.join(NAME).join("bin")).filter(|bin| bin.join("nvcc").is_file())
}

pub fn install() -> Result<()> {
    let data = data_folder()?;
    let toolkit = data.join(NAME);
    let lock = fs::create_dir_all(&data).and_then(|()| File::create(data.join("lock")));
    let lock = lock
        .with_context(|| format!("cannot write to {}; XDG_DATA_HOME moves it", data.display()))?;
    lock.lock()?;

    if installed_bin().is_none() {
        eprintln!("Fetching CUDA 13.0 from NVIDIA's packages (250 MB), under NVIDIA's licence:");
        eprintln!("https://docs.nvidia.com/cuda/eula/");
        remove_leftovers(&data)?;
        // The toolkit takes its name only when it is complete.
        let staging = tempfile::Builder::new().prefix(STAGING_PREFIX).tempdir_in(&data)?;
        let fetched = fetch(staging.path())?;
        prepare_for_linking(&fetched)?;
        fs::rename(fetched, &toolkit)?;
    }

    let bin = toolkit.join("bin");
    let bin = bin.to_string_lossy();
    let quoted = shlex::try_quote(&bin)?;
    Ok(writeln!(
        io::stdout(),
        "nvcc 13.0 is installed in {bin}\n\
         `warplift run` and `warplift env` add it to PATH when no other nvcc is there.\n\
         To add it yourself:\n\n    export PATH={quoted}:\"$PATH\""
    )?)
}

fn data_folder() -> Result<PathBuf> {
    Ok(dirs::data_dir().context("there is no home folder; set XDG_DATA_HOME")?.join("warplift"))
}

/// Clears away interrupted installations, and a toolkit that has lost its nvcc.
fn remove_leftovers(data: &Path) -> io::Result<()> {
    for entry in data.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        if name == NAME || name.to_string_lossy().starts_with(STAGING_PREFIX) {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}

/// Unpacks the packages under `staging`, and returns the toolkit's root there.
fn fetch(staging: &Path) -> Result<PathBuf> {
    fs::write(staging.join("requirements.txt"), REQUIREMENTS)?;
    let status = Command::new("python3")
        .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-user"])
        .args(["--no-deps", "--only-binary=:all:", "--require-hashes"])
        .args(["--requirement", "requirements.txt", "--target", "packages"])
        // Neither concern applies to a folder of our own.
        .envs([("PIP_REQUIRE_VIRTUALENV", "false"), ("PIP_ROOT_USER_ACTION", "ignore")])
        .env("TMPDIR", staging)
        .current_dir(staging)
        .status()
        .context("cannot run python3, whose pip fetches the toolkit")?;
    ensure!(status.success(), "`python3 -m pip install` failed; it needs pip and a package index");
    Ok(staging.join("packages/nvidia/cu13"))
}

/// The packages lack the names and the driver stub that nvcc's link step looks for.
fn prepare_for_linking(root: &Path) -> Result<()> {
    symlink("lib", root.join("lib64"))?;
    for library in ["libcudart.so.13", "libnvrtc.so.13", "libcurand.so.10"] {
        symlink(library, root.join("lib").join(library).with_extension(""))?;
    }
    driver_stub::build(&root.join("include"), &root.join("lib/stubs"))
}
