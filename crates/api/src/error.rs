//! The one error of the API.

use std::fmt::{self, Debug, Display};

/// Why something could not be loaded, allocated or run. Its text names the cause.
pub struct Error {
    message: String,
    is_fault: bool,
}

impl Error {
    pub(crate) fn new(message: impl Display) -> Error {
        Error { message: message.to_string(), is_fault: false }
    }

    /// Not a `From`, which would make the device's types part of the API.
    pub(crate) fn of_device(error: warplift_device::Error) -> Error {
        Error { is_fault: matches!(error, warplift_device::Error::Fault(_)), ..Error::new(error) }
    }

    /// Whether a kernel started and did not finish, now or earlier on the same [`Gpu`](crate::Gpu).
    pub fn is_fault(&self) -> bool {
        self.is_fault
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The same text, since this is the form that `unwrap` and a failed test show.
impl Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
