//! A cache's option: `[TYPE:]SETS:LINE:WAYS,REPLACEMENT:...,KIND:MISSES:MERGES,QUEUE[:FIFO][,PORT]`.

use super::config::{Fault, Setting};

pub(super) struct Cache {
    pub bytes: u128,
    pub ways: u128,
    /// As a description spells it.
    pub replacement: &'static str,
    /// Its miss-status registers.
    pub misses: u128,
    /// The bytes that it moves in a cycle.
    pub port_bytes: f64,
}

impl Cache {
    /// `None` if the cache is turned off.
    pub fn parse(setting: Setting) -> Result<Option<Cache>, Fault> {
        if setting.value == "none" {
            return Ok(None);
        }
        // Version 4 put the type in front.
        let ([sets, line, ways] | [_, sets, line, ways]) = setting.part(',', 0)?.parts(':')[..]
        else {
            return Err(setting.refuse("expected it to start with SETS:LINE:WAYS"));
        };
        let replacement = match setting.part(',', 1)?.part(':', 0)?.value {
            "L" => "lru",
            "F" => "fifo",
            _ => return Err(setting.refuse("expected the replacement policy L or F")),
        };
        Ok(Some(Cache {
            // A description allows far less, and says so.
            bytes: (sets.whole()? * line.whole()? * ways.whole()?).min(u64::MAX.into()),
            ways: ways.whole()?,
            replacement,
            misses: setting.part(',', 2)?.part(':', 1)?.whole()?,
            port_bytes: setting.part(',', 4).unwrap_or(line).positive()?,
        }))
    }
}
