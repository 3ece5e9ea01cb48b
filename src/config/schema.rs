//! What a setting's declaration holds.

use std::marker::PhantomData;

use serde_json::Value;

/// Names a setting whose value is a `T`.
pub struct Key<T> {
    pub name: &'static str,
    value: PhantomData<fn() -> T>,
}

impl<T> Key<T> {
    pub(super) const fn new(name: &'static str) -> Self {
        Self { name, value: PhantomData }
    }

    pub(super) fn declaration(&self) -> &'static Declaration {
        super::keys::TABLE.iter().find(|declaration| declaration.key == self.name).expect("keys come from the table")
    }
}

pub struct Declaration {
    pub key: &'static str,
    pub group: &'static str,
    pub kind: Kind,
    /// JSON; `null` for a setting that is unset by default.
    pub(super) default: &'static str,
    pub project: ProjectRule,
    pub description: &'static str,
}

impl Declaration {
    pub fn default(&self) -> Value {
        serde_json::from_str(self.default).expect("defaults are JSON")
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Bool,
    /// A whole number in this inclusive range.
    Int(i64, i64),
    /// Any number above zero.
    Amount,
    Text,
    Choice(&'static [&'static str]),
    List(&'static Kind),
    /// Any names, each with a value of this kind.
    Record(&'static Kind),
    /// Exactly these fields.
    Fields(&'static [(&'static str, Kind)]),
}

/// What a project's own files may do with a setting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProjectRule {
    Free,
    /// It runs a command, loosens a guard or redirects a request.
    NeedsTrust,
}

/// Declares each setting once: its typed key, and its row in the table that feeds parsing, help and the docs.
macro_rules! settings {
    ($($group:literal { $(
        #[doc = $description:literal]
        $name:ident: $type:ty = $key:literal, $kind:expr, $default:expr $(, $rule:ident)?;
    )* })*) => {
        $($(
            #[doc = $description]
            pub const $name: Key<$type> = Key::new($key);
        )*)*

        pub static TABLE: &[Declaration] = &[$($(Declaration {
            key: $name.name,
            group: $group,
            kind: $kind,
            default: $default,
            project: settings!(@rule $($rule)?),
            description: $description.trim_ascii(),
        },)*)*];

        /// Reads every setting as its Rust type.
        #[cfg(test)]
        pub(super) fn get_all(settings: &super::Settings) {
            $($(settings.get($name);)*)*
        }
    };
    (@rule) => { ProjectRule::Free };
    (@rule $rule:ident) => { ProjectRule::$rule };
}
pub(super) use settings;
