//! Puts the options of `warplift-options` on the command line.

use std::ffi::OsString;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, ValueHint};
use warplift_options::{ALL, Form, Given, OF_CHECK, OF_GPU, OF_SWEEP, Setting, starts_with_key};

/// All the options of a run, laid over their variables.
pub type RunFlags = Flags<0>;

/// Those that describe the GPU.
pub type GpuFlags = Flags<1>;

/// Those that a check can have.
pub type CheckFlags = Flags<2>;

/// Those that the points of a sweep share.
pub type SweepFlags = Flags<3>;

pub struct Flags<const GROUP: usize>(pub Given);

impl<const GROUP: usize> Flags<GROUP> {
    const SETTINGS: &[Setting] = [ALL, OF_GPU, OF_CHECK, OF_SWEEP][GROUP];
}

fn argument(setting: &Setting) -> Arg {
    let help = format!("{} [{}]", setting.help, setting.variable());
    let argument = Arg::new(setting.name).long(setting.name).help(help);
    // An empty value would read as an unset variable.
    let argument = argument.value_parser(
        OsStringValueParser::new()
            .try_map(|text| if text.is_empty() { Err("it is empty") } else { Ok(text) }),
    );
    let argument = argument.action(ArgAction::Set);
    match setting.form {
        Form::Switch => argument.num_args(0).default_missing_value("1"),
        Form::Text(value) => argument.value_name(value),
        Form::List(value) => {
            argument.value_name(value).action(ArgAction::Append).value_parser(one_setting)
        }
        Form::Gpu => argument.value_name("NAME|FILE").value_hint(ValueHint::FilePath),
        Form::Output => argument.value_name("FILE").value_hint(ValueHint::FilePath),
        Form::Folder => argument.value_name("DIR").value_hint(ValueHint::DirPath),
    }
}

/// Text with no key would be read as more of the value before it.
fn one_setting(text: &str) -> Result<OsString, &'static str> {
    if starts_with_key(text) { Ok(text.into()) } else { Err("expected KEY=VALUE") }
}

impl<const GROUP: usize> Args for Flags<GROUP> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::SETTINGS.iter().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const GROUP: usize> FromArgMatches for Flags<GROUP> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Flags(Given::from_environment());
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for &setting in Self::SETTINGS {
            for text in matches.get_many::<OsString>(setting.name).into_iter().flatten() {
                self.0.set(setting, text.clone());
            }
        }
        Ok(())
    }
}
