//! Input that is too large or too deep.

use std::thread;

use warplift_ir::DiagnosticKind;

use crate::try_kernel;

/// `middle` inside `depth` of `open` and `close`.
fn nested(open: &str, middle: &str, close: &str, depth: usize) -> String {
    format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
}

/// Statements that nest `depth` deep in each way that they can, and declarations that do.
fn deep(depth: usize) -> [(String, String); 4] {
    let statement = |text| (String::new(), text);
    let array = format!(".global .u8 x{} = {};", "[1]".repeat(depth), nested("{", "1", "}", depth));
    [
        statement(nested("{", "ret;", "}", depth)),
        statement(format!("mov.u32 r1, {};", nested("1+(", "1", ")", depth))),
        statement(format!("mov.u32 r1, {};", nested("1?", "1", ":1", depth))),
        (array, String::new()),
    ]
}

#[test]
fn nesting_up_to_the_limit_fits_a_small_stack() {
    let parse_all = || {
        for (declarations, statements) in deep(63) {
            assert_eq!(try_kernel(&declarations, &statements).err(), None);
        }
    };
    thread::Builder::new().stack_size(512 << 10).spawn(parse_all).unwrap().join().unwrap();
}

#[test]
fn deeper_nesting_is_refused() {
    for (declarations, statements) in [65, 100_000].into_iter().flat_map(deep) {
        let found = try_kernel(&declarations, &statements).unwrap_err();
        assert!(found.message.contains("more than 64 levels of nesting"), "{found}");
        assert!(found.text.len() < 1000, "a long line is abridged");
    }
}

#[test]
fn long_chains_of_operators_are_not_nesting() {
    for chain in ["-".repeat(20_000), "1+".repeat(20_000)] {
        assert_eq!(try_kernel("", &format!("mov.u32 r1, {chain}1;")).err(), None);
    }
}

#[test]
fn huge_declarations_are_refused_before_anything_is_allocated() {
    let long_range = format!(".global .u8 {}<1000>;", "x".repeat(1000));
    for (declarations, statements, limit) in [
        (".global .u8 x[1 << 40];", "", "bytes in a variable"),
        (".global .u64 x[1 << 32][1 << 32] = {{1}, {2}};", "", "bytes in a variable"),
        ("", ".local .u8 x[-1], y; st.u8 [x], 0; st.u8 [y], 0;", "bytes in a variable"),
        ("", ".param .u8 x[1 << 30];", "bytes in a parameter"),
        (".global .u8 x<4000000000>;", "", "variables in a module"),
        (&long_range, "", "bytes in the name of a range"),
        ("", ".reg .b32 x<4000000000>; mov.u32 x7, 0;", "registers in a function"),
        ("", "T: .branchtargets L<4000000000>; brx.idx r1, T;", "indirect branch targets"),
    ] {
        let found = try_kernel(declarations, statements).unwrap_err();
        assert_eq!(found.kind, DiagnosticKind::Unsupported, "{found}");
        assert!(found.message.contains(limit), "{found}");
    }
}
