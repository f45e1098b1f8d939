//! What became of each key of the imported files. It keeps no value, since any may be a secret.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::Serialize;

use super::vocabulary::NO_SUCH_KEY;

/// A key that is read more than once, as by two flows, keeps the last of these that it met.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    NotNeeded,
    Unknown,
    Mapped,
    Unsupported,
}

/// A fate, and its reason or advice.
pub type Judgement = (Fate, String);

#[derive(Clone, Serialize)]
pub struct Key {
    pub file: String,
    pub line: Option<usize>,
    #[serde(rename = "key")]
    pub name: String,
    pub fate: Fate,
    pub detail: String,
}

#[derive(Default)]
pub struct Account {
    pub keys: RefCell<Vec<Rc<RefCell<Key>>>>,
    pub notes: RefCell<BTreeSet<String>>,
    /// Those that the pipeline refers to, and what each must hold.
    pub variables: RefCell<BTreeMap<String, String>>,
}

impl Account {
    pub fn has(&self, fate: Fate) -> bool {
        self.keys.borrow().iter().any(|key| key.borrow().fate == fate)
    }

    pub fn note(&self, note: impl Into<String>) {
        self.notes.borrow_mut().insert(note.into());
    }

    pub fn needs_variable(&self, name: &str, holds: String) {
        self.variables.borrow_mut().insert(name.into(), holds);
    }
}

/// The file that is being read.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub file: &'a str,
    pub account: &'a Account,
}

impl Input<'_> {
    /// Enters a key in the account, with the fate that it has unless something uses its value.
    pub fn enter(self, name: &str, line: Option<usize>, value: &str, (fate, detail): Judgement) -> Setting {
        let mut key = Key { file: self.file.into(), line, name: name.into(), fate, detail };
        if line.is_some() && key.detail == NO_SUCH_KEY && !looks_like_a_setting(name, value) {
            key.name = "(not shown)".into();
            key.detail = r"this may be part of a secret: does the line before it lack a `\`?".into();
        }
        let key = Rc::new(RefCell::new(key));
        self.account.keys.borrow_mut().push(key.clone());
        Setting { value: value.trim().into(), key }
    }
}

/// Any other line of properties may be a password or a private key that has come loose from the line before.
fn looks_like_a_setting(name: &str, value: &str) -> bool {
    name.contains('.') && name.chars().all(|c| c.is_alphanumeric() || "._->".contains(c)) && !value.is_empty()
}

/// A value, tied to the key that it came from.
#[derive(Clone)]
pub struct Setting {
    pub value: String,
    key: Rc<RefCell<Key>>,
}

impl Setting {
    pub fn name(&self) -> String {
        self.key.borrow().name.clone()
    }

    pub fn mark(&self, fate: Fate, detail: impl Into<String>) {
        let mut key = self.key.borrow_mut();
        if fate >= key.fate {
            (key.fate, key.detail) = (fate, detail.into());
        }
    }

    /// Shares the fate of a key that says the same.
    pub fn follow(&self, other: &Self) {
        let Key { fate, detail, .. } = other.key.borrow().clone();
        self.mark(fate, detail);
    }

    /// Another value that follows from the same key.
    pub fn implies(&self, value: impl Into<String>) -> Self {
        Self { value: value.into(), key: self.key.clone() }
    }
}
