//! A crate's source files, and what a name in one of them refers to.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::{Item, UseTree};
use walkdir::WalkDir;

/// The words of a path. A module's starts below `crate`.
pub type Words = Vec<String>;

/// Where something is defined.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Own(Words, String),
    /// In another crate. One word is a keyword, a parameter or a name of the prelude.
    Outside(Words),
}

/// Parses a file only when it is needed: all of them would take seconds.
#[derive(Default)]
pub struct Sources {
    files: BTreeMap<Words, (String, OnceCell<syn::File>)>,
    /// Every name that has been looked up, and those that it was imported by.
    names: RefCell<BTreeSet<String>>,
}

impl Sources {
    pub fn read(folder: &Path) -> Self {
        let mut sources = Self::default();
        for entry in WalkDir::new(folder) {
            let path = entry.unwrap().into_path();
            let name = path.strip_prefix(folder).unwrap().to_str().unwrap();
            if let Some(name) = name.strip_suffix(".rs") {
                let words = name.split('/').filter(|own| !["lib", "mod"].contains(own));
                let file = (fs::read_to_string(&path).unwrap(), OnceCell::new());
                sources
                    .files
                    .insert(words.map(str::to_owned).collect(), file);
            }
        }
        sources
    }

    pub fn items(&self, module: &[String]) -> &[Item] {
        let (text, parsed) = &self.files[module];
        &parsed.get_or_init(|| syn::parse_file(text).unwrap()).items
    }

    /// The modules that may have an `impl` of something that has been resolved.
    pub fn implementing(&self) -> Vec<&Words> {
        let names = self.names.borrow();
        let is_wanted = |line: &str| {
            let mut words = line.split(|letter: char| !letter.is_alphanumeric());
            line.starts_with("impl") && words.any(|word| names.contains(word))
        };
        (self.files.iter())
            .filter(|(_, (text, _))| text.lines().any(is_wanted))
            .map(|(module, _)| module)
            .collect()
    }

    pub fn resolve(&self, module: &[String], path: &[String]) -> Place {
        let (first, rest) = path.split_first().expect("a path has a word");
        if rest.is_empty() {
            self.names.borrow_mut().insert(first.clone());
            if self.definition(module, first).is_some() {
                return Place::Own(module.to_vec(), first.clone());
            }
        } else {
            let next = match first.as_str() {
                "crate" => Vec::new(),
                "self" => module.to_vec(),
                "super" => module[..module.len() - 1].to_vec(),
                child => [module, &[child.to_owned()]].concat(),
            };
            if self.files.contains_key(&next) {
                return self.resolve(&next, rest);
            }
        }
        let mut imports = self.items(module).iter().flat_map(|item| match item {
            Item::Use(item) => imports(&item.tree, &[]),
            _ => Vec::new(),
        });
        match imports.find(|(name, from)| name == first && from[0] != *first) {
            Some((_, from)) => self.resolve(module, &[&from, rest].concat()),
            None => Place::Outside(path.to_vec()),
        }
    }

    pub fn definition(&self, module: &[String], name: &str) -> Option<&Item> {
        self.items(module).iter().find(|item| match item {
            Item::Struct(item) => item.ident == name,
            Item::Enum(item) => item.ident == name,
            Item::Trait(item) => item.ident == name,
            Item::Type(item) => item.ident == name,
            _ => false,
        })
    }
}

/// Each name that a `use` brings in, with its path. A glob's name is `*`.
pub fn imports(tree: &UseTree, before: &[String]) -> Vec<(String, Words)> {
    let path = |word: &syn::Ident| match word == "self" && !before.is_empty() {
        true => before.to_vec(),
        false => [before, &[word.to_string()]].concat(),
    };
    match tree {
        UseTree::Path(step) => imports(&step.tree, &path(&step.ident)),
        UseTree::Name(one) => {
            let path = path(&one.ident);
            vec![(path.last().unwrap().clone(), path)]
        }
        UseTree::Rename(one) => vec![(one.rename.to_string(), path(&one.ident))],
        UseTree::Glob(_) => vec![("*".to_owned(), before.to_vec())],
        UseTree::Group(all) => (all.items.iter().flat_map(|tree| imports(tree, before))).collect(),
    }
}
