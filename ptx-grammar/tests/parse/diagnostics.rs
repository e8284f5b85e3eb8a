//! What is accepted, refused and rejected, and how that is reported.

use warplift_ir::{Diagnostic, DiagnosticKind, Op, Operand, Program};
use warplift_ptx_grammar::Ptx;

use crate::{TOUR, cases, function, module_text, parse, try_kernel};

fn halves(case: &str) -> (&str, &str) {
    case.split_once("##").unwrap_or(("", case))
}

#[track_caller]
fn diagnostic(case: &str) -> Diagnostic {
    let (declarations, statements) = halves(case);
    try_kernel(declarations, statements).expect_err(case)
}

#[test]
fn what_ptxas_accepts_is_accepted() {
    for (declarations, statements) in cases(include_str!("data/accepted.txt")).map(halves) {
        assert_eq!(try_kernel(declarations, statements).err(), None);
    }
}

#[test]
fn what_the_ir_cannot_express_is_refused_by_name() {
    for case in cases(include_str!("data/refused.txt")) {
        let (case, named) = case.split_once(" => ").unwrap();
        let found = diagnostic(case);
        assert_eq!((found.kind, found.line), (DiagnosticKind::Unsupported, 4), "{found}");
        assert!(found.message.contains(named), "{found}");
    }
}

#[test]
fn what_ptxas_rejects_is_invalid_at_the_mistake() {
    for case in cases(include_str!("data/rejected.txt")) {
        let (marked, message) = case.split_once(" => ").unwrap();
        let (declarations, statements) = halves(marked);
        let (line, text) =
            if statements.contains('^') { (4, statements) } else { (2, declarations) };
        let column = text.find('^').unwrap() as u32 + 1;
        let found = diagnostic(&marked.replace('^', ""));
        assert_eq!(
            (found.kind, found.line, found.column),
            (DiagnosticKind::Invalid, line, column),
            "{found}"
        );
        assert_eq!(found.text, text.replace('^', ""));
        assert!(found.message.contains(message), "{found}");
    }
}

#[test]
fn an_unsupported_instruction_fails_only_its_own_body() {
    let ptx = parse(TOUR).unwrap();
    assert_eq!(ptx.validate(), Ok(()));
    assert_eq!(ptx.body(function(&ptx, "tour")).err(), None);
    assert_eq!(ptx.body(function(&ptx, "sample")).unwrap_err().kind, DiagnosticKind::Unsupported);
}

#[test]
fn a_refused_instruction_parses_to_ir_with_its_registers() {
    let statement = "multimem.ld_reduce.relaxed.sys.global.add.v2.f32 {f1, f2}, [d1+8];";
    let ptx = parse(&module_text("", statement)).unwrap();
    let body = ptx.body(function(&ptx, "k")).unwrap();
    let refused = &body.blocks[0].instructions[0];
    assert!(matches!(&refused.op, Op::Refused(reason) if reason.contains("`multimem.ld_reduce")));
    let name = |source: &Operand| &*body.registers[source.reg().unwrap().index()].name;
    assert_eq!(refused.sources.iter().map(name).collect::<Vec<_>>(), ["f1", "f2", "d1"]);
}

#[test]
fn bodies_are_not_read_until_they_are_needed() {
    let ptx = parse(&module_text(".func broken() { not ptx at all }", "ret;")).unwrap();
    assert_eq!(ptx.body(function(&ptx, "k")).err(), None);
    assert_eq!(ptx.validate().unwrap_err().line, 2);
}

#[test]
fn refused_directives_fail_the_kernel_and_not_the_module() {
    let ptx = parse(".version 6.0 .target sm_50 .address_size 32 .entry k() {}").unwrap();
    assert_eq!(ptx.validate(), Ok(()));
    assert!(ptx.body(function(&ptx, "k")).unwrap_err().message.contains("32-bit"));
}

#[test]
fn a_module_needs_its_header_and_closed_braces() {
    for (text, message) in [
        ("", "must start with `.version`"),
        (".target sm_90", "must start with `.version`"),
        (".version 9.0 .entry k() {}", "then `.target`"),
        (".version 9.0 .target gfx90a", "`gfx90a` is not a target"),
        (".version 9.0 .target sm_90 .entry k() { ret;", "never closed"),
        ("\u{7f}ELF", "expected a directive"),
    ] {
        let found = parse(text).err().expect(text);
        assert!(found.message.contains(message), "{found}");
    }
}

#[test]
fn lines_are_right_with_any_encoding_and_line_ending() {
    let text =
        b"\xef\xbb\xbf.version 9.0\r\n.target sm_90 // caf\xe9\r\n/* \xe2\x9c\x93\r\n */\r\n\
        #line 40 \"k.cu\"\r\n.entry k()\r\n{\r\n\tfrob;\r\n}\r\n\0 not PTX";
    let found = Ptx::parse("k.ptx", text).unwrap().validate().unwrap_err();
    assert_eq!(found.to_string(), "k.ptx:8:2: `frob` is not a PTX instruction\n    frob;");
}
