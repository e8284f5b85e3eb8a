//! Tests of the `warplift` command and the shim inside it, on programs that nvcc builds.

mod api;
mod bad_input;
mod check;
mod clients;
mod demo;
mod devices;
mod endurance;
mod events;
mod gpus;
mod inspect;
mod lines;
mod link;
mod preload;
mod producers;
mod run;
mod scheduling;
mod stalls;
mod statistics;
mod suites;
mod support;
mod takeover;
mod textures;
mod timed;
mod toolkit;
mod tools;
