//! `warplift toolkit install`. Every other test relies on what it installs.

use std::fs;

use crate::support::{Finish, SQUARES, build, command, fixture, run, scratch, toolkit, warplift};

#[test]
fn a_second_install_fetches_nothing_and_says_where_nvcc_is() {
    let bin = toolkit().join("bin").display().to_string();
    let mut install = warplift(["toolkit", "install"]);
    install
        .env("PIP_NO_INDEX", "1")
        .finish()
        .has_status(0)
        .prints_part(&bin)
        .prints_part("export PATH=");
}

#[test]
fn a_failed_install_leaves_nothing_and_clears_what_an_interrupted_one_left() {
    let data = scratch();
    let folder = data.path().join("warplift");
    fs::create_dir_all(folder.join("partial-interrupted/packages")).unwrap();

    let mut install = warplift(["toolkit", "install"]);
    install.env("XDG_DATA_HOME", data.path()).env("PIP_NO_INDEX", "1");
    install.env("PIP_FIND_LINKS", data.path()).finish().has_status(1).says("pip install` failed");
    let left: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["lock"]);
}

#[test]
fn the_lack_of_python_is_named() {
    let empty = scratch();
    let mut install = warplift(["toolkit", "install"]);
    install.env("XDG_DATA_HOME", empty.path()).env("PATH", empty.path());
    install.finish().has_status(1).says("cannot run python3");
}

#[test]
fn the_toolkit_joins_path_only_when_no_other_nvcc_is_there() {
    let (bin, folder) = (toolkit().join("bin"), scratch());
    let path = || run("/usr/bin/printenv").arg("PATH").env("PATH", folder.path()).finish();
    path().succeeds_with(&format!("{}:{}\n", folder.path().display(), bin.display()));
    fs::write(folder.path().join("nvcc"), "").unwrap();
    path().succeeds_with(&format!("{}\n", folder.path().display()));
}

#[test]
fn a_program_is_built_and_run_within_one_run() {
    let folder = scratch();
    run("sh")
        .args(["-c", r#""$0" "$1" -o app && ./app"#])
        .args([toolkit().join("bin/nvcc"), fixture("squares.cu")])
        .current_dir(folder.path())
        .finish()
        .succeeds_with(SQUARES);
}

#[test]
fn a_program_linked_with_lcuda_needs_the_real_drivers_name() {
    let mut readelf = command("readelf");
    readelf.arg("--dynamic").arg(build("loads_module.cu", "-lcuda"));
    readelf.finish().has_status(0).prints_part("[libcuda.so.1]");
}
