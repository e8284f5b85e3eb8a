//! The options and logs of the calls that load or link PTX.

use std::time::Instant;

use super::prelude::*;
use crate::error::Volume;

const WALL_TIME: u32 = 2;
const INFO_LOG: u32 = 3;
const INFO_LOG_BYTES: u32 = 4;
const ERROR_LOG: u32 = 5;
const ERROR_LOG_BYTES: u32 = 6;
const HOST_SYMBOL_COUNT: u32 = 19;
const LINK_TIME_OPTIMIZATION: u32 = 20;
const LAST_OPTION: u32 = 34;

/// The places that a list of `CUjit_option`s offers for answers.
///
/// The other options tune NVIDIA's compiler, and cannot change what valid PTX computes.
#[derive(Clone, Copy)]
pub(super) struct JitOptions {
    started: Instant,
    wall_time: Option<Out<f32>>,
    info_log: Log,
    error_log: Log,
}

#[derive(Clone, Copy, Default)]
struct Log {
    buffer: Option<Out<u8>>,
    /// The buffer's size, and the place for how much of it is used.
    size: Option<(usize, Out<u64>)>,
}

impl Log {
    /// Returns whether the program has a buffer to hear it in.
    fn write(self, text: &str) -> bool {
        let Some((buffer, (capacity, used))) = self.buffer.zip(self.size) else { return false };
        buffer.set_text(text, capacity).and_then(|bytes| used.set(bytes as u64)).is_ok()
    }
}

impl JitOptions {
    pub fn read(count: u32, keys: In<u32>, values: Out<u64>) -> Result<JitOptions> {
        let (info_log, error_log) = Default::default();
        let mut options =
            JitOptions { started: Instant::now(), wall_time: None, info_log, error_log };
        for (index, &key) in keys.array(count as usize)?.iter().enumerate() {
            let place = values.at(index);
            let number = place.as_input().get()? as u32;
            let buffer = place.as_input().cast().get()?;
            match key {
                WALL_TIME => options.wall_time = Some(place.cast()),
                INFO_LOG => options.info_log.buffer = Some(buffer),
                INFO_LOG_BYTES => options.info_log.size = Some((number as usize, place)),
                ERROR_LOG => options.error_log.buffer = Some(buffer),
                ERROR_LOG_BYTES => options.error_log.size = Some((number as usize, place)),
                HOST_SYMBOL_COUNT if number != 0 => {
                    Err(unsupported("binding PTX to host symbols"))?
                }
                LINK_TIME_OPTIMIZATION if number != 0 => Err(unsupported("linking LTO IR"))?,
                0..=LAST_OPTION => {}
                _ => Err(invalid("there is no such JIT option"))?,
            }
        }
        Ok(options)
    }

    /// Fills in the logs and the time for how loading went.
    pub fn conclude<T>(&self, result: Result<T>) -> Result<T> {
        if let Some(place) = self.wall_time {
            place.set_if_wanted(self.started.elapsed().as_secs_f32() * 1e3);
        }
        self.info_log.write("");
        let is_logged =
            self.error_log.write(result.as_ref().err().map_or("", |error| &error.reason));
        result.map_err(|error| match refused(error) {
            error if is_logged && error.volume == Volume::Warning => error.at(Volume::Quiet),
            error => error,
        })
    }
}

/// Code that the program hands over and that a GPU would refuse too does not fail the run: the
/// program is told at once, and may well try something else.
pub(super) fn refused(error: Error) -> Error {
    let is_ours = matches!(error.status, Status::NOT_SUPPORTED | Status::NO_KERNEL_IMAGE);
    if error.volume == Volume::Failure && !is_ours { error.at(Volume::Warning) } else { error }
}
