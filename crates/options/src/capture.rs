//! Saving launches.

use std::path::{self, PathBuf};

use crate::{BadOption, Choice, Form, Given, Setting, read_draft};

/// The option that names the folder.
pub const CAPTURE: Setting = Setting {
    name: "capture",
    form: Form::Folder,
    help: "Save launches in this folder, for `warplift replay`",
};

/// The options of a run that saves launches.
pub struct CaptureOptions {
    /// Where they go.
    pub folder: PathBuf,
    /// Which are saved.
    pub choice: Choice,
    /// A built-in GPU, and the settings that make the run's GPU of it.
    pub gpu: (String, Vec<String>),
}

impl CaptureOptions {
    pub(crate) fn read(given: &Given) -> Result<Option<CaptureOptions>, BadOption> {
        let Some(folder) = given.path(CAPTURE) else { return Ok(None) };
        Ok(Some(CaptureOptions {
            folder: path::absolute(folder).map_err(|error| given.refuse(CAPTURE, error))?,
            choice: Choice::read(given)?,
            gpu: read_draft(given)?.without_files(),
        }))
    }
}
