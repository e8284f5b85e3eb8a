//! The files that `--report` and `warplift report` write. `tests/report` has what the page shows.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::statistics::names_in;
use crate::support::{FAILED, Finish, Outcome, WARPLIFT, command, preloaded, scratch, warplift};
use crate::timed::{FIVE, column, program, scene, with_stats};

/// A folder with `stats` in it as `s.json`.
pub fn saved(stats: &Value) -> TempDir {
    let folder = scratch();
    fs::write(folder.path().join("s.json"), stats.to_string()).unwrap();
    folder
}

pub fn report(folder: &TempDir, arguments: &str) -> Outcome {
    warplift(["report"]).args(arguments.split(' ')).current_dir(folder.path()).finish()
}

/// Four launches of five on an unvalidated GPU. The second is made an estimate, and the third sampled.
pub fn doubtful_stats() -> Value {
    let (_, mut stats) = with_stats(scene("five", "--gpu a100 --launches 0-3"));
    stats["launches"][1]["source"] = json!("estimate");
    stats["launches"][2]["simulated_share"] = json!(0.25);
    stats
}

#[track_caller]
fn whole_page(path: &Path) -> String {
    let page = fs::read_to_string(path).unwrap();
    assert!(page.starts_with("<!doctype html>") && page.ends_with("</html>\n"), "{page}");
    page
}

/// One column of a table whose cells have no commas.
fn cells<'a>(table: &'a str, heading: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|row| row.split(',').collect::<Vec<_>>());
    let place = rows.next().unwrap().iter().position(|it| *it == heading).expect(heading);
    rows.map(|row| row[place]).collect()
}

#[test]
fn a_runs_report_is_the_one_that_its_statistics_give_later() {
    let folder = scratch();
    let mut run = scene("five", "--launches 1- --report now.html --stats timed");
    run.current_dir(folder.path()).finish().has_status(0).prints(FIVE);
    report(&folder, "timed -o later.html").succeeds_with("");
    let [now, later] = ["now.html", "later.html"].map(|name| whole_page(&folder.path().join(name)));
    assert!(now.contains("scale(float*)") && now.contains("st.global.f32"));
    assert!(now == later, "the pages differ");
}

#[test]
fn each_process_has_a_report_with_or_without_the_launcher() {
    for mut shell in [warplift(["run", "--", "bash"]), preloaded("bash")] {
        let folder = scratch();
        shell.args(["-c", r#""$0" idle; "$0" five & "$0" five; wait"#]).arg(program());
        shell.env("WARPLIFT_REPORT", "r.html").current_dir(folder.path());
        shell.finish().has_status(0).prints(&FIVE.repeat(2)).says("r.html was taken");
        let names = names_in(folder.path());
        assert_eq!((names.len(), &*names[1]), (2, "r.html"), "{names:?}");
        assert!(
            names.iter().all(|it| whole_page(&folder.path().join(it)).contains("shift(float*)"))
        );
    }
}

#[test]
fn a_run_that_launches_nothing_has_a_page_too() {
    let folder = scratch();
    let mut run = warplift(["run", "--report", "r.html", "--", "true"]);
    run.current_dir(folder.path()).finish().succeeds_with("");
    whole_page(&folder.path().join("r.html"));
}

#[test]
fn a_killed_run_leaves_no_report_and_statistics_that_say_so() {
    let folder = scratch();
    let outcome =
        scene("killed", "--report r.html --stats s.json").current_dir(folder.path()).finish();
    assert_eq!(outcome.says("r.html was not written").status.signal(), Some(libc::SIGKILL));
    assert_eq!(names_in(folder.path()), ["s.json"]);
    report(&folder, "s.json --format perfetto").prints_part("[cut short]");

    let mut careless =
        warplift(["run", "--report", "r.html", "--", "sh", "-c", r#""$0" killed; true"#]);
    careless.arg(program()).current_dir(folder.path()).finish().has_status(FAILED);

    let mut bare = preloaded(program());
    bare.arg("killed").env("WARPLIFT_REPORT", "r.html").current_dir(folder.path()).finish();
    let left = fs::read_to_string(folder.path().join("r.html")).unwrap();
    assert!(left.starts_with("warplift has not written this report"), "{left}");
}

#[test]
fn the_lost_report_of_a_later_process_is_named_once() {
    let folder = scratch();
    let run = |script| {
        let mut run = warplift(["run", "--report", "r.html", "--", "sh", "-c", script]);
        run.arg(program()).current_dir(folder.path()).finish()
    };
    let script = r#""$0" five; "$0" killed; true"#;
    run(script).has_status(FAILED).says_once(".html was not written");
    assert_eq!(names_in(folder.path()), ["r.html"]);
    whole_page(&folder.path().join("r.html"));

    // What a run with no launcher has left is no fault of the next.
    let mut bare = preloaded("sh");
    bare.args(["-c", script]).arg(program()).env("WARPLIFT_REPORT", "r.html");
    bare.current_dir(folder.path()).finish().has_status(0);
    run(r#""$0" five"#).has_status(0);
    assert_eq!(names_in(folder.path()).len(), 2);
}

#[test]
fn tables_and_traces_tell_of_settings_cold_caches_and_failed_launches() {
    let (_, stats) = with_stats(scene("fault-in-stream", "--set timing.l2.ways=8 --cold-caches"));
    let folder = saved(&stats);
    let table = report(&folder, "s.json --format csv").stdout;
    assert_eq!(
        [cells(&table, "has_cold_caches"), cells(&table, "failed_launches")],
        [["true"], ["2"]]
    );
    report(&folder, "s.json --format perfetto")
        .prints_part("(h100 timing.l2.ways=8, cold caches) [unvalidated] [partial] [failed]");
}

#[test]
fn a_full_disk_leaves_no_part_of_a_report() {
    // No file may pass 512 bytes.
    let limited = r#"trap '' XFSZ; ulimit -f 1; exec "$@""#;
    let folder = saved(&doubtful_stats());
    for name in ["r.html", "r.csv", "r.json"] {
        let path = folder.path().join(name);
        fs::write(&path, "earlier").unwrap();
        let mut shell = command("sh");
        shell.args(["-c", limited, "sh", WARPLIFT, "report", "s.json", "-o", name]);
        shell
            .current_dir(folder.path())
            .finish()
            .has_status(1)
            .says(&format!("cannot write {name}"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
        fs::remove_file(path).unwrap();
    }
    let mut run = warplift(["run", "--report", "r.html", "--", "sh", "-c", limited, "sh"]);
    let outcome = run.arg(program()).arg("five").current_dir(folder.path()).finish();
    outcome.has_status(FAILED).prints(FIVE).says("cannot write the report");
    assert_eq!(names_in(folder.path()), ["s.json"]);
}

#[test]
fn a_table_has_the_figures_of_the_statistics_and_marks_the_doubtful() {
    let stats = doubtful_stats();
    let folder = saved(&stats);
    report(&folder, "s.json -o t.csv").succeeds_with("");
    let table = fs::read_to_string(folder.path().join("t.csv")).unwrap();
    let cycles: Vec<_> = column(&stats, "/cycles").iter().map(u64::to_string).collect();
    assert_eq!(cells(&table, "cycles"), cycles);
    assert_eq!(cells(&table, "source"), ["simulation", "estimate", "simulation", "simulation"]);
    assert_eq!(cells(&table, "simulated_share"), ["1.0", "", "0.25", "1.0"]);
    assert_eq!(
        [cells(&table, "is_validated"), cells(&table, "untimed_launches")],
        [["false"; 4], ["1"; 4]]
    );
    // Each launch loads 16,384 words.
    assert_eq!(cells(&table, "l1.load_sectors"), ["2048", "", "2048", "2048"]);
    assert_eq!(cells(&table, "grid.x"), ["64", "", "64", "64"]);

    let lines = report(&folder, "s.json --format lines-csv").stdout;
    let store =
        lines.lines().find(|it| it.contains("_Z5scalePf") && it.contains("st.global")).unwrap();
    assert!(store.contains("scale(float*),2,true,") && store.ends_with(",0,4096,4096"), "{store}");
}

#[test]
fn text_in_a_table_cannot_become_a_formula_or_another_cell() {
    let mut stats = doubtful_stats();
    stats["launches"][0]["kernel"] = json!("=1+1");
    stats["launches"][0]["demangled"] = json!("@f(\"a\",\n=b)");
    stats["gpu"]["description"] = json!("-x.toml");
    stats["kernels"][0]["sources"] = json!([{ "file": "+a.cu", "line": 1, "text": "\t=2" }]);
    stats["kernels"][0]["lines"][0]["source"] = json!(0);
    let folder = saved(&stats);
    let row = "\ns.json,'-x.toml,false,false,1,0,'=1+1,\"'@f(\"\"a\"\",\n=b)\",0,";
    report(&folder, "s.json --format csv").prints_part(row);
    report(&folder, "s.json --format lines-csv").prints_part(",'+a.cu,1,\"'\t=2\",");
}

#[test]
fn a_trace_has_a_slice_for_each_launch_in_microseconds() {
    let stats = doubtful_stats();
    let trace = report(&saved(&stats), "s.json --format perfetto").stdout;
    let trace: Value = serde_json::from_str(&trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let process = events[0]["args"]["name"].as_str().unwrap();
    assert!(process.ends_with("[unvalidated] [estimate] [sampled] [partial]"), "{process}");

    let slices: Vec<_> = events.iter().filter(|event| event["ph"] == "X").collect();
    let names: Vec<_> = slices.iter().map(|slice| &slice["name"]).collect();
    assert_eq!(
        names,
        ["scale(float*)", "[estimate] shift(float*)", "[sampled] scale(float*)", "shift(float*)"]
    );
    for (slice, launch) in slices.iter().zip(stats["launches"].as_array().unwrap()) {
        let [start, length, end] =
            [&slice["ts"], &slice["dur"], &launch["end_seconds"]].map(|it| it.as_f64().unwrap());
        assert!(length > 1.0 && (start + length - end * 1e6).abs() < 1e-3, "{slice}");
        assert_eq!(slice["args"]["cycles"], launch["cycles"]);
    }
}

#[test]
fn a_report_that_would_lose_something_or_has_nothing_to_read_is_refused() {
    let folder = saved(&doubtful_stats());
    let stats = fs::read(folder.path().join("s.json")).unwrap();
    fs::write(folder.path().join("cut.json"), &stats[..stats.len() / 2]).unwrap();
    for (arguments, message) in [
        ("s.json cut.json -o r.html", "cut.json: it is damaged"),
        ("absent.json -o r.html", "absent.json: No such file"),
        ("s.json -o ./s.json", "it is an input"),
        ("s.json -o absent/r.html", "cannot write absent/r.html"),
        ("s.json s.json --format gpgpusim", "only one run"),
    ] {
        report(&folder, arguments).has_status(1).prints("").says(message);
    }
    assert_eq!(names_in(folder.path()), ["cut.json", "s.json"]);
    let mut twice = warplift(["run", "--stats", "f", "--report", "f", "--", "echo"]);
    twice.current_dir(folder.path()).finish().has_status(2).says("the same file");
}
