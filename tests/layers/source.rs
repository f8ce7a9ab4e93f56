//! Reads what a source file names: its keywords, and each path written out in full.
//!
//! It works on the compiler's tokens rather than on a syntax tree, so it sees into macros too.
//! Comments, strings and items under `#[cfg(test)]` name nothing.

use std::collections::HashMap;

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};

pub struct Mention {
    pub span: Span,
    /// A keyword is a path of one word, and a glob ends in `*`.
    pub path: Vec<String>,
}

#[derive(Default)]
pub struct Source {
    pub mentions: Vec<Mention>,
    /// The modules that it declares only for tests.
    pub test_modules: Vec<String>,
    /// What each name stands for that a `use` brings in, whatever its scope.
    imports: HashMap<String, Vec<Vec<String>>>,
}

impl Source {
    /// `module` is the file's own path, from `crate` on.
    pub fn read(module: &[String], text: &str) -> Self {
        let mut source = Self::default();
        source.walk(module, text.parse().expect("it is Rust"));
        for mention in std::mem::take(&mut source.mentions) {
            source.add_resolved(mention, &mut Vec::new());
        }
        source
    }

    fn walk(&mut self, module: &[String], stream: TokenStream) {
        let tokens = Vec::from_iter(stream);
        let mut rest = &tokens[..];
        loop {
            rest = match rest {
                [] => return,
                [hash, TokenTree::Group(attribute), item @ ..]
                    if is(hash, "#") && is_for_tests(attribute.stream()) =>
                {
                    self.skip_item(item)
                }
                [word, name, TokenTree::Group(body), rest @ ..] if is(word, "mod") => {
                    self.walk(&[module, &[name.to_string()]].concat(), body.stream());
                    rest
                }
                [word, tree @ ..] if is(word, "use") => self.tree(module, Vec::new(), tree, true),
                [TokenTree::Group(group), rest @ ..] => {
                    self.walk(module, group.stream());
                    rest
                }
                // A field or a method is no path, though `.await` is a keyword.
                [dot, TokenTree::Ident(name), rest @ ..]
                    if is(dot, ".") && name != "await" && after_colons(rest).is_none() =>
                {
                    rest
                }
                [TokenTree::Ident(_), ..] => self.tree(module, Vec::new(), rest, false),
                [_, rest @ ..] => rest,
            };
        }
    }

    /// Returns what follows the item, field or statement.
    fn skip_item<'a>(&mut self, tokens: &'a [TokenTree]) -> &'a [TokenTree] {
        let is_end = |token: &TokenTree| match token {
            TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
            _ => is(token, ";") || is(token, ","),
        };
        let end = tokens
            .iter()
            .position(is_end)
            .map_or(tokens.len(), |at| at + 1);
        if let [.., word, name, semicolon] = &tokens[..end]
            && is(word, "mod")
            && is(semicolon, ";")
        {
            self.test_modules.push(name.to_string());
        }
        &tokens[end..]
    }

    /// Reads a path that starts with `path`, or all those of a group. Returns what follows.
    fn tree<'a>(
        &mut self,
        module: &[String],
        mut path: Vec<String>,
        tokens: &'a [TokenTree],
        is_import: bool,
    ) -> &'a [TokenTree] {
        let tokens = after_colons(tokens).unwrap_or(tokens);
        let (last, rest) = match tokens {
            [TokenTree::Group(group), rest @ ..] if is_import => {
                let members = Vec::from_iter(group.stream());
                for member in members.split(|token| is(token, ",")) {
                    self.tree(module, path.clone(), member, true);
                }
                return rest;
            }
            [last @ TokenTree::Ident(_), rest @ ..] => (last, rest),
            [last, rest @ ..] if is(last, "*") => (last, rest),
            _ => return tokens,
        };
        let (word, more) = (last.to_string(), after_colons(rest));
        if path.is_empty() && (more.is_some() || is_import) && (word == "self" || word == "super") {
            path = module.to_vec();
        }
        match word.as_str() {
            "self" => {}
            "super" => drop(path.pop()),
            _ => path.push(word),
        }
        // Otherwise type arguments follow, and the path ends here.
        if more.is_some_and(|more| more.first().is_some_and(|next| !is(next, "<"))) {
            return self.tree(module, path, rest, is_import);
        }
        if let (true, Some(own_name)) = (is_import, path.last()) {
            let name = match rest {
                [word, name, ..] if is(word, "as") => name.to_string(),
                _ => own_name.clone(),
            };
            self.imports.entry(name).or_default().push(path.clone());
        }
        let span = last.span();
        self.mentions.push(Mention { span, path });
        rest
    }

    /// Adds a path as it is written, and as each import of its first word would make it. The use of
    /// a name by itself is left to the line that imports it.
    fn add_resolved(&mut self, mention: Mention, followed: &mut Vec<String>) {
        if let [first, rest @ ..] = &mention.path[..]
            && !rest.is_empty()
            && !followed.contains(first)
        {
            followed.push(first.clone());
            for import in self.imports.get(first).cloned().unwrap_or_default() {
                let (span, path) = (mention.span, [&import, rest].concat());
                self.add_resolved(Mention { span, path }, followed);
            }
            followed.pop();
        }
        self.mentions.push(mention);
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(ident) => ident == text,
        TokenTree::Punct(punct) => text.chars().eq([punct.as_char()]),
        TokenTree::Group(_) | TokenTree::Literal(_) => false,
    }
}

fn is_for_tests(attribute: TokenStream) -> bool {
    matches!(&Vec::from_iter(attribute)[..],
        [name, TokenTree::Group(condition)]
            if is(name, "cfg") && condition.stream().to_string() == "test")
}

fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [TokenTree::Punct(first), second, rest @ ..]
            if first.as_char() == ':' && first.spacing() == Spacing::Joint && is(second, ":") =>
        {
            Some(rest)
        }
        _ => None,
    }
}
