//! Shows on a terminal how far a long launch has come.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::record::short_name;

/// A launch that ends sooner shows nothing.
const DELAY: Duration = Duration::from_secs(1);

const STEPS: u64 = 1000;
const TEMPLATE: &str = "warplift: timing {msg} {wide_bar} {percent}% of blocks, {elapsed}";

/// The progress of one launch. Dropping it clears the line.
pub struct Progress {
    start: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    /// For a launch that starts now.
    pub fn start() -> Progress {
        Progress { start: Instant::now(), bar: None }
    }

    /// Notes that `share` of the launch, from 0 to 1, is done.
    pub fn show(&mut self, kernel: &str, share: f64) {
        if self.start.elapsed() < DELAY {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template(TEMPLATE).expect("the template is valid");
            let bar = ProgressBar::new(STEPS).with_style(style).with_elapsed(self.start.elapsed());
            bar.with_message(short_name(kernel, 30)).with_finish(ProgressFinish::AndClear)
        });
        bar.set_position((share * STEPS as f64) as u64);
    }
}
