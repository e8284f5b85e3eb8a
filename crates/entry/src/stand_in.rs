//! The exports of a function that stands in for one of NVIDIA's libraries.

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::{FnArg, ItemFn, Type};

pub(crate) fn exports(patterns: &[String], function: &ItemFn) -> TokenStream {
    let body = &function.sig.ident;
    let (arguments, types): (Vec<_>, Vec<_>) = (function.sig.inputs.iter().skip(1))
        .filter_map(|input| match input {
            FnArg::Typed(typed) => Some((&typed.pat, &*typed.ty)),
            FnArg::Receiver(_) => None,
        })
        .unzip();
    let exports = patterns.iter().flat_map(|pattern| expand(pattern)).map(|text| {
        let name = format_ident!("{text}");
        let is_narrow = |ty: &Type| !text.ends_with("_64") && quote!(#ty).to_string() == "Int";
        let types_in_c =
            types.iter().map(|ty| if is_narrow(ty) { quote!(i32) } else { quote!(#ty) });
        let widen = types.iter().map(|ty| is_narrow(ty).then(|| quote!(.into())));
        quote! {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn #name(#(#arguments: #types_in_c),*) -> i32 {
                wrapped(#text, #(#arguments #widen),*)
            }
            crate::exports::list!(#name, STAND_INS);
        }
    });
    quote! {
        #[allow(clippy::too_many_arguments, reason = "the library fixes the signature")]
        #function
        const _: () = {
            #[allow(clippy::too_many_arguments, reason = "the library fixes the signature")]
            #[inline(never)]
            fn wrapped(called: &'static str, #(#arguments: #types),*) -> i32 {
                crate::api::libraries::stand_in(
                    called,
                    &[#((stringify!(#arguments), &#arguments)),*],
                    &|call| self::#body(call, #(#arguments),*),
                )
            }
            #(#exports)*
        };
    }
    .into()
}

/// The names that a pattern's braces stand for, as in a shell.
fn expand(pattern: &str) -> Vec<String> {
    let Some((head, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (choices, tail) = rest.split_once('}').expect("each brace is closed");
    choices.split(',').flat_map(|choice| expand(&format!("{head}{choice}{tail}"))).collect()
}
