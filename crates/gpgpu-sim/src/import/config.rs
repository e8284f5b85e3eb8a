//! The syntax of `gpgpusim.config`: a command line spread over lines, with comments.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

/// What GPGPU-Sim takes for the options that we read, when a file leaves them out.
const DEFAULTS: &[(&str, &str)] = &[
    ("dram_data_command_freq_ratio", "2"),
    ("dram_latency", "30"),
    ("gpgpu_adaptive_cache_config", "0"),
    ("gpgpu_cache:dl1", "none"),
    ("gpgpu_cache:dl2", "none"),
    ("gpgpu_cache:il1", "none"),
    ("gpgpu_clock_domains", "500:2000:2000:2000"),
    ("gpgpu_compute_capability_major", "7"),
    ("gpgpu_compute_capability_minor", "0"),
    ("gpgpu_const_cache:l1", "none"),
    ("gpgpu_dram_buswidth", "4"),
    ("gpgpu_dram_scheduler", "1"),
    ("gpgpu_dram_timing_opt", "4:2:8:12:21:13:34:9"),
    ("gpgpu_kernel_launch_latency", "0"),
    ("gpgpu_l1_latency", "1"),
    ("gpgpu_l2_rop_latency", "85"),
    ("gpgpu_mem_addr_mapping", ""),
    ("gpgpu_n_clusters", "10"),
    ("gpgpu_n_cores_per_cluster", "3"),
    ("gpgpu_n_mem", "8"),
    ("gpgpu_n_mem_per_ctrlr", "1"),
    ("gpgpu_n_sub_partition_per_mchannel", "1"),
    ("gpgpu_num_dp_units", "0"),
    ("gpgpu_num_int_units", "0"),
    ("gpgpu_num_sched_per_core", "1"),
    ("gpgpu_num_sfu_units", "1"),
    ("gpgpu_num_sp_units", "1"),
    ("gpgpu_num_tensor_core_units", "0"),
    ("gpgpu_registers_per_block", "8192"),
    ("gpgpu_scheduler", "gto"),
    ("gpgpu_shader_core_pipeline", "1024:32"),
    ("gpgpu_shader_cta", "8"),
    ("gpgpu_shader_registers", "8192"),
    ("gpgpu_shmem_option", "0,8,16,32,64,96"),
    ("gpgpu_shmem_per_block", "49152"),
    ("gpgpu_shmem_size", "16384"),
    ("gpgpu_smem_latency", "3"),
    ("gpgpu_unified_l1d_size", "0"),
    ("ptx_opcode_initiation_dp", "8,8,8,8,130"),
    ("ptx_opcode_initiation_fp", "1,1,1,1,5"),
    ("ptx_opcode_initiation_int", "1,1,4,4,32,4"),
    ("ptx_opcode_initiation_sfu", "8"),
    ("ptx_opcode_initiation_tensor", "64"),
    ("ptx_opcode_latency_dp", "8,8,8,8,335"),
    ("ptx_opcode_latency_fp", "1,1,1,1,30"),
    ("ptx_opcode_latency_int", "1,1,19,25,145,32"),
    ("ptx_opcode_latency_sfu", "8"),
];

/// Names from before version 4, with today's.
const RENAMED: &[(&str, &str)] =
    &[("rop_latency", "gpgpu_l2_rop_latency"), ("smem_latency", "gpgpu_smem_latency")];

/// What is wrong with a file, and on which line if it is one.
#[derive(Debug)]
pub(super) struct Fault {
    pub line: Option<usize>,
    pub reason: String,
}

/// An option with its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Setting<'a> {
    /// Without its dash.
    pub name: &'a str,
    pub value: &'a str,
    /// `None` for a default.
    pub line: Option<usize>,
}

/// The options of a file. The last value of each holds.
pub(super) struct Config {
    given: BTreeMap<String, (String, usize)>,
}

impl Config {
    pub fn parse(text: &str) -> Result<Config, Fault> {
        let mut words = text.lines().zip(1..).flat_map(|(line, number)| {
            let code = line.split('#').next().unwrap_or_default();
            code.split_whitespace().map(move |word| (word, number))
        });
        let mut given = BTreeMap::new();
        let mut awaiting = None;
        while let Some((word, line)) = words.next() {
            let refuse = |reason| Fault { line: Some(line), reason };
            if let Some(name) = option_name(word) {
                // A switch needs no value.
                given.insert(name.to_owned(), ("1".to_owned(), line));
                awaiting = Some((name, line));
                continue;
            }
            let (name, line) = (awaiting.take())
                .ok_or_else(|| refuse(format!("expected an option, not {:?}", excerpt(word))))?;
            let mut value = word.to_owned();
            while value.starts_with('"') && (value.len() == 1 || !value.ends_with('"')) {
                let next = words.next().ok_or_else(|| refuse("a quote is not closed".into()))?;
                value.extend([" ", next.0]);
            }
            given.insert(name.to_owned(), (value.trim_matches('"').to_owned(), line));
        }
        Ok(Config { given })
    }

    /// Those that the file gives, by name.
    pub fn given(&self) -> impl Iterator<Item = Setting<'_>> {
        self.given.iter().map(|(name, (value, line))| Setting { name, value, line: Some(*line) })
    }

    /// The file's value for an option in [`DEFAULTS`], or else the default.
    pub fn get(&self, name: &'static str) -> Setting<'_> {
        let value = default_of(name).expect("each option that is read has a default");
        let default = Setting { name, value, line: None };
        self.given().find(|setting| setting.name == name).unwrap_or(default)
    }
}

fn option_name(word: &str) -> Option<&str> {
    let name = word.strip_prefix('-').filter(|name| name.starts_with(char::is_alphabetic))?;
    Some(RENAMED.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| new))
}

/// `None` for an option that we do not read.
pub(super) fn default_of(name: &str) -> Option<&'static str> {
    DEFAULTS.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

/// As much of a user's text as a message should hold.
fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(100)]
}

impl<'a> Setting<'a> {
    pub fn is_given(self) -> bool {
        self.line.is_some()
    }

    /// The parts of the value between `separator`s, each of which reports faults as the whole.
    pub fn parts(self, separator: char) -> Vec<Setting<'a>> {
        self.value.split(separator).map(|part| Setting { value: part.trim(), ..self }).collect()
    }

    pub fn part(self, separator: char, index: usize) -> Result<Setting<'a>, Fault> {
        let too_few =
            || self.refuse(format!("expected {} values with {separator:?} between", index + 1));
        self.parts(separator).get(index).copied().ok_or_else(too_few)
    }

    /// The value as a number of 32 bits, widened so that products of a few have room.
    pub fn whole(self) -> Result<u128, Fault> {
        let number = match self.value.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16),
            None => self.value.parse(),
        };
        number.map(u128::from).map_err(|_| self.refuse("expected a whole number"))
    }

    pub fn positive(self) -> Result<f64, Fault> {
        let number = self.value.parse().ok().filter(|it: &f64| it.is_finite() && *it > 0.0);
        number.ok_or_else(|| self.refuse("expected a number above 0"))
    }

    pub fn refuse(self, reason: impl Display) -> Fault {
        Fault { line: self.line, reason: format!("{self}: {reason}") }
    }
}

/// On one line, whatever the file holds.
impl Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [name, value] = [self.name, self.value].map(|text| excerpt(text).escape_debug());
        write!(f, "-{name} {value}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_quoted_negative_absent_or_on_another_line() {
        let text = "-a 1 # -b 2\n-c\n-3 -d -e \"x=1: # y\n  z=2\"\r\n-a 4 -rop_latency 5";
        let config = Config::parse(text).unwrap();
        let settings: Vec<_> =
            config.given().map(|it| (it.to_string(), it.line.unwrap())).collect();
        let expected = [
            ("-a 4", 5),
            ("-c -3", 2),
            ("-d 1", 3),
            ("-e x=1: z=2", 3),
            ("-gpgpu_l2_rop_latency 5", 5),
        ];
        assert_eq!(settings, expected.map(|(text, line)| (text.to_owned(), line)));
    }
}
