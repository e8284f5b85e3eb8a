//! Typed indices into the IR's flat lists.

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The id of the item at `index` of its list.
            pub fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("the IR's lists are shorter than 2^32"))
            }

            /// The item's position in its list.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index_type!(
    /// One of [`Body::registers`](crate::Body::registers).
    Reg
);
index_type!(
    /// One of [`Body::blocks`](crate::Body::blocks).
    BlockId
);
index_type!(
    /// One of [`Body::variables`](crate::Body::variables).
    VariableId
);
index_type!(
    /// One of [`Module::globals`](crate::Module::globals).
    GlobalId
);
index_type!(
    /// One of [`Module::functions`](crate::Module::functions).
    FunctionId
);
