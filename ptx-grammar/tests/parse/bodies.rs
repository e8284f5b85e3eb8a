//! Blocks, scopes and the operands of single instructions.

use warplift_ir::{
    Access, Axis, Body, Collective, GlobalId, Instruction, MatrixOp, Op, Operand, Ordering,
    Program, Scope, ShuffleMode, SourceLine, Space, Special, Symbol, Terminator, Type,
};

use crate::{function, kernel, parse, try_kernel};

/// Each block's length and successors, as in `2 -> 1 3`.
fn graph(body: &Body) -> Vec<String> {
    let describe = |block: &warplift_ir::Block| {
        let end = match &block.terminator {
            Terminator::Jump(target) => format!("-> {}", target.0),
            Terminator::Branch { taken, otherwise, .. } => {
                format!("-> {} {}", taken.0, otherwise.0)
            }
            Terminator::Switch { targets, .. } => {
                format!("-> {:?}", Vec::from_iter(targets.iter().map(|it| it.0)))
            }
            Terminator::Return => "ret".to_owned(),
            Terminator::Exit => "exit".to_owned(),
        };
        format!("{} {end}", block.instructions.len())
    };
    body.blocks.iter().map(describe).collect()
}

#[track_caller]
fn only(statement: &str) -> Instruction {
    let body = kernel(statement);
    assert_eq!(graph(&body), ["1 ret"], "{statement}");
    body.blocks[0].instructions[0].clone()
}

#[test]
fn labels_and_branches_cut_a_body_into_blocks() {
    for (statements, expected) in [
        ("", &["0 ret"][..]),
        ("trap; ret;", &["1 ret"]),
        ("trap; unused: trap; exit; end:", &["2 exit"]),
        ("L: trap; @p1 bra L;", &["0 -> 1", "1 -> 1 2", "0 ret"]),
        ("@p1 bra A; bra B; A: B: trap;", &["0 -> 2 1", "0 -> 2", "1 ret"]),
        ("bra L; trap; L:", &["0 -> 2", "1 -> 2", "0 ret"]),
        ("@p1 ret; @!p2 exit;", &["0 -> 1 2", "0 ret", "0 -> 3 4", "0 exit", "0 ret"]),
        (
            "T: .branchtargets L<2>, L0; @p1 brx.idx r1, T; trap; L0: trap; L1:",
            &["0 -> 1 2", "0 -> [3, 4, 3]", "1 -> 3", "1 -> 4", "0 ret"],
        ),
        ("{ bra L; L: trap; } { bra L; } L: exit;", &["0 -> 1", "1 -> 2", "0 exit"]),
    ] {
        assert_eq!(graph(&kernel(statements)), expected, "{statements}");
    }
}

#[test]
fn an_inner_declaration_hides_an_outer_one_until_its_scope_ends() {
    let body = kernel("mov.u32 r1, 0; { .reg .b32 r<2>; mov.u32 r1, r2; } mov.u32 r1, r2;");
    let [before, inside, after] = &body.blocks[0].instructions[..] else { panic!("{body:?}") };
    assert_ne!(inside.dests, before.dests);
    assert_eq!((&after.dests, &after.sources), (&before.dests, &inside.sources));
}

#[test]
fn only_the_registers_that_are_mentioned_exist() {
    let body = kernel(".reg .f64 many<4000000>; mov.f64 many3999999, 1.0;");
    let registers: Vec<_> = body.registers.iter().map(|it| (it.name.as_str(), it.ty)).collect();
    assert_eq!(registers, [("many3999999", Type::F64)]);
}

#[test]
fn instructions_know_their_ptx_and_source_lines() {
    let body = kernel("trap;\n.loc 1 7 2\n  @p1 trap;\n.loc 1 0 0\ntrap;");
    let locations = body.blocks[0].instructions.iter().map(|it| it.location);
    let found: Vec<_> = locations.map(|it| (it.line, it.column, it.source)).collect();
    assert_eq!(found, [(4, 1, None), (6, 7, Some(SourceLine { file: 1, line: 7 })), (8, 1, None)]);
}

#[test]
fn the_source_of_a_move_has_the_type_of_the_instruction() {
    let g = Symbol::Global(GlobalId(0));
    for (statement, source) in [
        ("mov.u16 h1, -2;", Operand::Immediate(0xfffe)),
        ("mov.s32 r1, 0x123456789;", Operand::Immediate(0x2345_6789)),
        ("mov.pred p1, -1;", Operand::Immediate(1)),
        ("mov.f32 f1, 0.1;", Operand::Immediate(0x3dcc_cccd)),
        ("mov.f64 fd1, -0.0;", Operand::Immediate(1 << 63)),
        ("mov.b64 d1, 0d7FF0000000000001;", Operand::Immediate(0x7ff0_0000_0000_0001)),
        ("mov.u32 r1, %ctaid.y;", Operand::Special(Special::Ctaid(Axis::Y))),
        ("mov.u32 r1, %tid.w;", Operand::Immediate(0)),
        ("mov.u64 d1, g+6;", Operand::Address(g, 6)),
        ("mov.u64 d1, g[2];", Operand::Address(g, 8)),
    ] {
        assert_eq!(only(statement).sources[..], [source], "{statement}");
    }
}

#[test]
fn an_access_keeps_its_space_shape_offset_and_ordering() {
    use {Ordering::*, Space::*, Type::*};
    for (statement, space, ty, count, offset, ordering) in [
        ("ld.u8 r1, [d1+-3];", Generic, U8, 1, -3, Weak),
        ("ld.u32 r1, [s+4];", Shared, U32, 1, 4, Weak),
        ("ld.global.u32 r1, g[3];", Global, U32, 1, 12, Weak),
        ("ld.global.cg.nc.v2.b32 v, [d1];", Global, B32, 2, 0, ReadOnly),
        ("ld.global.cv.b128 q, [d1];", Global, B64, 2, 0, Volatile),
        ("ld.acquire.sys.shared::cta.s16 h1, [r1];", Shared, S16, 1, 0, Acquire(Scope::Sys)),
        ("st.release.cta.f32 [g], f1;", Global, F32, 1, 0, Release(Scope::Cta)),
        ("red.add.f64 [d1], fd1;", Generic, F64, 1, 0, Relaxed(Scope::Gpu)),
    ] {
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(_, access)) = only(statement).op
        else {
            panic!("{statement}")
        };
        assert_eq!(access, Access { space, ty, count, offset, ordering }, "{statement}");
    }
}

#[test]
fn a_missing_wmma_stride_is_the_leading_dimension() {
    for (form, stride) in [("a.row", 16), ("a.col", 8), ("b.row", 32), ("b.col", 16)] {
        let fragment = "{r0, r1, r2, r3, r4, r5, r6, r7}";
        let load = only(&format!("wmma.load.{form}.sync.aligned.m8n32k16.f16 {fragment}, [d1];"));
        assert!(matches!(load.op, Op::Matrix(MatrixOp::Load(_))));
        assert_eq!(load.sources[1], Operand::Immediate(stride), "{form}");
    }
}

#[test]
fn a_legacy_shuffle_takes_the_active_lanes_as_its_members() {
    let text = ".version 6.0 .target sm_60 .address_size 64 .entry k() { .reg .b32 r; shfl.up.b32 r, r, 1, 0; }";
    let ptx = parse(text).unwrap();
    let body = ptx.body(function(&ptx, "k")).unwrap();
    let [mask, shuffle] = &body.blocks[0].instructions[..] else { panic!("{body:?}") };
    assert_eq!(
        (&mask.op, &shuffle.op),
        (&Op::ActiveMask, &Op::Collective(Collective::Shuffle(ShuffleMode::Up)))
    );
    assert_eq!(shuffle.sources[3], Operand::Reg(mask.dests[0]));
}

#[test]
fn a_constant_argument_is_moved_to_a_register_of_the_parameters_type() {
    let body = try_kernel(".func f(.param .f32 x) {}", "call f, (1.0);").unwrap();
    let [constant, Instruction { op: Op::Call(call), .. }] = &body.blocks[0].instructions[..]
    else {
        panic!("{body:?}")
    };
    assert_eq!(constant.sources[..], [Operand::Immediate(1f32.to_bits().into())]);
    assert_eq!(call.args, [warplift_ir::Slot::Reg(constant.dests[0])]);
}
