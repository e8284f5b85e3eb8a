//! The descriptions that are built in, and the choice among them.

use crate::Gpu;

/// The first is the default.
pub(crate) const BUILT_IN: &[(&str, &str)] = &[
    ("h100", include_str!("../../../configs/h100.toml")),
    ("rtx5090", include_str!("../../../configs/rtx5090.toml")),
];

/// No built-in description has this name.
#[derive(Debug, thiserror::Error)]
#[error("there is no GPU called {0:?}, only {choices}", choices = choices())]
pub struct UnknownGpu(String);

impl Gpu {
    /// The default GPU.
    pub fn h100() -> Gpu {
        read(BUILT_IN[0].1)
    }

    /// The built-in description called `name`.
    pub fn named(name: &str) -> Result<Gpu, UnknownGpu> {
        let found = BUILT_IN.iter().find(|(known, _)| *known == name);
        found.map(|(_, text)| read(text)).ok_or_else(|| UnknownGpu(name.to_owned()))
    }

    /// The end of a message about code that the device cannot run: it names a GPU whose
    /// architecture `suits` the code, and is empty if there is none.
    pub fn advice(suits: impl Fn(u32) -> bool) -> String {
        let found = BUILT_IN.iter().find(|(_, text)| suits(read(text).architecture()));
        found.map(|(name, _)| format!(", or choose --gpu {name}")).unwrap_or_default()
    }
}

fn read(text: &str) -> Gpu {
    Gpu::parse(text).expect("the embedded descriptions are checked by a test")
}

fn choices() -> String {
    let describe = |&(name, text): &(&str, &str)| match read(text).is_validated {
        true => name.to_owned(),
        false => format!("{name} (unvalidated)"),
    };
    BUILT_IN.iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_found_by_its_name() {
        let architectures = ["h100", "rtx5090"].map(|it| Gpu::named(it).unwrap().architecture());
        assert_eq!(architectures, [90, 120]);
    }

    #[test]
    fn an_unknown_name_is_answered_with_the_known_ones() {
        let message = Gpu::named("h1000").unwrap_err().to_string();
        assert_eq!(message, r#"there is no GPU called "h1000", only h100, rtx5090 (unvalidated)"#);
    }
}
