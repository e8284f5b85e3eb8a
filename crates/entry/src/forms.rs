//! The entry points that [`work`](macro@crate::work) makes.

use quote::{ToTokens, format_ident, quote};
use syn::{Error, ItemFn, MetaList};

use crate::arguments_of;

/// The function for one form, such as `queued(cudaMemcpyAsync)`.
pub(crate) fn entry(form: &MetaList, function: &ItemFn) -> impl ToTokens {
    let (described, (arguments, types)) = (&function.sig.ident, arguments_of(function, 1));
    let own = quote!(#(#arguments: #types,)*);
    let work = quote!(self::#described(call, #(#arguments),*)?);
    let graph = quote!(crate::api::graph);

    let kind = form.path.to_token_stream().to_string();
    let (suffix, inputs, body) = match &*kind {
        "now" => (quote!(ptds), own, quote!(call.perform(#work))),
        "queued" => (
            quote!(ptsz),
            quote!(#own stream: crate::api::stream::StreamHandle),
            quote!(call.submit(stream, #work)),
        ),
        "add" => (
            quote!(),
            quote! {
                out: Out<#graph::NodeHandle>,
                graph: #graph::GraphHandle,
                after: In<#graph::NodeHandle>,
                after_count: usize,
                #own
            },
            quote!(#graph::add(out, graph, after.array(after_count)?, #work)),
        ),
        "set" => {
            (quote!(), quote!(node: #graph::NodeHandle, #own), quote!(#graph::replace(node, #work)))
        }
        "set_in" => (
            quote!(),
            quote!(executable: #graph::ExecutableHandle, node: #graph::NodeHandle, #own),
            quote!(#graph::replace_in(executable, node, #work)),
        ),
        _ => return Error::new_spanned(&form.path, "there is no such form").into_compile_error(),
    };
    let (name, exports) = (format_ident!("{described}_{kind}"), &form.tokens);
    quote! {
        #[warplift_entry::entry(#exports, #suffix)]
        fn #name(call: Call, #inputs) -> Result {
            #body
        }
    }
}
