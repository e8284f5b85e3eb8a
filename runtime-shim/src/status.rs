//! The status codes, which mean the same in both APIs, and their names.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::LazyLock;

/// A `cudaError_t` or a `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Status(pub i32);

impl Status {
    pub const SUCCESS: Status = Status(0);
    pub const INVALID_VALUE: Status = Status(1);
    pub const OUT_OF_MEMORY: Status = Status(2);
    pub const NOT_INITIALIZED: Status = Status(3);
    pub const INVALID_PITCH: Status = Status(12);
    pub const INVALID_SYMBOL: Status = Status(13);
    pub const INVALID_CHANNEL_DESCRIPTOR: Status = Status(20);
    pub const INVALID_COPY_DIRECTION: Status = Status(21);
    pub const INVALID_FILTER_SETTING: Status = Status(26);
    pub const INVALID_NORM_SETTING: Status = Status(27);
    pub const MISSING_CONFIGURATION: Status = Status(52);
    pub const INVALID_DEVICE_FUNCTION: Status = Status(98);
    pub const NO_DEVICE: Status = Status(100);
    pub const INVALID_DEVICE: Status = Status(101);
    pub const INVALID_IMAGE: Status = Status(200);
    pub const INVALID_CONTEXT: Status = Status(201);
    pub const NO_KERNEL_IMAGE: Status = Status(209);
    pub const UNSUPPORTED_LIMIT: Status = Status(215);
    pub const PEER_ACCESS_UNSUPPORTED: Status = Status(217);
    pub const INVALID_PTX: Status = Status(218);
    pub const UNSUPPORTED_PTX_VERSION: Status = Status(222);
    pub const INVALID_SOURCE: Status = Status(300);
    pub const FILE_NOT_FOUND: Status = Status(301);
    pub const OPERATING_SYSTEM: Status = Status(304);
    pub const INVALID_HANDLE: Status = Status(400);
    pub const ILLEGAL_STATE: Status = Status(401);
    pub const LOSSY_QUERY: Status = Status(402);
    pub const NOT_FOUND: Status = Status(500);
    pub const NOT_READY: Status = Status(600);
    pub const ILLEGAL_ADDRESS: Status = Status(700);
    pub const LAUNCH_OUT_OF_RESOURCES: Status = Status(701);
    pub const LAUNCH_TIMEOUT: Status = Status(702);
    pub const PEER_ACCESS_ALREADY_ENABLED: Status = Status(704);
    pub const PEER_ACCESS_NOT_ENABLED: Status = Status(705);
    pub const CONTEXT_IS_DESTROYED: Status = Status(709);
    pub const ASSERT: Status = Status(710);
    pub const ALREADY_REGISTERED: Status = Status(712);
    pub const NOT_REGISTERED: Status = Status(713);
    pub const ILLEGAL_INSTRUCTION: Status = Status(715);
    pub const MISALIGNED_ADDRESS: Status = Status(716);
    pub const INVALID_PC: Status = Status(718);
    pub const LAUNCH_FAILED: Status = Status(719);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Status = Status(720);
    pub const NOT_PERMITTED: Status = Status(800);
    pub const NOT_SUPPORTED: Status = Status(801);
    pub const CAPTURE_UNSUPPORTED: Status = Status(900);
    pub const CAPTURE_INVALIDATED: Status = Status(901);
    pub const CAPTURE_MERGE: Status = Status(902);
    pub const CAPTURE_UNMATCHED: Status = Status(903);
    pub const CAPTURE_UNJOINED: Status = Status(904);
    pub const CAPTURE_ISOLATION: Status = Status(905);
    pub const CAPTURE_IMPLICIT: Status = Status(906);
    pub const CAPTURED_EVENT: Status = Status(907);
    pub const CAPTURE_WRONG_THREAD: Status = Status(908);
    pub const GRAPH_UPDATE_FAILURE: Status = Status(910);
    pub const INVALID_CLUSTER_SIZE: Status = Status(912);
    pub const UNKNOWN: Status = Status(999);

    /// How the runtime puts it, if it has this code.
    pub fn in_runtime(self) -> Option<&'static Wording> {
        WORDINGS.get(&self)?[0].as_ref()
    }

    /// The runtime's name and description for it, whether or not it has this code.
    pub fn runtime_texts(self) -> [&'static CStr; 2] {
        let unknown = [c"unrecognized error code"; 2];
        self.in_runtime().map_or(unknown, |wording| [&wording.name, &wording.description])
    }

    /// How the driver puts it, if it has this code.
    pub fn in_driver(self) -> Option<&'static Wording> {
        WORDINGS.get(&self)?[1].as_ref()
    }
}

pub(crate) struct Wording {
    pub name: CString,
    pub description: CString,
}

static WORDINGS: LazyLock<BTreeMap<Status, [Option<Wording>; 2]>> = LazyLock::new(|| {
    let parse = |line: &str| {
        let [code, runtime, driver, description] = *line.splitn(4, ' ').collect::<Vec<_>>() else {
            return None;
        };
        let wording = |name: &str| {
            let name = CString::new(name).ok().filter(|_| name != "-")?;
            Some(Wording { name, description: CString::new(description).ok()? })
        };
        Some((Status(code.parse().ok()?), [runtime, driver].map(wording)))
    };
    include_str!("status.txt").lines().filter_map(parse).collect()
});
