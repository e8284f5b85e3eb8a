//! Fat binaries built here from the documented layout. Those that nvcc writes are read by the
//! end-to-end tests.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use warplift_fatbin::{Error, Fatbin, HEADER_BYTES, MAX_BYTES, find, total_size};

const PTX: u16 = 1;
const CUBIN: u16 = 2;
const PLAIN: u64 = 0;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const EXACT: u64 = 0x10_0000;
const FAMILY: u64 = 0x20_0000;
const TEXT: &[u8] = b".version 9.0\n.target sm_90\n.entry a() { ret; }\n.entry b() { ret; }\n";

fn entry(kind: u16, architecture: u32, flags: u64, text: &[u8]) -> Vec<u8> {
    let text = [text, b"\0"].concat();
    let payload = match flags & (LZ4 | ZSTD) {
        LZ4 => lz4_flex::block::compress(&text),
        ZSTD => compress_to_vec(text.as_slice(), CompressionLevel::Fastest),
        _ => text.clone(),
    };
    let padded = payload.len().next_multiple_of(8);
    let mut bytes = vec![0; 64 + padded];
    let mut put = |at: usize, value: &[u8]| bytes[at..at + value.len()].copy_from_slice(value);
    put(0, &kind.to_le_bytes());
    put(4, &64u32.to_le_bytes());
    put(8, &(padded as u64).to_le_bytes());
    put(28, &architecture.to_le_bytes());
    put(40, &flags.to_le_bytes());
    if flags & (LZ4 | ZSTD) != 0 {
        put(16, &(payload.len() as u32).to_le_bytes());
        put(56, &(text.len() as u64).to_le_bytes());
    }
    put(64, &payload);
    bytes
}

fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let body = entries.concat();
    let size = (body.len() as u64).to_le_bytes();
    [&[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0], &size, body.as_slice()].concat()
}

fn ptx_for(bytes: &[u8], architecture: u32) -> Result<Vec<u8>, Error> {
    Fatbin::parse(bytes)?.ptx_for(architecture)
}

#[test]
fn a_device_gets_the_most_specific_ptx_that_it_accepts() {
    let bytes = fatbin(&[
        entry(PTX, 90, EXACT, b"90a"),
        entry(PTX, 75, PLAIN, b"75"),
        entry(CUBIN, 80, PLAIN, b"cubin"),
        entry(PTX, 100, FAMILY, b"100f"),
        entry(PTX, 90, PLAIN, b"90"),
    ]);
    for (device, text) in [(75, "75"), (89, "75"), (90, "90a"), (103, "100f"), (120, "90")] {
        assert_eq!(ptx_for(&bytes, device).unwrap(), text.as_bytes(), "sm_{device}");
    }
}

#[test]
fn the_lack_of_ptx_names_what_there_is_and_the_flag_that_mends_it() {
    let bytes = fatbin(&[entry(CUBIN, 90, PLAIN, b"cubin"), entry(PTX, 120, PLAIN, TEXT)]);
    let message = ptx_for(&bytes, 90).unwrap_err().to_string();
    assert!(message.contains("machine code for sm_90, PTX for compute_120"), "{message}");
    assert!(message.contains("-gencode arch=compute_90,code=compute_90"), "{message}");
}

#[test]
fn sizes_past_the_limit_are_refused() {
    for at in [8, HEADER_BYTES + 56] {
        let mut bytes = fatbin(&[entry(PTX, 90, ZSTD, TEXT)]);
        bytes[at..at + 8].copy_from_slice(&(MAX_BYTES + 1).to_le_bytes());
        assert_eq!(ptx_for(&bytes, 90), Err(Error::TooLarge(MAX_BYTES + 1)));
    }
}

#[test]
fn a_wrong_unpacked_size_is_damage() {
    for (packing, change) in [(LZ4, 1), (LZ4, -1), (ZSTD, 1), (ZSTD, -1)] {
        let mut bytes = fatbin(&[entry(PTX, 90, packing, TEXT)]);
        bytes[HEADER_BYTES + 56] = bytes[HEADER_BYTES + 56].wrapping_add_signed(change);
        assert!(matches!(ptx_for(&bytes, 90), Err(Error::Damaged(_))), "{packing:#x} {change}");
    }
}

#[test]
fn every_truncation_is_an_error() {
    let bytes = fatbin(&[entry(CUBIN, 90, PLAIN, b"cubin"), entry(PTX, 90, LZ4, TEXT)]);
    for length in 0..bytes.len() {
        assert!(Fatbin::parse(&bytes[..length]).is_err(), "{length} bytes");
    }
}

#[test]
fn fat_binaries_are_found_across_padding() {
    let [first, second] = [b"one", b"two"].map(|text| fatbin(&[entry(PTX, 75, PLAIN, text)]));
    let file = [first, vec![0; 24], second, vec![0; 3]].concat();
    let texts: Vec<_> = find(&file).unwrap().whole.iter().map(|f| f.ptx_for(90).unwrap()).collect();
    assert_eq!(texts, [b"one", b"two"]);
}

#[test]
fn other_files_are_told_apart() {
    assert_eq!(find(b"#!/bin/sh\n").unwrap_err(), Error::UnknownFile);
    assert!(matches!(find(b"\x7fELF cut short"), Err(Error::DamagedFile(_))));
    assert!(find(b"!<arch>\n").unwrap().whole.is_empty());
}

fn packing() -> impl Strategy<Value = u64> {
    prop::sample::select(&[PLAIN, LZ4, ZSTD])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_comes_back_from_any_packing(text in "[a-d;\n]{0,400}", packing in packing()) {
        let bytes = fatbin(&[entry(PTX, 90, packing, text.as_bytes())]);
        prop_assert_eq!(total_size(&bytes[..HEADER_BYTES]), Ok(bytes.len()));
        prop_assert_eq!(ptx_for(&bytes, 90), Ok(text.into_bytes()));
    }

    #[test]
    fn damage_never_panics_or_grows_the_text(
        packing in packing(),
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut bytes = fatbin(&[entry(PTX, 90, packing, TEXT)]);
        for (index, byte) in changes {
            *index.get_mut(&mut bytes) = byte;
        }
        if let Ok(text) = ptx_for(&bytes, 90) {
            prop_assert!(text.len() <= bytes.len().max(TEXT.len() + 1));
        }
    }
}
