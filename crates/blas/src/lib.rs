//! The arithmetic of cuBLAS and cuBLASLt, on the host's processors.
//!
//! Each function describes its work as a [`Routine`], which touches no memory until it is run. A
//! [`Matrix`] says at run time what its elements are and how they lie, so one routine serves every
//! type and layout. Products go through `matrixmultiply`, and all else is done in `f64`.

mod cost;
mod element;
mod elementwise;
mod epilogue;
mod estimate;
mod factor;
mod matrix;
mod product;
mod reduce;
mod rotate;
mod routine;
mod solve;
mod view;

pub use cost::{Cost, Unit};
pub use element::{Element, Value};
pub use elementwise::{add, copy, multiply_elements, scale, swap};
pub use epilogue::{Activation, Epilogue};
pub use estimate::Speed;
pub use factor::{factor, invert, solve_factored};
pub use matrix::{Matrix, Place, Scalar, Shape, Storage, Triangle};
pub use product::Product;
pub use reduce::{Answer, Reduction, reduce, sum_rows};
pub use rotate::{Rotation, givens, make_rotation, rotate};
pub use routine::{BadAddress, Reach, Routine};
pub use solve::solve;
