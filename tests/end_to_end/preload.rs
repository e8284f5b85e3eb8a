//! `warplift env`, and the unpacked libraries that it names.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::thread;

use crate::support::{Finish, SQUARES, WARPLIFT, build, preloaded, run, scratch, warplift};

/// What a run with this cache preloads.
fn libraries(cache: &Path) -> Vec<PathBuf> {
    let outcome = run("printenv").arg("LD_PRELOAD").env("XDG_CACHE_HOME", cache).finish();
    outcome.has_status(0).stdout.trim().split(':').map(PathBuf::from).collect()
}

#[test]
fn plain_preloading_runs_programs() {
    for flags in ["", "-cudart shared"] {
        preloaded(build("squares.cu", flags)).finish().succeeds_with(SQUARES);
    }
    let (loader, module) = (build("loads_module.cu", "-lcuda"), build("squares.cu", "-ptx"));
    preloaded(loader).arg(module).finish().succeeds_with(SQUARES);
}

#[test]
fn a_bad_variable_fails_a_preloaded_program() {
    let outcome = preloaded(build("squares.cu", "")).env("WARPLIFT_THREADS", "0").finish();
    assert!(!outcome.says("WARPLIFT_THREADS").status.success());
}

#[test]
fn the_users_preloads_stay_first_and_ours_are_not_repeated() {
    let mut nested = run(WARPLIFT);
    nested.args(["run", "--", "printenv", "LD_PRELOAD"]).env("LD_PRELOAD", "libm.so.6 libdl.so.2");
    let outcome = nested.finish();
    let names: Vec<_> =
        outcome.stdout.trim().split(':').flat_map(|it| it.rsplit('/').next()).collect();
    let ours = ["libcuda.so.1", "libcudart.so.12", "libcudart.so.13"];
    assert_eq!(names, [["libm.so.6", "libdl.so.2"].as_slice(), &ours].concat());
}

#[test]
fn values_reach_the_shell_as_text() {
    let awkward = "/it's \"$(echo x)\" `y` \\ *\n!";
    preloaded("printenv")
        .arg("LD_LIBRARY_PATH")
        .env("LD_LIBRARY_PATH", awkward)
        .finish()
        .has_status(0)
        .prints_part(&format!(":{awkward}\n"));
}

#[test]
fn a_cache_that_the_loader_cannot_name_gives_way_to_a_private_folder() {
    let (program, folder) = (build("squares.cu", "-cudart shared"), scratch());
    let in_cache = |name: &str| {
        let mut command = run(&program);
        command
            .env("XDG_CACHE_HOME", folder.path().join(name))
            .env("TMPDIR", folder.path())
            .finish()
    };
    for name in ["a b", "a:b", "$LIB"] {
        in_cache(name).succeeds_with(SQUARES);
    }

    let private =
        folder.path().join(format!("warplift-{}", folder.path().metadata().unwrap().uid()));
    fs::set_permissions(private, Permissions::from_mode(0o777)).unwrap();
    in_cache("a b").has_status(1).says("other users can change").says("XDG_CACHE_HOME");
}

#[test]
fn a_cache_that_cannot_be_written_is_named() {
    warplift(["env"])
        .env("XDG_CACHE_HOME", "/dev/null/cache")
        .finish()
        .has_status(1)
        .prints("")
        .says("/dev/null/cache");
}

#[test]
fn first_runs_may_race() {
    let (program, cache) = (build("squares.cu", "-cudart shared"), scratch());
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                run(&program).env("XDG_CACHE_HOME", cache.path()).finish().succeeds_with(SQUARES);
            });
        }
    });
}

#[test]
fn a_damaged_copy_is_replaced() {
    let cache = scratch();
    let libraries = libraries(cache.path());
    let contents = || libraries.iter().map(|path| fs::read(path).unwrap()).collect::<Vec<_>>();
    let intact = contents();

    let mut flipped = intact[0].clone();
    flipped[intact[0].len() / 2] ^= 1;
    fs::write(&libraries[0], flipped).unwrap();
    fs::write(&libraries[1], "").unwrap();
    fs::remove_file(&libraries[2]).unwrap();

    run("true").env("XDG_CACHE_HOME", cache.path()).finish().succeeds_with("");
    assert!(contents() == intact);
}
