//! The descriptions that are built in.

use std::path::Path;
use std::sync::LazyLock;

use crate::{Draft, Gpu};

#[derive(PartialEq)]
pub(crate) struct BuiltIn {
    pub name: &'static str,
    pub text: &'static str,
    /// Whether its values and the model's cycles were checked on the real GPU.
    pub is_validated: bool,
}

macro_rules! built_in {
    ($name:literal, is_validated: $is_validated:literal) => {
        BuiltIn {
            name: $name,
            text: include_str!(concat!("../../../configs/", $name, ".toml")),
            is_validated: $is_validated,
        }
    };
}

const BUILT_IN: &[BuiltIn] = &[
    built_in!("h100", is_validated: true),
    built_in!("h200", is_validated: true),
    built_in!("v100", is_validated: false),
    built_in!("a100", is_validated: false),
    built_in!("rtx4090", is_validated: false),
    built_in!("rtx5090", is_validated: false),
];

pub(crate) const DEFAULT: &BuiltIn = &BUILT_IN[0];

/// The name of the GPU that is imitated unless another is chosen.
pub const DEFAULT_GPU: &str = DEFAULT.name;

impl Gpu {
    /// The default GPU.
    pub fn h100() -> Gpu {
        read(DEFAULT)
    }

    /// Every GPU that is built in, the default first.
    pub fn built_in() -> &'static [Gpu] {
        static ALL: LazyLock<Vec<Gpu>> = LazyLock::new(|| BUILT_IN.iter().map(read).collect());
        &ALL
    }

    /// Whether `name` is a built-in GPU's, and so is not taken for a file's.
    pub fn is_built_in(name: &str) -> bool {
        find(name).is_some()
    }

    /// The end of a message about code that the device cannot run: it names a GPU whose
    /// architecture `suits` the code, and is empty if there is none.
    pub fn advice(suits: impl Fn(u32) -> bool) -> String {
        let found = Gpu::built_in().iter().find(|gpu| suits(gpu.architecture()));
        found.map(|gpu| format!(", or choose --gpu {}", gpu.label())).unwrap_or_default()
    }
}

pub(crate) fn find(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|gpu| gpu.name == name)
}

pub(crate) fn choices() -> String {
    Gpu::built_in().iter().map(Gpu::label).collect::<Vec<_>>().join(", ")
}

fn read(gpu: &BuiltIn) -> Gpu {
    let draft = Draft::open(Path::new(gpu.name));
    draft.and_then(|draft| draft.finish()).expect("the embedded descriptions are checked by a test")
}
