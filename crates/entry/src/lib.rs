//! The attributes that turn a function of `runtime-shim` into CUDA entry points.

mod forms;

mod stand_in;

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{FnArg, Ident, ItemFn, LitStr, MetaList, Pat, Token, Type, parse_macro_input};

/// Exports a function under each of the given names, and lists them in `exports::IMPLEMENTED`.
///
/// The function takes a `Call` and then the C arguments, and returns `Result<()>`. Each export
/// runs it inside `api_call`. A last word of `ptsz` or `ptds` also exports every name with that
/// suffix, for programs built with per-thread default streams.
///
/// A function that is declared `extern "C"` returns something other than a status. It takes no
/// `Call`, and is exported with no wrapper.
#[proc_macro_attribute]
pub fn entry(names: TokenStream, item: TokenStream) -> TokenStream {
    let names = parse_macro_input!(names with Punctuated::<Ident, Token![,]>::parse_terminated);
    let function = parse_macro_input!(item as ItemFn);
    let body = &function.sig.ident;
    let is_wrapped = function.sig.abi.is_none();

    let (arguments, types) = arguments_of(&function, usize::from(is_wrapped));

    let exports = with_per_thread_forms(names.into_iter().collect()).into_iter().map(|name| {
        let text = name.to_string();
        let (output, call) = if is_wrapped {
            let call = quote! {
                crate::call::api_call(
                    const { crate::call::Call::named(#text) },
                    &[#((stringify!(#arguments), &#arguments)),*],
                    &|call| self::#body(call, #(#arguments),*),
                )
            };
            (quote!(-> crate::status::Status), call)
        } else {
            let output = &function.sig.output;
            (quote!(#output), quote!(self::#body(#(#arguments),*)))
        };
        quote! {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn #name(#(#arguments: #types),*) #output {
                #call
            }
            crate::exports::list!(#name, IMPLEMENTED);
        }
    });
    quote! {
        #[allow(clippy::too_many_arguments, reason = "CUDA fixes the signature")]
        // Several exports share the body, and each should be only a call to it.
        #[inline(never)]
        #function
        #(#exports)*
    }
    .into()
}

/// Exports a function of one of NVIDIA's libraries, and lists it in `exports::STAND_INS`.
///
/// Each name is a string in which braces give alternatives, as in a shell. The function is written
/// as for [`macro@entry`], except that:
///
/// - an `Int` has 32 bits in C, unless the name ends in `_64`;
/// - a tuple or an array stands for each of its members in turn, and so do the tuples `Operand`
///   and `TypedOperand`;
/// - a `Blas` in place of the `Call` stands for a handle, which is opened.
#[proc_macro_attribute]
pub fn stand_in(names: TokenStream, item: TokenStream) -> TokenStream {
    let names = parse_macro_input!(names with Punctuated::<LitStr, Token![,]>::parse_terminated);
    let patterns: Vec<_> = names.iter().map(LitStr::value).collect();
    stand_in::exports(&patterns, &parse_macro_input!(item as ItemFn))
}

/// Exports a function that describes some work, once for each way that CUDA has to ask for it.
///
/// The function takes a `Call` and then the C arguments that all the ways share. Each of these
/// lists names, whose functions do this with its result:
///
/// - `now(..)` does it in the default stream;
/// - `queued(..)` queues it in the stream that is their last argument;
/// - `add(..)` adds it to a graph as a node;
/// - `set(..)` puts it in the place of a node, and `set_in(..)` does so in an instantiated graph.
#[proc_macro_attribute]
pub fn work(forms: TokenStream, item: TokenStream) -> TokenStream {
    let forms = parse_macro_input!(forms with Punctuated::<MetaList, Token![,]>::parse_terminated);
    let function = parse_macro_input!(item as ItemFn);
    let entries = forms.iter().map(|form| forms::entry(form, &function));
    quote! {
        #[allow(clippy::too_many_arguments, reason = "CUDA fixes the signature")]
        #function
        #(#entries)*
    }
    .into()
}

/// The names and types of a function's arguments, less the first few.
fn arguments_of(function: &ItemFn, skipped: usize) -> (Vec<&Pat>, Vec<&Type>) {
    let typed = function.sig.inputs.iter().skip(skipped).filter_map(|input| match input {
        FnArg::Typed(typed) => Some((&*typed.pat, &*typed.ty)),
        FnArg::Receiver(_) => None,
    });
    typed.unzip()
}

fn with_per_thread_forms(mut names: Vec<Ident>) -> Vec<Ident> {
    if let Some(suffix) = names.pop_if(|last| last == "ptsz" || last == "ptds") {
        let forms: Vec<_> = names.iter().map(|name| format_ident!("{name}_{suffix}")).collect();
        names.extend(forms);
    }
    names
}
