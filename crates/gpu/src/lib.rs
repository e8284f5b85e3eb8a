//! GPU descriptions.
