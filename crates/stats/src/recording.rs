//! Statistics that are kept in memory, for a report at the end of the run.

use warplift_gpu::Gpu;
use warplift_options::TimingOptions;

use crate::lines::LineSums;
use crate::{Attribution, Omissions, Record, Statistics};

/// What a [`StatsFile`](crate::StatsFile) would hold.
pub struct Recording {
    statistics: Statistics,
    sums: LineSums,
}

impl Recording {
    /// One with no launches.
    pub fn new(gpu: &Gpu, options: &TimingOptions) -> Recording {
        let sums = LineSums::new(!options.omits_source_text);
        Recording { statistics: Statistics::empty(gpu, options), sums }
    }

    /// Adds a launch.
    pub fn add(&mut self, record: &Record, lines: Option<&Attribution>) {
        lines.into_iter().for_each(|lines| self.sums.add(record, lines));
        self.statistics.launches.push(record.clone());
    }

    /// The statistics of a process that has come to its end.
    pub fn finish(mut self, omissions: Omissions) -> Statistics {
        let kernels = self.sums.kernels().collect();
        Statistics {
            untimed_launches: Some(omissions.untimed()),
            failed_launches: Some(omissions.failed),
            kernels,
            ..self.statistics
        }
    }
}
