//! Finding driver functions by name.

use super::device::CUDA_VERSION;
use super::prelude::*;
use crate::call::{DefaultStream, api_call};
use crate::{exports, takeover};

const LEGACY_STREAM: u32 = 1;
const PER_THREAD_STREAM: u32 = 2;

/// `CUdriverProcAddressQueryResult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
enum Outcome {
    Found = 0,
    NoSuchName = 1,
    TooNew = 2,
}

/// The symbol that `name` meant to a program built with `version`.
fn versioned(name: &str, version: i32) -> Result<String, Outcome> {
    let line = |line: &'static str| line.strip_prefix(name)?.strip_prefix(' ');
    let introductions =
        include_str!("lookup.txt").lines().find_map(line).ok_or(Outcome::NoSuchName)?;
    let is_known = |since: &&str| since.parse().is_ok_and(|since: i32| since <= version);
    match introductions.split(' ').filter(is_known).count() {
        0 => Err(Outcome::TooNew),
        1 => Ok(name.to_owned()),
        form => Ok(format!("{name}_v{form}")),
    }
}

#[entry(
    cuGetProcAddress_v2,
    cudaGetDriverEntryPointByVersion,
    cudaGetDriverEntryPointByVersion_ptsz
)]
fn look_up(
    call: Call,
    name: Text,
    out: Out<Address>,
    version: i32,
    flags: u64,
    outcome: Out<Outcome>,
) -> Result {
    known_flags(flags, LEGACY_STREAM | PER_THREAD_STREAM)?;
    ensure(version <= CUDA_VERSION, "the version is newer than the driver")?;
    let is_per_thread = flags == u64::from(PER_THREAD_STREAM)
        || (flags == 0 && call.default_stream == DefaultStream::PerThread);
    let suffixes: &[&str] = if is_per_thread { &["_ptsz", "_ptds", ""] } else { &[""] };
    let address = versioned(&name.get()?.to_string_lossy(), version).and_then(|symbol| {
        let exported = |suffix| exports::address_of(&format!("{symbol}{suffix}"));
        suffixes.iter().find_map(exported).ok_or(Outcome::NoSuchName)
    });
    outcome.set_if_wanted(address.err().unwrap_or(Outcome::Found));
    out.set(Address(address.unwrap_or(0) as u64))
}

#[entry(cuGetProcAddress)]
fn look_up_or_fail(call: Call, name: Text, out: Out<Address>, version: i32, flags: u64) -> Result {
    look_up(call, name, out, version, flags, Out::NULL)?;
    match out.as_input().get()? {
        Address(0) => Err(Error::new(Status::NOT_FOUND, "the driver has no such function")),
        _ => Ok(()),
    }
}

#[entry(cudaGetDriverEntryPoint, ptsz)]
fn look_up_latest(
    call: Call,
    name: Text,
    out: Out<Address>,
    flags: u64,
    outcome: Out<Outcome>,
) -> Result {
    look_up(call, name, out, CUDA_VERSION, flags, outcome)
}

/// NVIDIA's own libraries ask for the driver's undocumented tables, and who asks tells whether a
/// runtime escaped being taken over. So this passes its return address on.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn cuGetExportTable() -> Status {
    std::arch::naked_asm!("mov rdi, [rsp]", "jmp {}", sym refuse_export_table)
}
exports::list!(cuGetExportTable, IMPLEMENTED);

extern "C" fn refuse_export_table(return_address: usize) -> Status {
    api_call(Call::named("cuGetExportTable"), &[], &|call| {
        takeover::export_table_requested(return_address);
        no_export_table(call)
    })
}

/// The tables are undocumented, so each gets the answer that a GPU gives for an unknown one.
#[entry(cudaGetExportTable)]
fn no_export_table(_: Call) -> Result {
    Err(invalid("warplift has no export tables"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_every_driver_function_is_exported() {
        for line in include_str!("lookup.txt").lines().skip(1) {
            let (name, versions) = line.split_once(' ').unwrap();
            for version in versions.split(' ') {
                let symbol = versioned(name, version.parse().unwrap()).unwrap();
                assert!(exports::address_of(&symbol).is_some(), "{symbol}");
            }
        }
    }

    #[test]
    fn the_version_picks_the_form_of_a_function() {
        for (name, version, expected) in [
            ("cuCtxCreate", 11030, Ok("cuCtxCreate_v2")),
            ("cuCtxCreate", 11040, Ok("cuCtxCreate_v3")),
            ("cuCtxCreate", 13000, Ok("cuCtxCreate_v4")),
            ("cuMemAllocAsync", 11020, Ok("cuMemAllocAsync")),
            ("cuMemAllocAsync", 11010, Err(Outcome::TooNew)),
            ("cuMemAlloc_v2", 13000, Err(Outcome::NoSuchName)),
        ] {
            assert_eq!(versioned(name, version), expected.map(String::from), "{name} {version}");
        }
    }
}
