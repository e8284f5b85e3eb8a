//! Turns the checker on under `warplift check`, and hands its findings to that command.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use warplift_check::{Checker, Finding};
use warplift_device::{checker, start_checking};
use warplift_options::FINDINGS_FILE;

use crate::{failure, process, replay};

/// It must come before the devices start.
pub(crate) fn start() {
    let Some(path) = env::var_os(FINDINGS_FILE) else { return };
    let hand_on = move |finding: &Finding| {
        if let Err(error) = append(path.as_ref(), finding) {
            failure::report(&format_args!("a finding is lost, for want of {path:?}: {error}"));
        }
    };
    start_checking(|| Checker::new(hand_on));
}

/// One write for each line keeps those of several processes apart.
fn append(path: &Path, finding: &Finding) -> io::Result<()> {
    let mut finding = Finding { is_replayed: replay::is_replaying(), ..finding.clone() };
    if let Some(memory) = finding.memory.as_mut().filter(|_| finding.is_replayed) {
        // The host's calls that made it are warplift's own.
        memory.sites.retain(|place| place.frames.is_empty());
    }
    let line = serde_json::to_string(&finding)? + "\n";
    File::options().append(true).open(path)?.write_all(line.as_bytes())
}

/// Unlike a handler of `atexit`, this runs after the destructors of the program's own globals,
/// which may free memory.
#[used]
#[unsafe(link_section = ".fini_array")]
static END: extern "C" fn() = {
    extern "C" fn end() {
        if let Some(checker) = checker().filter(|_| !process::is_forked()) {
            checker.end();
        }
    }
    end
};
