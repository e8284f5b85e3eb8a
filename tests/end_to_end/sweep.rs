//! Sweeps on local cores. `tests/slurm.sh` has those on a cluster.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Finish, WARPLIFT, command, scratch, warplift};
use crate::timed::{column, program, scene, with_stats};

const WAYS: &str = "--set=timing.l2.ways=4,8,16";

/// A working directory, in which `sweep` is the output.
struct Place(TempDir);

impl Place {
    fn new() -> Place {
        Place(scratch())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// A sweep of a shell script, whose `$0` is `timed.cu`.
    fn sweep(&self, options: &[&str], script: &str) -> Command {
        let mut command = warplift(["sweep"]);
        command.args(options).args(["--", "sh", "-c", script]).arg(program());
        command.current_dir(&self.0);
        command
    }

    /// One column of the table, as Python's reader sees it.
    fn column(&self, name: &str) -> Vec<String> {
        let script = "print(json.dumps([row[argv[2]] for row in csv.DictReader(open(argv[1]))]))";
        serde_json::from_value(python(script, &self.path("sweep/results.csv"), name)).unwrap()
    }

    /// The text of each element of one kind in the plot, as an XML parser sees it.
    fn elements(&self, tag: &str) -> Vec<String> {
        let script = "print(json.dumps([e.text or '' for e in xml.parse(argv[1]).findall('.//{*}' + argv[2])]))";
        serde_json::from_value(python(script, &self.path("sweep/plot.svg"), tag)).unwrap()
    }
}

fn python(script: &str, file: &Path, word: &str) -> Value {
    let script =
        format!("import csv, json, xml.etree.ElementTree as xml; from sys import argv; {script}");
    let outcome = command("python3").args(["-c", &script]).arg(file).arg(word).finish();
    serde_json::from_str(&outcome.has_status(0).stdout).unwrap()
}

fn make_pipe(path: &Path) {
    command("mkfifo").arg(path).finish().has_status(0);
}

#[test]
fn each_row_has_the_cycles_of_a_run_with_its_settings() {
    let place = Place::new();
    let options = ["--gpu=h100,a100", "--set=timing.l2.latency=200,900", "--cold-caches"];
    place.sweep(&options, r#""$0" five"#).finish().has_status(0).prints("").says("4 of 4 points");

    let points = [("h100", "200"), ("h100", "900"), ("a100", "200"), ("a100", "900")];
    let cycles = points.map(|(gpu, latency)| {
        let options = format!("--gpu {gpu} --set timing.l2.latency={latency} --cold-caches");
        column(&with_stats(scene("five", &options)).1, "/cycles").iter().sum::<u64>()
    });
    assert!(cycles[0] < cycles[1]);
    assert_eq!(place.column("gpu"), points.map(|(gpu, _)| gpu));
    assert_eq!(place.column("timing.l2.latency"), points.map(|(_, latency)| latency));
    assert_eq!(place.column("cycles"), cycles.map(|cycles| cycles.to_string()));
    let bars = place.elements("title");
    assert!(bars.len() == 4 && bars[3].ends_with(&format!("=900: {} cycles", cycles[3])));
}

#[test]
fn captures_give_the_cycles_of_their_programs_and_a_damaged_one_fails_alone() {
    let (place, options) = (Place::new(), ["--cold-caches", "--set=timing.l2.latency=200,900"]);
    for (name, capture) in [("five", "whole"), ("mixed", "damaged")] {
        let mut run = scene(name, &format!("--gpu a100 --capture {capture}"));
        run.current_dir(&place.0).finish().has_status(0);
    }
    let mut cut = command("sh");
    cut.args(["-c", "truncate -s 40 damaged/*/*.launch"])
        .current_dir(&place.0)
        .finish()
        .has_status(0);
    let mut sweep = warplift(["sweep", "whole", "damaged"]);
    sweep.args(options).current_dir(&place.0).finish().has_status(1).says(".launch");

    let direct = Place::new();
    direct.sweep(&[options[0], options[1], "--gpu=a100"], r#""$0" five"#).finish().has_status(0);
    assert_eq!(place.column("status"), ["ok", "ok", "failed", "failed"]);
    for name in ["gpu", "launches", "cycles"] {
        assert_eq!(place.column(name)[..2], direct.column(name));
    }
    let mut profiled = warplift(["sweep", "--output=other", "--profiler-api", "whole"]);
    profiled.current_dir(&place.0).finish().has_status(2).says("--profiler-api: it chooses only");
    place.write("whole/more", "");
    sweep.finish().has_status(2).says("the file whole has changed");
}

#[test]
fn a_point_counts_the_launches_of_all_its_processes() {
    let place = Place::new();
    place.sweep(&[], r#""$0" five; "$0" unawaited"#).finish().has_status(0);
    assert_eq!([place.column("gpu"), place.column("launches")], [["h100"], ["6"]]);
}

#[test]
fn a_point_is_marked_as_partial_or_sampled_only_if_it_is() {
    for (options, untimed, is_sampled) in [
        (["--fast-timing", "--launches=0-1"], "3", "false"),
        (["--fast-timing", "--cold-caches"], "0", "true"),
    ] {
        let place = Place::new();
        place.sweep(&options, r#""$0" five"#).finish().has_status(0);
        assert_eq!(
            [place.column("untimed_launches"), place.column("is_sampled")],
            [[untimed], [is_sampled]]
        );
        let has_note = place.elements("text").iter().any(|it| it.contains("were not timed"));
        assert_eq!(has_note, untimed != "0");
    }
}

#[test]
fn the_grids_options_replace_their_variables_which_may_be_lists() {
    let place = Place::new();
    let mut sweep = place.sweep(&["--set=timing.l2.ways=8"], r#""$0" mixed"#);
    sweep.env("WARPLIFT_GPU", "h100,h200").env("WARPLIFT_SET", "absent=1").finish().has_status(0);
    assert_eq!(place.column("gpu"), ["h100", "h200"]);
}

#[test]
fn a_killed_sweep_ends_its_programs_and_resumes_with_the_same_table() {
    // While the pipe is there, a grandchild of the second point holds it open for ever.
    let script = r#"echo $WARPLIFT_SET >>started; "$0" mixed
        if [ -p pipe ] && [ $WARPLIFT_SET = timing.l2.ways=8 ]; then sleep 9999 >pipe; fi; true"#;
    let (place, whole) = (Place::new(), Place::new());
    make_pipe(&place.path("pipe"));
    let mut first = place.sweep(&[WAYS, "-j1"], script).stderr(Stdio::null()).spawn().unwrap();
    let mut pipe = File::open(place.path("pipe")).unwrap();
    place.sweep(&[WAYS], script).finish().has_status(1).says("another sweep is running");
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(pipe.read(&mut [0]).unwrap(), 0);
    assert!(!place.path("sweep/results.csv").exists());

    fs::remove_file(place.path("pipe")).unwrap();
    place.sweep(&[WAYS, "-j1"], script).finish().has_status(0).says("with 1 of 3 points done");
    assert_eq!(place.read("started").replace("timing.l2.ways=", ""), "4\n8\n8\n16\n");
    whole.sweep(&[WAYS], script).finish().has_status(0);
    for file in ["sweep/results.csv", "sweep/plot.svg"] {
        assert_eq!(place.read(file), whole.read(file));
    }
}

#[test]
fn failed_points_are_named_and_tried_again_and_the_others_are_kept() {
    let script = r#"echo $WARPLIFT_SET >>started; [ -e mended ] || case $WARPLIFT_SET in
        *=1) echo out of luck >&2; exit 3 ;;
        *=2) exec "$0" fault ;;
        *=3) exec "$0" idle ;;
        *=4) exec "$0" killed ;;
        *=5) export WARPLIFT_SET= ;;
        esac; "$0" mixed"#;
    let (place, options) = (Place::new(), ["--set=timing.l2.latency=1,2,3,4,5,6"]);
    let outcome = place.sweep(&options, script).finish();
    outcome.has_status(1).says("timing.l2.latency=1) failed").says("1 of 6 points done");
    let reasons = [
        "it ended with status 3: out of luck",
        "it ended with status 125: illegal address in kernel crash",
        "no launch was timed",
        "it ended with signal: 9",
        "the program chose a GPU or settings of its own",
    ];
    for (error, reason) in place.column("error").iter().zip(reasons) {
        assert!(error.starts_with(reason), "{error}");
    }
    assert_eq!(place.column("status"), ["failed", "failed", "failed", "failed", "failed", "ok"]);
    assert_eq!(place.column("launches"), ["", "", "", "", "", "1"]);
    assert_eq!(place.read("sweep/points/0/stderr"), "out of luck\n");

    place.write("mended", "");
    place.sweep(&options, script).finish().has_status(0);
    assert_eq!(place.read("started").lines().count(), 6 + 5);
}

#[test]
fn a_point_that_outlasts_the_timeout_fails() {
    let place = Place::new();
    place.sweep(&["--timeout=1"], "sleep 9999").finish().has_status(1);
    assert_eq!(place.column("error"), ["it took over 1s"]);
}

#[test]
fn points_that_made_different_numbers_of_launches_get_a_warning() {
    let script = r#"if [ $WARPLIFT_GPU = h100 ]; then "$0" five; else "$0" mixed; fi"#;
    let outcome = Place::new().sweep(&["--gpu=h100", "--gpu=h200"], script).finish();
    outcome.has_status(0).says("made 1 to 5 launches");
}

#[test]
fn a_folder_is_refused_if_anything_about_its_sweep_differs() {
    let (place, script) = (Place::new(), r#". ./script"#);
    let sweep = |options: &[&str]| {
        let mut command = place
            .sweep(&["--gpu=my.toml"].iter().chain(options).copied().collect::<Vec<_>>(), script);
        command.args(["script", "made"]).finish()
    };
    let (gpu, text) = ("extends = 'h100'", r#""$0" mixed; echo $$ >made"#);
    place.write("my.toml", gpu);
    place.write("script", text);
    sweep(&[]).has_status(0);
    let table = place.read("sweep/results.csv");

    sweep(&[WAYS]).has_status(2).says("other GPUs or --set values");
    sweep(&["--cold-caches"]).has_status(2).says("other options");
    place.sweep(&["--gpu=my.toml"], "true").finish().has_status(2).says("timed something else");
    place.write("my.toml", "extends = 'h200'");
    sweep(&[]).has_status(2).says("the GPU my.toml has changed");
    place.write("my.toml", gpu);
    place.write("script", "true");
    sweep(&[]).has_status(2).says("the file script has changed");
    assert_eq!(place.read("sweep/results.csv"), table);

    place.write("script", text);
    sweep(&["--threads=2", "--jobs=3"]).has_status(0).says("1 of 1 points done");
    assert_eq!(place.read("sweep/results.csv"), table);
    sweep(&["--output=."]).has_status(2).says("files that are not a sweep's");
}

#[test]
fn a_gpu_that_is_edited_during_a_sweep_fails_the_later_points() {
    let place = Place::new();
    place.write("my.toml", "extends = 'h100'\n");
    let script = r#""$0" mixed; echo 'name = "New"' >>my.toml"#;
    place.sweep(&["--gpu=my.toml", WAYS, "-j1"], script).finish().has_status(1);
    let changed = "the GPU my.toml has changed since the sweep began";
    assert_eq!(place.column("error"), ["", changed, changed]);
}

#[test]
fn a_damaged_record_is_made_again() {
    let place = Place::new();
    let mut sweep = place.sweep(&[], r#""$0" mixed"#);
    sweep.finish().has_status(0);
    let (table, record) = (place.read("sweep/results.csv"), "sweep/points/0/outcome.json");
    place.write(record, &place.read(record)[..100]);
    sweep.finish().has_status(0);
    assert_eq!(place.read("sweep/results.csv"), table);

    File::create(place.path("sweep/sweep.json")).unwrap().write_all(b"{\"version\": 2}").unwrap();
    sweep.finish().has_status(1).says("sweep.json").says("not of version 1");
}

#[test]
fn a_table_that_cannot_be_written_whole_is_absent() {
    let place = Place::new();
    let mut sweep = place.sweep(&[], r#""$0" mixed"#);
    sweep.finish().has_status(0);
    let mut limited = command("sh");
    limited.args(["-c", r#"trap '' XFSZ; exec prlimit --fsize=100 "$0" "$@""#, WARPLIFT]);
    let outcome = limited.args(sweep.get_args()).current_dir(&place.0).finish();
    outcome.has_status(1).says("results.csv").says("File too large");
    assert!(!place.path("sweep/results.csv").exists() && !place.path("sweep/plot.svg").exists());
    sweep.finish().has_status(0).says("resuming");
}

#[test]
fn the_whole_grid_is_checked_before_anything_is_run_or_written() {
    let hundred = (1..=101).map(|it| it.to_string()).collect::<Vec<_>>().join(",");
    let huge = format!("--set timing.l2.ways={hundred} --set timing.l2.latency={hundred} -- true");
    let place = Place::new();
    for (words, reason) in [
        ("--gpu h100,h300 -- true", "there is no GPU called \"h300\""),
        ("--set timing.l2.ways=4,0 -- true", "point 1 (true, timing.l2.ways=0)"),
        ("--set timing.l2.way=4 -- true", "did you mean timing.l2.ways?"),
        ("--set timing.l2.ways=4, -- true", "a value is empty"),
        ("--set timing.l2.ways=4 --set timing.l2.ways=4 -- true", "\"4\" is given twice"),
        ("--set ways -- true", "expected KEY=VALUE"),
        ("--kernel ( -- true", "--kernel"),
        ("--sbatch=--time=1 -- true", "--slurm"),
        ("-- ./absent", "no such program"),
        ("/bin/true", "is not a capture"),
        ("--gpu h100", "CAPTURE"),
        (&huge, "more than 10000 points"),
    ] {
        let outcome = warplift(["sweep"]).args(words.split(' ')).current_dir(&place.0).finish();
        outcome.has_status(2).says(reason);
        assert!(!place.path("sweep").exists());
    }
}

#[test]
fn values_stay_text_in_the_table_and_the_plot() {
    let names = ["=1+1", "</text><script>&amp;", "$(touch made);`x`", r#""a,\"b""#];
    let options = [&*format!("--set=name={}", names.join(","))];
    let place = Place::new();
    place.sweep(&options, "\"$0\" mixed # \u{1}\n").finish().has_status(0);
    assert_eq!(place.column("name"), ["'=1+1", names[1], names[2], names[3]]);
    for (title, name) in place.elements("title").iter().zip(names) {
        assert!(title.contains(&format!("name={name}: ")), "{title}");
    }
    assert!(place.elements("script").is_empty() && !place.path("made").exists());
}

#[test]
fn an_array_is_one_value_and_a_variable_stands_in_for_its_option() {
    let place = Place::new();
    let options = ["--set=timing.l1.shared_sizes_kib=[32, 228],[228]"];
    let mut sweep = place.sweep(&options, r#""$0" mixed"#);
    sweep.env("WARPLIFT_GPU", "h200").env("WARPLIFT_STATS", "stray.json").finish().has_status(0);
    assert_eq!(place.column("timing.l1.shared_sizes_kib"), ["[32, 228]", "[228]"]);
    assert_eq!(place.column("gpu"), ["h200"; 2]);
    assert!(!place.path("stray.json").exists());
}
