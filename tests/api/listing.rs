//! What a crate's sources export, as a line for each promise.
//!
//! A line starts with the name of its type. It has no parameter's name, and its paths are resolved,
//! so that only a change which a program could notice changes it. Macros are not expanded.

use std::collections::{BTreeMap, BTreeSet};

use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Attribute, Fields, FnArg, ImplItem, Item, ItemImpl, Signature, Token, Type, Visibility};

use crate::sources::{Place, Sources, Words, imports};

/// These go before a path that the crate does not export, and that is not the standard library's.
pub const PRIVATE: &str = "PRIVATE ";
pub const FOREIGN: &str = "FOREIGN ";

pub fn list(sources: &Sources) -> BTreeSet<String> {
    let (mut lines, mut exports) = (BTreeSet::new(), BTreeMap::new());
    let mut conditions = BTreeMap::new();
    for item in sources.items(&[]) {
        match item {
            Item::Use(item) if is_shown(&item.vis, &item.attrs) => {
                for (name, path) in imports(&item.tree, &[]) {
                    assert_ne!(name, "*", "export each name of {path:?} by itself");
                    conditions.insert(name.clone(), &item.attrs);
                    exports.insert(sources.resolve(&[], &path), name);
                }
            }
            Item::Mod(item) if !is_shown(&item.vis, &item.attrs) => {}
            Item::Struct(item) if !is_shown(&item.vis, &item.attrs) => {}
            Item::Use(_) => {}
            other => panic!("only a `pub use` can be listed, not {}", quote!(#other)),
        }
    }
    let implementing = sources.implementing();
    let scope = |module| Scope {
        sources,
        exports: &exports,
        module,
    };
    let mut add = |name: &str, own: Vec<String>| {
        lines.extend(own.iter().map(|line| format!("{name}: {line}")));
    };
    for (place, name) in &exports {
        let (scope, own) = match place {
            Place::Outside(path) => (scope(&[][..]), vec![format!("use {}", path.join("::"))]),
            Place::Own(module, own) => {
                let item = sources.definition(module, own).expect("it was resolved");
                (scope(module), scope(module).definition(item))
            }
        };
        let marks = scope.marks(conditions[name]);
        add(name, own.into_iter().map(|line| line + &marks).collect());
    }
    for module in implementing {
        for item in sources.items(module) {
            if let Item::Impl(item) = item
                && let Type::Path(own) = &*item.self_ty
                && let Some(name) = exports.get(&sources.resolve(module, &words(&own.path)))
            {
                add(name, scope(module).implementation(item));
            }
        }
    }
    lines
}

/// Writes the items of one module.
struct Scope<'a> {
    sources: &'a Sources,
    exports: &'a BTreeMap<Place, String>,
    module: &'a [String],
}

impl Scope<'_> {
    fn definition(&self, item: &Item) -> Vec<String> {
        let (keyword, attributes, generics, mut lines) = match item {
            Item::Struct(item) => {
                let fields = (item.fields.iter().enumerate())
                    .filter(|(_, field)| is_shown(&field.vis, &field.attrs))
                    .map(|(place, field)| {
                        let name = (field.ident.as_ref()).map_or(place.to_string(), text);
                        let marks = self.marks(&field.attrs);
                        format!("field {name}: {}{marks}", self.write(&field.ty))
                    });
                ("struct", &item.attrs, &item.generics, fields.collect())
            }
            Item::Enum(item) => {
                let variants = item.variants.iter().map(|variant| {
                    let marks = self.marks(&variant.attrs);
                    let fields = self.fields(&variant.fields);
                    format!("variant {}{fields}{marks}", variant.ident)
                });
                (
                    "enum",
                    &item.attrs,
                    &item.generics,
                    Vec::from_iter(variants),
                )
            }
            other => panic!("only structs and enums can be listed: {}", quote!(#other)),
        };
        let bounds = &generics.where_clause;
        let generics = self.write(quote!(#generics #bounds));
        lines.push(format!("{keyword}{generics}{}", self.marks(attributes)));
        for derive in (attributes.iter()).filter(|own| own.path().is_ident("derive")) {
            let traits = Punctuated::<syn::Path, Token![,]>::parse_terminated;
            let traits = derive.parse_args_with(traits).unwrap();
            lines.extend(traits.iter().map(|own| format!("impl {}", self.write(own))));
        }
        lines
    }

    fn fields(&self, fields: &Fields) -> String {
        let each = fields.iter().map(|field| match &field.ident {
            Some(name) => format!("{name}: {}", self.write(&field.ty)),
            None => self.write(&field.ty),
        });
        let each = Vec::from_iter(each).join(", ");
        match fields {
            Fields::Named(_) => format!(" {{ {each} }}"),
            Fields::Unnamed(_) => format!("({each})"),
            Fields::Unit => each,
        }
    }

    fn implementation(&self, item: &ItemImpl) -> Vec<String> {
        let (generics, bounds) = (&item.generics, &item.generics.where_clause);
        let (generics, bounds) = (self.write(generics), self.write(bounds));
        let marks = format!(" {bounds}").trim_end().to_owned() + &self.marks(&item.attrs);
        let Some((_, path, _)) = &item.trait_ else {
            let shown = item.items.iter().filter_map(|member| match member {
                ImplItem::Fn(own) if is_shown(&own.vis, &own.attrs) => {
                    Some(self.function(&own.sig) + &self.marks(&own.attrs))
                }
                ImplItem::Const(own) if is_shown(&own.vis, &own.attrs) => {
                    let (name, marks) = (&own.ident, self.marks(&own.attrs));
                    Some(format!("const {name}: {}{marks}", self.write(&own.ty)))
                }
                _ => None,
            });
            return shown.map(|line| line + &marks).collect();
        };
        // As a derive names them.
        let name = (self.write(path).replace("std::fmt::Debug", "Debug"))
            .replace("std::hash::Hash", "Hash");
        // No program can use it, and rustdoc leaves it out.
        if name.contains(PRIVATE) {
            return Vec::new();
        }
        let types = item.items.iter().map(|member| match member {
            ImplItem::Type(own) => format!(", {} = {}", own.ident, self.write(&own.ty)),
            _ => String::new(),
        });
        let types = String::from_iter(types);
        vec![format!("impl{generics} {name}{types}{marks}")]
    }

    fn function(&self, signature: &Signature) -> String {
        let Signature {
            constness,
            asyncness,
            unsafety,
            ident,
            generics,
            output,
            ..
        } = signature;
        let inputs = signature.inputs.iter().map(|input| match input {
            FnArg::Receiver(own) if own.reference.is_some() => quote!(#own),
            FnArg::Receiver(own) if own.colon_token.is_none() => quote!(self),
            FnArg::Receiver(own) => own.ty.to_token_stream(),
            FnArg::Typed(own) => own.ty.to_token_stream(),
        });
        let bounds = &generics.where_clause;
        let keywords = text(&quote!(#constness #asyncness #unsafety fn));
        let rest = self.write(quote!(#generics (#(#inputs),*) #output #bounds));
        format!("{keywords} {ident}{rest}")
    }

    /// The attributes that a program can notice.
    fn marks(&self, attributes: &[Attribute]) -> String {
        const NOTICED: [&str; 4] = ["cfg", "cfg_attr", "non_exhaustive", "repr"];
        (attributes.iter())
            .filter(|own| NOTICED.iter().any(|name| own.path().is_ident(name)))
            .map(|own| format!(" {}", self.write(own)))
            .collect()
    }

    fn write(&self, tokens: impl ToTokens) -> String {
        let is_word = |letter: &char| letter.is_alphanumeric() || "_:'".contains(*letter);
        let letters = Vec::from_iter(text(&tokens).replace(" :: ", "::").chars());
        let mut line = String::new();
        for piece in letters.chunk_by(|one, next| is_word(one) && is_word(next)) {
            match String::from_iter(piece).as_str() {
                " " => {}
                mark @ ("," | ":") => line += &format!("{mark} "),
                mark @ ("=" | "+") => line += &format!(" {mark} "),
                "-" => line += " -",
                ">" if line.ends_with('-') => line += "> ",
                word if is_word(&piece[0]) => {
                    if line.ends_with(|last| is_word(&last) || last == '>') {
                        line.push(' ');
                    }
                    line += &self.name(word);
                }
                mark => line += mark,
            }
        }
        line
    }

    fn name(&self, path: &str) -> String {
        let path: Words = path.split("::").map(str::to_owned).collect();
        let place = self.sources.resolve(self.module, &path);
        match (self.exports.get(&place), &place) {
            (Some(name), _) => name.clone(),
            (None, Place::Own(module, name)) => format!("{PRIVATE}{}::{name}", module.join("::")),
            (None, Place::Outside(path)) if path.len() == 1 || path[0] == "std" => path.join("::"),
            (None, Place::Outside(path)) => format!("{FOREIGN}{}", path.join("::")),
        }
    }
}

fn is_shown(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    let is_hidden = |own: &Attribute| text(&own.meta).replace(' ', "") == "doc(hidden)";
    matches!(visibility, Visibility::Public(_)) && !attributes.iter().any(is_hidden)
}

fn words(path: &syn::Path) -> Words {
    path.segments.iter().map(|own| text(&own.ident)).collect()
}

fn text(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}
