//! The scripts for shells.

use crate::support::{Finish, WARPLIFT, command, warplift};

#[test]
fn bash_completes_subcommands_and_their_options() {
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(warplift "$@"); COMP_CWORD=$#
        _warplift warplift "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    for (words, offer) in [("sw", "sweep\n"), ("run --cold", "--cold-caches\n")] {
        let mut bash = command("bash");
        bash.args(["-c", script, WARPLIFT]).args(words.split(' ')).finish().succeeds_with(offer);
    }
}

#[test]
fn other_shells_have_scripts_and_an_unknown_one_is_refused() {
    for shell in ["zsh", "fish"] {
        warplift(["completions", shell]).finish().has_status(0).prints_part("cold-caches");
    }
    warplift(["completions", "csh"]).finish().has_status(2).says("bash");
}
