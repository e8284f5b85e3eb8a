//! How much memory the host can give without killing something.

use std::fs;
use std::path::{Path, PathBuf};

/// Its free memory and swap, within the limit of any container, service or batch job around us.
pub(super) fn bytes_available() -> u64 {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let info = read(Path::new("/proc/meminfo"));
    let field = |name| {
        let line = info.lines().find_map(|line| line.strip_prefix(name))?;
        Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    };
    let host = field("MemAvailable:").map(|memory| memory + field("SwapFree:").unwrap_or(0));
    let files = limit_files(&read(Path::new("/proc/self/cgroup")));
    let limits = files.iter().filter_map(|file| read(file).trim().parse().ok());
    limits.chain(host).min().unwrap_or(u64::MAX)
}

/// Where the process's control groups, and those above them, keep their limits.
fn limit_files(memberships: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for line in memberships.lines() {
        let (root, name, group) = match *line.splitn(3, ':').collect::<Vec<_>>() {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        files.extend(groups.map(|group| Path::new(root).join(group).join(name)));
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_looked_for_in_each_group_up_to_the_root_in_both_versions() {
        let expected = [
            "/sys/fs/cgroup/memory/memory.limit_in_bytes",
            "/sys/fs/cgroup/slurm/job_7/memory.max",
            "/sys/fs/cgroup/slurm/memory.max",
            "/sys/fs/cgroup/memory.max",
        ];
        assert_eq!(limit_files("5:cpu:/a\n4:memory:/\n0::/slurm/job_7\n"), expected.map(Path::new));
    }
}
