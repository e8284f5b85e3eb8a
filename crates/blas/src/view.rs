//! Access to a matrix whose memory has been checked. All of this crate's loads and stores are here
//! and in `product`.

use crate::routine::{BadAddress, Reach, Result};
use crate::{Element, Matrix, Place, Shape, Storage, Value};

/// One matrix of a batch, all of which is within reach.
pub(crate) struct View<'a> {
    matrix: &'a Matrix,
    start: *mut u8,
}

impl Matrix {
    pub(crate) fn open<'a>(&'a self, memory: &'a dyn Reach, item: usize) -> Result<View<'a>> {
        let each = self.element.bytes() as u64;
        let address = match self.place {
            Place::Spaced(first, step) => {
                first.wrapping_add_signed(step.wrapping_mul(each as i64).wrapping_mul(item as i64))
            }
            Place::Listed(list) => {
                let pointer = Matrix::vector(list, Element::I64, 1, 1).at(Place::Spaced(list, 1));
                pointer.open(memory, item)?.bits(0, 0) as u64
            }
        };
        let is_aligned = address.is_multiple_of(self.element.real().bytes() as u64);
        match self.extent().and_then(|elements| elements.checked_mul(each)) {
            Some(bytes) if bytes == 0 || (is_aligned && memory.contains(address, bytes)) => {
                Ok(View { matrix: self, start: address as *mut u8 })
            }
            _ => Err(BadAddress(address)),
        }
    }
}

impl View<'_> {
    #[inline(always)]
    fn as_stored(&self, row: usize, column: usize) -> (usize, usize) {
        if self.matrix.is_transposed { (column, row) } else { (row, column) }
    }

    /// The address of a stored element, unless the storage leaves it out.
    #[inline(always)]
    fn address(&self, (row, column): (usize, usize)) -> Option<*mut u8> {
        let matrix = self.matrix;
        assert!(row < matrix.size[0] && column < matrix.size[1], "outside the matrix");
        let is_stored = match matrix.storage {
            Storage::Strided(_) => true,
            Storage::Banded { below, above, .. } => row <= column + below && column <= row + above,
            Storage::Packed(triangle) => triangle.contains(row, column),
        };
        let offset = || matrix.offset(row, column) as usize * matrix.element.bytes();
        is_stored.then(|| self.start.wrapping_add(offset()))
    }

    #[inline(always)]
    fn load(&self, place: (usize, usize)) -> u128 {
        let Some(address) = self.address(place) else { return 0 };
        // SAFETY: `open` checked the whole extent, within which `address` keeps.
        unsafe {
            match self.matrix.element.bytes() {
                1 => address.read().into(),
                2 => address.cast::<u16>().read_unaligned().into(),
                4 => address.cast::<u32>().read_unaligned().into(),
                8 => address.cast::<u64>().read_unaligned().into(),
                _ => address.cast::<u128>().read_unaligned(),
            }
        }
    }

    #[inline(always)]
    fn store(&self, place: (usize, usize), bits: u128) {
        let Some(address) = self.address(place) else { return };
        // SAFETY: as in `load`.
        unsafe {
            match self.matrix.element.bytes() {
                1 => address.write(bits as u8),
                2 => address.cast::<u16>().write_unaligned(bits as u16),
                4 => address.cast::<u32>().write_unaligned(bits as u32),
                8 => address.cast::<u64>().write_unaligned(bits as u64),
                _ => address.cast::<u128>().write_unaligned(bits),
            }
        }
    }

    /// An element as it is stored, whatever the shape.
    pub fn bits(&self, row: usize, column: usize) -> u128 {
        self.load(self.as_stored(row, column))
    }

    pub fn set_bits(&self, row: usize, column: usize, bits: u128) {
        if self.is_written(row, column) {
            self.store(self.as_stored(row, column), bits);
        }
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Value {
        let (row, column) = self.as_stored(row, column);
        let stored = |place| self.matrix.element.decode(self.load(place));
        let is_outside = self.matrix.shape.triangle().is_some_and(|it| !it.contains(row, column));
        let value = match self.matrix.shape {
            Shape::Symmetric(_) if is_outside => stored((column, row)),
            Shape::Hermitian(_) if is_outside => stored((column, row)).conj(),
            _ if is_outside => Value::ZERO,
            Shape::Hermitian(_) if row == column => stored((row, column)).re.into(),
            Shape::UnitTriangular(_) if row == column => Value::ONE,
            _ => stored((row, column)),
        };
        if self.matrix.is_conjugated { value.conj() } else { value }
    }

    /// Stores an element, unless it is outside the shape's triangle.
    #[inline]
    pub fn set(&self, row: usize, column: usize, mut value: Value) {
        if row == column && matches!(self.matrix.shape, Shape::Hermitian(_)) {
            value.im = 0.0;
        }
        self.set_bits(row, column, self.matrix.element.encode(value));
    }

    #[inline(always)]
    fn is_written(&self, row: usize, column: usize) -> bool {
        let (row, column) = self.as_stored(row, column);
        self.matrix.shape.triangle().is_none_or(|triangle| triangle.contains(row, column))
    }

    /// The address of an element and the strides from it, if the matrix is plainly of `element`.
    pub fn plain(
        &self,
        element: Element,
        row: usize,
        column: usize,
    ) -> Option<(*mut u8, [isize; 2])> {
        let matrix = self.matrix;
        let Storage::Strided([down, across]) = matrix.storage else { return None };
        let is_plain =
            matrix.element == element && matrix.shape == Shape::General && !matrix.is_conjugated;
        let strides = if matrix.is_transposed { [across, down] } else { [down, across] };
        let address = self.address(self.as_stored(row, column)).filter(|_| is_plain)?;
        Some((address, strides.map(|stride| stride as isize)))
    }
}
