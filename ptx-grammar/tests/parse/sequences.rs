//! Instructions that the parser turns into several.

use crate::{cases, evaluator, kernel};

/// Checks `inputs => statements => outputs`, where each value is written as `r1=ff`.
#[track_caller]
fn check(case: &str) {
    let values = |list: &str| -> Vec<(String, u64)> {
        let pairs = list.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        pairs.map(|(name, hex)| (name.to_owned(), u64::from_str_radix(hex, 16).unwrap())).collect()
    };
    let [inputs, statements, outputs] = case.split(" => ").collect::<Vec<_>>()[..] else {
        panic!("{case}")
    };
    let set = |(name, value): (String, u64)| {
        let ty = match name.as_bytes()[0] {
            b'p' => "pred",
            b'h' => "b16",
            b'd' => "b64",
            _ => "b32",
        };
        format!("mov.{ty} {name}, {value};")
    };
    let body = kernel(&(values(inputs).into_iter().map(set).collect::<String>() + statements));
    let registers = evaluator::run(&body);
    for (name, expected) in values(outputs) {
        let index = body.registers.iter().position(|register| register.name == name).unwrap();
        assert_eq!(registers[index], expected, "{name} in {case}");
    }
}

#[test]
fn sequences_give_what_an_h100_does() {
    cases(include_str!("data/recorded.txt")).for_each(check);
}

#[test]
fn a_destination_may_also_be_a_source_or_the_guard() {
    for case in [
        "p1=1 p2=0 => @p1 setp.gt.s32 p1|p2, 1, 2; => p1=0 p2=1",
        "p1=0 p2=1 => @!p1 setp.lt.s32 p1|p2, 1, 2; => p1=1 p2=0",
        "p1=1 p2=0 => setp.gt.and.s32 p1|p2, 1, 2, p1; => p1=0 p2=1",
        "p1=0 p2=1 => setp.lt.xor.s32 p1|p2, 1, 2, !p2; => p1=1 p2=0",
        "r1=1 r2=2 => mov.v2.b32 {r1, r2}, {r2, r1}; => r1=2 r2=1",
        "r1=1 r2=2 => mov.v2.b32 v, {r1, r2}; mov.v2.b32 v, {v.y, v.x}; mov.b64 d1, v; => d1=100000002",
        "d1=1 d2=2 => mov.b128 q, {d1, d2}; mov.b128 {d2, d1}, q; => d1=2 d2=1",
        "r1=1 r2=2 => mov.b128 q, {r1, r2, 3, 4}; mov.b128 {r4, _, r1, r2}, q; => r1=3 r2=4 r4=1",
        "r1=5 r2=7 => sub.cc.u32 r2, r1, r2; subc.u32 r1, r1, r1; => r1=ffffffff r2=fffffffe",
        "r1=ffffffff r2=7 => slct.u32.s32 r1, r1, r2, r1; => r1=7",
        "r1=1020304 => vadd4.u32.u32.u32 r1, r1.b0123, r1, r1; => r1=5050505",
    ] {
        check(case);
    }
}

#[test]
fn a_false_guard_stops_the_whole_sequence() {
    for case in [
        "p1=0 p2=0 p3=0 => @p1 setp.lt.s32 p2|p3, 1, 2; => p2=0 p3=0",
        "p1=0 r1=9 => @p1 vmad.s32.s32.s32.sat r1, r1, r1, r1; => r1=9",
        "p1=0 => add.cc.u32 r1, -1, 1; @p1 add.cc.u32 r1, 1, 1; addc.u32 r2, 0, 0; => r1=0 r2=1",
    ] {
        check(case);
    }
}
