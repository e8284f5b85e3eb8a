//! The files and the table that a timed run writes.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use serde_json::json;

use crate::support::{FAILED, Finish, WARPLIFT, altered, command, preloaded, scratch, warplift};
use crate::timed::{FIVE, column, program, read_stats, scene, with_stats};

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn the_file_and_the_table_tell_of_the_same_launches() {
    let (outcome, stats) = with_stats(scene("five", "--timing"));
    assert_eq!(stats["version"], 1);
    assert_eq!(stats["gpu"]["name"], "NVIDIA H100 80GB HBM3");
    assert_eq!(stats["gpu"]["is_validated"], true);
    let first = &stats["launches"][0];
    assert_eq!([&first["kernel"], &first["demangled"]], ["_Z5scalePf", "scale(float*)"]);
    assert_eq!([&first["grid"], &first["block"]], [&json!([64, 1, 1]), &json!([256, 1, 1])]);
    // Every one of the 512 warps runs the same instructions.
    assert!(column(&stats, "/warp_instructions").iter().all(|&it| it > 0 && it % 512 == 0));

    let cycles = column(&stats, "/cycles");
    assert!((first["seconds"].as_f64().unwrap() * 1.98e9 - cycles[0] as f64).abs() < 0.01);
    let row = |name| outcome.stderr.lines().find(|line| line.ends_with(name)).unwrap();
    for (name, launches, sum) in
        [("shift(float*)", "2", cycles[1] + cycles[3]), ("total", "5", cycles.iter().sum())]
    {
        let cells: Vec<_> = row(name).split_whitespace().collect();
        assert_eq!([cells[0], cells[3]], [launches, &sum.to_string()]);
    }
    assert!(!outcome.stderr.contains("unvalidated"));
}

#[test]
fn finished_launches_survive_a_kill() {
    let folder = scratch();
    let outcome = scene("killed", "--stats s.json").current_dir(folder.path()).finish();
    assert_eq!(outcome.status.signal(), Some(libc::SIGKILL));
    assert_eq!(column(&read_stats(&folder.path().join("s.json")), "/launch"), [0, 1]);
}

#[test]
fn each_process_that_launches_has_files_of_its_own() {
    let script = r#""$0" idle; "$0" parent; cd /; "$0" five & "$0" five; wait"#;
    for mut shell in [warplift(["run", "--", "bash"]), preloaded("bash")] {
        let folder = scratch();
        fs::write(folder.path().join("s.json"), "of an earlier run".repeat(9999)).unwrap();
        shell.args(["-c", script]).arg(program()).current_dir(folder.path());
        shell.env("WARPLIFT_STATS", "s.json").env("WARPLIFT_TRACE", "t");
        shell.finish().has_status(0).prints(&FIVE.repeat(3)).says("s.json was taken");

        let names = names_in(folder.path());
        let (stats, traces) = names.split_at(3);
        assert_eq!((&*stats[2], &*traces[0], traces.len()), ("s.json", "t", 3), "{names:?}");
        for (stats, trace) in stats.iter().zip(traces) {
            assert_eq!(column(&read_stats(&folder.path().join(stats)), "/launch").len(), 5);
            assert!(fs::metadata(folder.path().join(trace)).unwrap().len() > 0);
        }
    }
}

#[test]
fn relative_paths_survive_a_change_of_directory() {
    for mut command in [warplift(["run", "--", "env"]), preloaded("env")] {
        let folder = scratch();
        fs::write(folder.path().join("my.toml"), "extends = 'h100'\nname = 'Mine'").unwrap();
        command.arg(program()).arg("elsewhere").current_dir(folder.path());
        command.env("WARPLIFT_STATS", "s.json").env("WARPLIFT_GPU", "my.toml");
        command.finish().has_status(0).prints(FIVE);
        assert_eq!(read_stats(&folder.path().join("s.json"))["gpu"]["name"], "Mine");
    }
}

#[test]
fn a_run_that_launches_nothing_leaves_no_earlier_statistics() {
    let folder = scratch();
    let path = folder.path().join("s.json");
    fs::write(&path, "of an earlier run").unwrap();
    warplift(["run", "--stats"]).arg(&path).args(["--", "true"]).finish().succeeds_with("");
    assert_eq!(read_stats(&path)["launches"], json!([]));
}

#[test]
fn a_run_inside_another_keeps_its_statistics() {
    let folder = scratch();
    let mut outer = warplift(["run", "--stats", "s.json", "--", "sh", "-c"]);
    outer.arg(r#""$0" five; "$1" run -- true"#).arg(program()).arg(WARPLIFT);
    outer.current_dir(folder.path()).finish().has_status(0);
    assert_eq!(column(&read_stats(&folder.path().join("s.json")), "/launch").len(), 5);
}

#[test]
fn statistics_can_go_down_a_pipe() {
    let outcome = scene("unawaited", "--stats /dev/stdout").finish();
    assert_eq!(column(&serde_json::from_str(&outcome.stdout).unwrap(), "/launch"), [0]);
}

#[test]
fn statistics_that_cannot_be_written_fail_the_run_and_not_the_program() {
    let outcome = scene("five", "--stats /dev/full").finish();
    outcome.has_status(FAILED).prints(FIVE).says_once("cannot write statistics to /dev/full");
}

#[test]
fn statistics_on_a_stdout_that_is_a_file_are_added_to_it() {
    let folder = scratch();
    let path = folder.path().join("log");
    fs::write(&path, "earlier\n").unwrap();
    let log = File::options().append(true).open(&path).unwrap();
    scene("unawaited", "--stats /dev/stdout").stdout(log).finish().has_status(0);
    let log = fs::read_to_string(path).unwrap();
    let stats = serde_json::from_str(log.strip_prefix("earlier\n").unwrap()).unwrap();
    assert_eq!(column(&stats, "/launch"), [0]);
}

#[test]
fn a_trace_that_cannot_be_written_fails_the_run_and_not_the_kernel() {
    let outcome = scene("five", "--trace /dev/full").finish();
    outcome.has_status(FAILED).prints(FIVE).says_once("cannot write the trace");
}

#[test]
fn a_trace_ends_a_launch_that_faulted_as_such() {
    let outcome = scene("fault-in-stream", "--kernel crash --trace /dev/stdout").finish();
    let last: serde_json::Value = outcome.stdout.lines().last().unwrap().parse().unwrap();
    assert_eq!(last, json!({"event": "end", "has_faulted": true}));
}

#[test]
fn a_command_that_is_refused_destroys_nothing() {
    let folder = scratch();
    let run = |words: &str| warplift([]).args(words.split(' ')).current_dir(&folder).finish();
    altered(&program(), folder.path(), |_| ());
    fs::write(folder.path().join("gpu"), "extends = 'h100'").unwrap();
    fs::create_dir_all(folder.path().join("other/pages")).unwrap();
    run("check --json found -- ./timed idle").has_status(1);
    run("run --capture cap --stats s -- ./timed mixed").has_status(0);
    let kept = ["timed", "gpu", "s", "found", "cap/process-0/journal.jsonl"];
    let contents = || kept.map(|name| fs::read(folder.path().join(name)).unwrap());
    let before = contents();
    for (words, status, message) in [
        ("run --capture cap --stats s -- ./tmied", 127, "no such program"),
        ("run --capture cap --stats s -- ./gpu", 126, "Permission denied"),
        ("run --capture cap --stats s --trace timed -- ./timed", 2, "timed: it is an input"),
        ("run --capture cap --gpu gpu --stats gpu -- ./timed", 2, "gpu: it is an input"),
        ("run --capture other --stats s -- ./timed", 2, "in the way"),
        ("check --json found -- ./tmied", 127, "no such program"),
        ("check --json found --capture other -- ./timed", 2, "in the way"),
        ("check --json timed -- ./timed", 1, "timed: it is an input"),
        ("check --json absent/found -- echo started", 1, "cannot write absent/found"),
    ] {
        run(words).has_status(status).prints("").says(message);
        assert!(contents() == before, "{words} changed a file");
    }
}

#[test]
fn a_script_whose_interpreter_is_missing_leaves_no_empty_files() {
    let folder = scratch();
    altered(&program(), folder.path(), |bytes| *bytes = b"#!/absent\n".into());
    let mut run = warplift(["run", "--stats", "s", "--report", "r", "--", "./timed"]);
    run.current_dir(&folder).finish().has_status(127).says("its interpreter is missing");
    assert_eq!(read_stats(&folder.path().join("s"))["launches"], json!([]));
    assert!(!folder.path().join("r").exists());
}

#[test]
fn a_bad_option_is_refused_before_the_program_starts() {
    let folder = scratch();
    for (option, value, reason) in [
        ("kernel", "(", "without closing"),
        ("launches", "3-1", "holds no launch"),
        ("stats", "absent/s.json", "cannot write"),
        ("trace", ".", "cannot write"),
        ("set", "name", "expected KEY=VALUE"),
        ("gpu", "absent.toml", "cannot read absent.toml"),
    ] {
        let (flag, variable) =
            (format!("--{option}"), format!("WARPLIFT_{}", option.to_uppercase()));
        let mut with_flag = warplift(["run", &flag, value, "--", "echo"]);
        let mut with_variable = warplift(["run", "--", "echo"]);
        with_variable.env(&variable, value);
        for (command, origin) in [(&mut with_flag, flag), (&mut with_variable, variable)] {
            let outcome = command.current_dir(folder.path()).finish();
            outcome.has_status(2).prints("").says(&origin).says(reason);
        }
    }
    let mut twice = warplift(["run", "--stats", "f", "--trace", "./f", "--", "echo"]);
    twice.current_dir(folder.path()).finish().has_status(2).says("the same file");
    command(WARPLIFT)
        .args(["run", "--", "echo"])
        .env("WARPLIFT_TIMING", "y")
        .finish()
        .has_status(2);
    assert_eq!(names_in(folder.path()), [""; 0]);
}
