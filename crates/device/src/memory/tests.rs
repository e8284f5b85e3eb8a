use warplift_lower::PAGE_BYTES;

use super::*;

const CONTEXT: Id = Id(0);

fn memory() -> Memory {
    Memory::of_devices(1, 1 << 30).unwrap().remove(0)
}

fn allocate(memory: &Memory, bytes: u64) -> u64 {
    memory.allocate(CONTEXT, bytes, MemoryKind::Device).unwrap()
}

#[test]
fn small_allocations_share_a_page_and_large_ones_start_their_own() {
    let memory = memory();
    let base = memory.arena.range().start;
    let offsets = [1, 513, PAGE_BYTES + 1, 100].map(|bytes| allocate(&memory, bytes) - base);
    assert_eq!(offsets, [0, 512, PAGE_BYTES, 1536]);
}

#[test]
fn a_page_is_valid_until_its_last_allocation_is_freed() {
    let memory = memory();
    let [first, second] = [16, 16].map(|bytes| allocate(&memory, bytes));
    assert!(!memory.map().contains(first + PAGE_BYTES, 1));
    memory.free(first).unwrap();
    assert!(memory.map().contains(second, 16));
    memory.free(second).unwrap();
    assert!(!memory.map().contains(second, 16));
}

#[test]
fn scratch_and_variables_do_not_move_the_programs_addresses() {
    let memory = Arc::new(memory());
    let _scratch = memory.allocate_scratch(4096).unwrap();
    let _variable = memory.allocate_variable(CONTEXT, "v", 8, 8, MemoryKind::Device).unwrap();
    assert_eq!(allocate(&memory, 8), memory.arena.range().start);
}

#[test]
fn exhaustion_is_an_error_and_takes_nothing() {
    let memory = memory();
    let free = memory.free_bytes();
    for bytes in [free + 1, 1 << 50, u64::MAX] {
        let result = memory.allocate(CONTEXT, bytes, MemoryKind::Device);
        assert!(matches!(result, Err(Error::OutOfMemory(_))), "{bytes}");
    }
    assert_eq!(memory.free_bytes(), free);
}

#[test]
fn a_range_must_lie_within_one_allocation() {
    let memory = memory();
    let address = allocate(&memory, 100);
    assert_eq!(memory.classify(address + 1, 99).unwrap(), Some(MemoryKind::Device));
    assert!(memory.classify(address + 1, 100).is_err());
    assert!(memory.classify(address + 100, 1).is_err());
    assert_eq!(memory.classify(&raw const address as u64, 8).unwrap(), None);
}

#[test]
fn a_device_sees_anothers_memory_only_while_it_has_a_grant() {
    let devices = Memory::of_devices(2, 1 << 30).unwrap();
    let (own, peer) = (&devices[0], &devices[1]);
    let earlier = allocate(own, 3 * PAGE_BYTES);
    let pinned = own.allocate(CONTEXT, 8, MemoryKind::Pinned).unwrap();
    assert!(peer.reaches(pinned) && !peer.reaches(earlier));
    let grant = own.open_to(peer.device());
    let later = allocate(own, 8);
    assert!(peer.map().contains(earlier, 3 * PAGE_BYTES) && peer.reaches(later));
    drop(grant);
    assert!(own.reaches(later) && !peer.reaches(earlier) && !peer.reaches(later));
}
