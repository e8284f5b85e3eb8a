//! The exports of a function that stands in for one of NVIDIA's libraries.

use proc_macro::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Expr, Ident, ItemFn, Type, parse_quote};

pub(crate) fn exports(patterns: &[String], function: &ItemFn) -> TokenStream {
    let body = &function.sig.ident;
    let (bindings, mut types) = crate::arguments_of(function, 0);
    let mut labels: Vec<String> = bindings.iter().map(text_of).collect();
    let mut names: Vec<Ident> = (0..types.len()).map(|at| format_ident!("argument{at}")).collect();

    // The first argument is the call, which C does not pass, or else is made from a handle.
    let handle: Type = parse_quote!(BlasHandle);
    let (first, rest) = (names[0].clone(), names[1..].to_vec());
    let first: Expr = if text_of(types[0]) == "Blas" {
        (labels[0], types[0]) = ("handle".to_owned(), &handle);
        parse_quote!(Blas::open(call, #first)?)
    } else {
        _ = (labels.remove(0), types.remove(0), names.remove(0));
        parse_quote!(call)
    };

    let exports = patterns.iter().flat_map(|pattern| expand(pattern)).map(|text| {
        let name = format_ident!("{text}");
        let mut in_c = Signature { is_wide: text.ends_with("_64"), parameters: Vec::new() };
        let arguments: Vec<Expr> = types.iter().map(|ty| in_c.gather(ty)).collect();
        let (parameters, types): (Vec<_>, Vec<_>) = in_c.parameters.into_iter().unzip();
        quote! {
            #[unsafe(no_mangle)]
            unsafe extern "C" fn #name(#(#parameters: #types),*) -> i32 {
                wrapped(#text, #(#arguments),*)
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
            fn wrapped(called: &'static str, #(#names: #types),*) -> i32 {
                crate::api::libraries::stand_in(
                    called,
                    &[#((#labels, &#names)),*],
                    &|call| self::#body(#first, #(#rest),*),
                )
            }
            #(#exports)*
        };
    }
    .into()
}

/// The parameters of one export.
struct Signature {
    /// Whether an `Int` has 64 bits.
    is_wide: bool,
    parameters: Vec<(Ident, Type)>,
}

impl Signature {
    /// Adds the parameters that a value of this type stands for, and gives the value.
    fn gather(&mut self, ty: &Type) -> Expr {
        match (ty, &*text_of(ty)) {
            (Type::Group(group), _) => self.gather(&group.elem),
            (Type::Tuple(tuple), _) => {
                let members = tuple.elems.iter().map(|member| self.gather(member));
                parse_quote!((#(#members),*))
            }
            (Type::Array(array), _) => {
                let length: usize = text_of(&array.len).parse().expect("the length is a number");
                let members = (0..length).map(|_| self.gather(&array.elem));
                parse_quote!([#(#members),*])
            }
            (_, "Operand") => self.gather(&parse_quote!((Address, Int))),
            (_, "TypedOperand") => self.gather(&parse_quote!((Address, DataType, Int))),
            (_, "Int") if !self.is_wide => {
                let narrow = self.gather(&parse_quote!(i32));
                parse_quote!(#narrow.into())
            }
            _ => {
                let name = format_ident!("parameter{}", self.parameters.len());
                self.parameters.push((name.clone(), ty.clone()));
                parse_quote!(#name)
            }
        }
    }
}

fn text_of(syntax: impl ToTokens) -> String {
    syntax.into_token_stream().to_string()
}

/// The names that a pattern's braces stand for, as in a shell.
fn expand(pattern: &str) -> Vec<String> {
    let Some((head, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (choices, tail) = rest.split_once('}').expect("each brace is closed");
    choices.split(',').flat_map(|choice| expand(&format!("{head}{choice}{tail}"))).collect()
}
