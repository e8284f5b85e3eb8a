//! Module scope. Expected bytes are those in the cubins that ptxas 13.0 makes.

use warplift_ir::{
    FunctionKind, Global, GlobalId, LaunchBounds, Linkage, Program, Relocation, Space, Symbol,
    Target,
};

use crate::{HEADER, TOUR, function, parse};

#[track_caller]
fn global(declaration: &str) -> Global {
    let ptx = parse(&format!("{HEADER} {declaration}")).unwrap_or_else(|error| panic!("{error}"));
    ptx.module().globals[0].clone()
}

#[test]
fn constant_expressions_have_the_values_that_ptxas_gives_them() {
    for (expression, value) in [
        ("3 + 4 * 5 - 6 / 4", 22),
        ("0x10 + 010 + 0b10 + WARP_SZ", 58),
        ("1 << 9 | 0x33 & ~1 ^ 6", 0x234),
        ("-7 / 2", -3),
        ("-7 % 3", 0),
        ("(7 % 3 - 2) >> 60", 15),
        ("(-1 & -1) >> 60", -1),
        ("~0 >> 60", 15),
        ("-(.u64)1 >> 60", 15),
        ("(.s64)0xFFFFFFFFFFFFFFF0 >> 2", -4),
        ("1 << 65", 2),
        ("-1 < 1U", 0),
        ("1.5 < 2.0", 1),
        ("!0 + (2 && 3) + (0 || 0) + (4 != 5)", 3),
        ("0 ? 2 : 0 ? 4 : 5", 5),
        ("(-9223372036854775807 - 1) * -1", i64::MIN),
    ] {
        let bytes = global(&format!(".const .u64 x = {expression};")).initializer.bytes;
        assert_eq!(bytes, value.to_le_bytes(), "{expression}");
    }
}

#[test]
fn initial_values_are_laid_out_as_ptxas_does() {
    let one = 1f32.to_le_bytes();
    for (declaration, size, align, bytes) in [
        (".u8 x[4] = {256, -1}", 4, 1, &[0, 255][..]),
        (".align 8 .u16 x[] = {1,2, 3,010}", 8, 8, &[1, 0, 2, 0, 3, 0, 8, 0]),
        (".u8 x[3][2] = {{1}, {3}, {5, 6}}", 6, 1, &[1, 3, 5, 6]),
        (".v2 .u8 x[] = {{1, 2}, {3, 4}}", 4, 2, &[1, 2, 3, 4]),
        (".b32 x[3] = {1.0, 0f3f800000, 0d3ff0000000000000}", 12, 4, &one.repeat(3)),
        (".f64 x = 0f3f800000", 8, 8, &[one, [0; 4]].concat()),
        (".b128 x = -1", 16, 16, &[[255; 8], [0; 8]].concat()),
        (".u8 x = 0xFF00(0x1234)", 1, 1, &[0x12]),
    ] {
        let Global { variable, initializer, .. } = global(&format!(".const {declaration};"));
        assert_eq!(
            (variable.size, variable.align, &initializer.bytes[..]),
            (size, align, bytes),
            "{declaration}"
        );
    }
}

#[test]
fn addresses_in_initial_values_become_relocations() {
    let ptx = parse(TOUR).unwrap();
    let globals = &ptx.module().globals;
    let index = |name| globals.iter().position(|global| global.variable.name == name).unwrap();
    let symbol = |name| Symbol::Global(GlobalId::new(index(name)));
    let relocation = |offset, symbol, addend, is_generic, bytes| Relocation {
        offset,
        symbol,
        addend,
        is_generic,
        bytes,
    };
    let pointers = [
        relocation(0, symbol("weights"), 0, false, 0..8),
        relocation(8, symbol("counts"), 2, true, 0..8),
        // It is written as the alias `double_of`.
        relocation(16, Symbol::Function(function(&ptx, "twice")), 0, false, 0..8),
    ];
    assert_eq!(globals[index("pointers")].initializer.relocations, pointers);
    assert_eq!(
        globals[index("pieces")].initializer.relocations,
        [relocation(0, symbol("counts"), 0, true, 0..1)]
    );
}

#[test]
fn the_outline_has_every_declaration() {
    let ptx = parse(TOUR).unwrap();
    let module = ptx.module();
    assert_eq!(
        (module.version, module.target),
        ((9, 0), Target { architecture: 90, suffix: None })
    );
    assert_eq!(module.source_files[&1], "café/tour.cu");

    let summary = |global: &Global| {
        (global.variable.space, global.variable.size, global.linkage, global.is_managed)
    };
    let globals = [
        (Space::Shared, 0, Linkage::External, false),
        (Space::Const, 16, Linkage::Visible, false),
        (Space::Global, 8, Linkage::Weak, true),
    ];
    assert_eq!(module.globals[..3].iter().map(summary).collect::<Vec<_>>(), globals);

    let kernels: Vec<_> = module.kernels().map(|(_, kernel)| kernel).collect();
    assert_eq!(kernels.iter().map(|it| &it.name).collect::<Vec<_>>(), ["tour", "sample"]);
    assert_eq!(kernels[0].param_ranges().collect::<Vec<_>>(), [0..8, 16..40]);
    let bounds = LaunchBounds {
        max_threads: Some([128, 2, 1]),
        max_registers: Some(64),
        ..LaunchBounds::default()
    };
    assert_eq!(kernels[0].bounds, bounds);
}

#[test]
fn a_prototype_and_its_definition_are_one_function() {
    let ptx = parse(TOUR).unwrap();
    let named = |name| ptx.module().functions.iter().filter(move |it| it.name == name);
    let states = |name| named(name).map(|it| (it.kind, it.is_defined)).collect::<Vec<_>>();
    assert_eq!(states("twice"), [(FunctionKind::Device, true)]);
    assert_eq!(states("vprintf"), [(FunctionKind::Device, false)]);
}

#[test]
fn a_target_keeps_its_suffix() {
    let target = parse(".version 9.0 .target sm_100f").unwrap().module().target;
    assert_eq!(target, Target { architecture: 100, suffix: Some('f') });
}
