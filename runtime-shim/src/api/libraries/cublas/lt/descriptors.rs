//! cuBLASLt's descriptors, each of which is a set of numbered attributes.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use warplift_device::Id;

use super::super::general::Compute;
use super::super::prelude::*;

/// One attribute of one kind of descriptor.
#[derive(Clone, Copy)]
pub(super) struct Attribute {
    number: u32,
    bytes: usize,
    default: u64,
}

/// Lists a descriptor's attributes, each with its number, its type in C and its default.
macro_rules! attributes {
    ($module:ident { $($name:ident = $number:literal: $type:ty $(= $default:expr)?,)* }) => {
        pub(super) mod $module {
            use super::Attribute;

            $(pub const $name: Attribute = Attribute {
                number: $number,
                bytes: size_of::<$type>(),
                default: 0 $(+ $default as $type as u64)?,
            };)*
            pub(super) const ALL: &[Attribute] = &[$($name),*];
        }
    };
}

attributes!(layout {
    TYPE = 0: u32,
    ORDER = 1: u32,
    ROWS = 2: u64,
    COLUMNS = 3: u64,
    LEADING = 4: u64,
    BATCH_COUNT = 5: u32 = 1,
    BATCH_STRIDE = 6: u64,
    PLANE_OFFSET = 7: u64,
    BATCH_MODE = 8: u32,
});

attributes!(matmul {
    COMPUTE_TYPE = 0: u32,
    SCALE_TYPE = 1: u32,
    POINTER_MODE = 2: u32,
    TRANSPOSE_A = 3: u32,
    TRANSPOSE_B = 4: u32,
    TRANSPOSE_C = 5: u32,
    FILL_MODE = 6: u32 = 2,
    EPILOGUE = 7: u32 = 1,
    BIAS = 8: u64,
    BIAS_STRIDE = 10: u64,
    AUXILIARY = 11: u64,
    AUXILIARY_LEADING = 12: u64,
    AUXILIARY_STRIDE = 13: u64,
    ALPHA_STRIDE = 14: u64,
    MULTIPROCESSORS = 15: u32,
    A_SCALE = 17: u64,
    B_SCALE = 18: u64,
    C_SCALE = 19: u64,
    D_SCALE = 20: u64,
    D_MAXIMUM = 21: u64,
    AUXILIARY_TYPE = 22: u32 = u32::MAX,
    AUXILIARY_SCALE = 23: u64,
    AUXILIARY_MAXIMUM = 24: u64,
    FAST_ACCUMULATION = 25: u8,
    BIAS_TYPE = 26: u32 = u32::MAX,
    A_SCALE_MODE = 31: u32,
    B_SCALE_MODE = 32: u32,
    C_SCALE_MODE = 33: u32,
    D_SCALE_MODE = 34: u32,
});

attributes!(transform {
    SCALE_TYPE = 0: u32,
    POINTER_MODE = 1: u32,
    TRANSPOSE_A = 2: u32,
    TRANSPOSE_B = 3: u32,
});

attributes!(preference {
    SEARCH_MODE = 0: u32,
    WORKSPACE_BYTES = 1: u64,
    REDUCTION_SCHEMES = 3: u32 = 7,
    ALIGNMENT_A = 5: u32 = 256,
    ALIGNMENT_B = 6: u32 = 256,
    ALIGNMENT_C = 7: u32 = 256,
    ALIGNMENT_D = 8: u32 = 256,
    WAVES = 9: u32,
    IMPLEMENTATIONS = 12: u64 = u64::MAX,
});

/// One of our handles, or the address of a structure that the program has had initialised.
pub(super) type DescriptorHandle = Handle<Descriptor>;

static DESCRIPTORS: Mutex<BTreeMap<u64, Descriptor>> = Mutex::new(BTreeMap::new());

/// The attributes that have been set, by number.
#[derive(Clone, Default)]
pub(super) struct Descriptor(BTreeMap<u32, u64>);

impl Descriptor {
    pub fn find(handle: DescriptorHandle) -> Result<Descriptor> {
        with(handle, |descriptor| descriptor.clone())
    }

    pub fn get(&self, attribute: Attribute) -> u64 {
        self.0.get(&attribute.number).copied().unwrap_or(attribute.default)
    }

    pub fn is_default(&self, attribute: Attribute) -> bool {
        self.get(attribute) == attribute.default
    }
}

fn with<R>(handle: DescriptorHandle, work: impl FnOnce(&mut Descriptor) -> R) -> Result<R> {
    DESCRIPTORS.lock().get_mut(&handle.bits()).map(work).ok_or(invalid("it is not a descriptor"))
}

fn initialize(handle: DescriptorHandle, values: &[(Attribute, u64)]) -> Result {
    ensure(handle != Handle::NULL, "the descriptor is null")?;
    let values = values.iter().map(|&(attribute, value)| (attribute.number, value));
    DESCRIPTORS.lock().insert(handle.bits(), Descriptor(values.collect()));
    Ok(())
}

fn create(
    out: Out<DescriptorHandle>,
    initialize: impl FnOnce(DescriptorHandle) -> Result,
) -> Result {
    let handle = Handle::of(Id::fresh());
    out.set_with(|| initialize(handle).map(|()| handle))
}

#[stand_in("cublasLtMatrixLayoutInit_internal")]
fn initialize_layout(
    _: Call,
    handle: DescriptorHandle,
    _bytes: usize,
    data_type: DataType,
    rows: u64,
    columns: u64,
    leading: u64,
) -> Result {
    use layout::*;
    initialize(
        handle,
        &[(TYPE, data_type.0.into()), (ROWS, rows), (COLUMNS, columns), (LEADING, leading)],
    )
}

#[stand_in("cublasLtMatrixLayoutCreate")]
fn create_layout(
    call: Call,
    out: Out<DescriptorHandle>,
    data_type: DataType,
    rows: u64,
    columns: u64,
    leading: u64,
) -> Result {
    create(out, |handle| initialize_layout(call, handle, 0, data_type, rows, columns, leading))
}

#[stand_in("cublasLtMatmulDescInit_internal")]
fn initialize_matmul(
    _: Call,
    handle: DescriptorHandle,
    _bytes: usize,
    compute: Compute,
    scale_type: DataType,
) -> Result {
    use matmul::*;
    initialize(handle, &[(COMPUTE_TYPE, compute.0.into()), (SCALE_TYPE, scale_type.0.into())])
}

#[stand_in("cublasLtMatmulDescCreate")]
fn create_matmul(
    call: Call,
    out: Out<DescriptorHandle>,
    compute: Compute,
    scale_type: DataType,
) -> Result {
    create(out, |handle| initialize_matmul(call, handle, 0, compute, scale_type))
}

#[stand_in("cublasLtMatrixTransformDescInit_internal")]
fn initialize_transform(
    _: Call,
    handle: DescriptorHandle,
    _bytes: usize,
    scale_type: DataType,
) -> Result {
    initialize(handle, &[(transform::SCALE_TYPE, scale_type.0.into())])
}

#[stand_in("cublasLtMatrixTransformDescCreate")]
fn create_transform(call: Call, out: Out<DescriptorHandle>, scale_type: DataType) -> Result {
    create(out, |handle| initialize_transform(call, handle, 0, scale_type))
}

#[stand_in("cublasLtMatmulPreferenceInit_internal")]
fn initialize_preference(_: Call, handle: DescriptorHandle) -> Result {
    initialize(handle, &[])
}

#[stand_in("cublasLtMatmulPreferenceCreate")]
fn create_preference(call: Call, out: Out<DescriptorHandle>) -> Result {
    create(out, |handle| initialize_preference(call, handle))
}

#[stand_in("cublasLt{MatrixLayout,MatmulDesc,MatrixTransformDesc,MatmulPreference}Destroy")]
fn destroy(_: Call, handle: DescriptorHandle) -> Result {
    DESCRIPTORS.lock().remove(&handle.bits());
    Ok(())
}

/// The attribute of this number, of the kind of descriptor that the function is named for.
fn attribute(call: Call, number: u32) -> Result<Attribute> {
    let all = match call.name {
        name if name.contains("Layout") => layout::ALL,
        name if name.contains("Transform") => transform::ALL,
        name if name.contains("Preference") => preference::ALL,
        _ => matmul::ALL,
    };
    let found = all.iter().find(|attribute| attribute.number == number).copied();
    found.ok_or_else(|| lacking(&format!("attribute {number} of {}", call.name)))
}

#[stand_in("cublasLt{MatrixLayout,MatmulDesc,MatrixTransformDesc,MatmulPreference}SetAttribute")]
fn set(call: Call, handle: DescriptorHandle, number: u32, value: In<u8>, bytes: usize) -> Result {
    ensure(bytes == attribute(call, number)?.bytes, "the size is not the attribute's")?;
    let value = value.array(bytes)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    with(handle, |descriptor| _ = descriptor.0.insert(number, value))
}

#[stand_in("cublasLt{MatrixLayout,MatmulDesc,MatrixTransformDesc,MatmulPreference}GetAttribute")]
fn get(
    call: Call,
    handle: DescriptorHandle,
    number: u32,
    out: Out<u8>,
    capacity: usize,
    written: Out<usize>,
) -> Result {
    let attribute = attribute(call, number)?;
    let value = with(handle, |descriptor| descriptor.get(attribute))?;
    ensure(
        capacity == attribute.bytes || (capacity == 0 && !written.is_null()),
        "the size is not the attribute's",
    )?;
    written.set_if_wanted(attribute.bytes);
    out.set_all(value.to_le_bytes().into_iter().take(capacity))
}
