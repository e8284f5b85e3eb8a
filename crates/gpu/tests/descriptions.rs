//! Loading descriptions as a user writes them.

use std::fs;
use std::path::Path;

use warplift_gpu::{Attribute, DescriptionError, Draft, Gpu};

fn load(source: impl AsRef<Path>, settings: &[&str]) -> Result<Gpu, DescriptionError> {
    let mut draft = Draft::open(source.as_ref())?;
    settings.iter().try_for_each(|setting| draft.set(setting))?;
    draft.finish()
}

/// Loads the first of `files`. Messages lose the name of their folder.
fn load_files(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Result<Gpu, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let prefix = format!("{}/", folder.path().display());
    load(folder.path().join(&files[0].0), &[]).map_err(|it| it.to_string().replace(&prefix, ""))
}

#[test]
fn built_in_gpus_have_their_published_sizes() {
    use Attribute::*;
    for (name, architecture, multiprocessors, gigabytes_a_second) in [
        ("v100", 70, 80, 898),
        ("a100", 80, 108, 2039),
        ("rtx4090", 89, 128, 1008),
        ("h100", 90, 132, 3352),
        ("h200", 90, 132, 4814),
        ("rtx5090", 120, 170, 1792),
    ] {
        let gpu = load(name, &[]).unwrap();
        let found = (gpu.architecture(), gpu.limit(MultiprocessorCount), gpu.peak_memory_rate());
        assert_eq!((found.0, found.1), (architecture, multiprocessors), "{name}");
        assert_eq!((found.2 / 1e9) as u32, gigabytes_a_second, "{name}");
    }
}

#[test]
fn a_file_extends_another_by_a_path_from_its_own_folder() {
    let gpu = load_files(&[
        ("top.toml", "extends = 'sub/middle.toml'\nattributes.multiprocessor_count = 7"),
        ("sub/middle.toml", "extends = 'low'\nname = 'M'\n[attributes]\nmultiprocessor_count = 9"),
        ("sub/low", "extends = 'a100'"),
    ]);
    let gpu = gpu.unwrap();
    let found = (&*gpu.name, gpu.limit(Attribute::MultiprocessorCount), gpu.architecture());
    assert_eq!(found, ("M", 7, 80));
}

#[test]
fn only_an_unchanged_gpu_stays_validated() {
    let changed = load("h100", &["name=5090", "name = a b"]).unwrap();
    assert_eq!(changed.name, "a b");
    assert_eq!(changed.label(), "h100 with name=5090, name = a b (unvalidated)");
    assert_eq!(Gpu::h100().label(), "h100");
    assert!(!load_files(&[("a", "extends = 'h100'")]).unwrap().provenance.is_validated);
}

#[test]
fn a_listing_is_a_description_of_the_same_gpu() {
    for gpu in Gpu::built_in() {
        let listing = Draft::open(Path::new(&gpu.provenance.source)).unwrap().listing();
        let mut copy = load_files(&[("copy.toml", listing)]).unwrap();
        copy.provenance = gpu.provenance.clone();
        assert_eq!(format!("{copy:?}"), format!("{gpu:?}"));
    }
}

#[test]
fn a_bad_value_is_refused_with_its_file_or_setting_its_key_and_a_reason() {
    for (key, value, reason) in [
        ("version", "2", "reads only version 1"),
        ("colour", "1", "there is no such key; `warplift gpus show h100`"),
        ("attributes.wrap_size", "32", "did you mean attributes.warp_size?"),
        ("atributes.warp_size", "32", "did you mean attributes.warp_size?"),
        ("multiprocessor_count", "4", "did you mean attributes.multiprocessor_count?"),
        ("memory_bytes", "'much'", "invalid type: string"),
        ("memory_bytes", "-1", "invalid value"),
        ("attributes", "3", "invalid type: integer"),
        ("attributes.clock_rate", "1.5", "invalid type: floating point"),
        ("attributes.clock_rate", "0", "must be from 1000 to 100000000, not 0"),
        ("attributes.warp_size", "64", "must be 32, not 64"),
        ("attributes.texture_alignment", "48", "must be a power of two"),
        ("attributes.max_threads_per_multiprocessor", "512", "cannot be more than"),
        ("attributes.max_shared_memory_per_block_optin", "233472", "cannot be more than"),
        ("allocation.sub_cores", "0", "nonzero"),
        ("max_cluster_blocks", "4", "cannot be more than"),
        ("name", "''", "printable text"),
    ] {
        let setting = format!("{key}={value}");
        let of_file = load_files(&[("a.toml", format!("extends = 'h100'\n{setting}"))]);
        let of_setting = load("h100", &[&setting]).map_err(|error| error.to_string());
        for (origin, error) in
            [("a.toml", of_file), (&format!("the setting {setting}"), of_setting)]
        {
            let error = error.err().unwrap_or_default();
            let is_right =
                error.starts_with(&format!("{origin}: {key}: ")) && error.contains(reason);
            assert!(is_right, "{setting} gave {error:?}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_a_description_is_refused() {
    let h100 = Draft::open(Path::new("h100")).unwrap().listing();
    let incomplete = h100.replace("attributes.warp_size", "#");
    let (huge, deep) = ("#".repeat(2 << 20), "a.".repeat(100_000) + "a = 1");
    for (text, message) in [
        ("", "a.toml: version: it has no value"),
        ("\n\nname = ", "a.toml:3: "),
        ("extends = 1", "a.toml: extends: must be a name or a path"),
        ("extends = 'h1000'", "a.toml: extends: there is no GPU called \"h1000\", only h100, "),
        ("extends = 'absent.toml'", "a.toml: extends: cannot read absent.toml: No such file"),
        ("extends = 'sub'", "a.toml: extends: \"sub\" is not a regular file"),
        ("extends = 'sub/b.toml'", "sub/b.toml: extends: \"../a.toml\" makes a cycle"),
        (&incomplete, "a.toml: attributes.warp_size: it has no value"),
        (&huge, "\"a.toml\" is over 1 MiB"),
        (&deep, "a.toml:1: "),
    ] {
        let error = load_files(&[("a.toml", text), ("sub/b.toml", "extends = '../a.toml'")]);
        let error = error.err().unwrap_or_default();
        assert!(error.starts_with(message), "expected {message:?}, and got {error:?}");
    }
}

#[test]
fn a_long_chain_of_files_is_refused() {
    let link = |n: u32| (format!("{n}.toml"), format!("extends = '{}.toml'", n + 1));
    let error = load_files(&(0..20).map(link).collect::<Vec<_>>()).unwrap_err();
    assert_eq!(error, "15.toml: extends: more than 16 files extend one another");
}

#[test]
fn a_setting_needs_a_key_and_one_value() {
    for setting in ["", "name", "=1", "a b=1", "a..b=1", "memory_bytes=1\nname='x'"] {
        assert!(load("h100", &[setting]).is_err(), "{setting:?} was accepted");
    }
}
