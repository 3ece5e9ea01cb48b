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
    /// What `/settings` calls it.
    pub label: &'static str,
    /// Plain words for some of its values, each of which is given as it is typed.
    pub(super) words: &'static [(&'static str, &'static str)],
}

impl Declaration {
    /// Whether ignoring a bad value would leave the agent freer than the user meant.
    pub fn is_guard(&self) -> bool {
        matches!(self.project, ProjectRule::Guard(_))
    }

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
    /// Any number in this inclusive range.
    Number(f64, f64),
    Text,
    /// A regular expression, whose spaces count.
    Pattern,
    Choice(&'static [&'static str]),
    List(&'static Kind),
    /// Any names, each with a value of this kind.
    Record(&'static Kind),
    /// These fields. One whose name ends in `?` may be left out.
    Fields(&'static [(&'static str, Kind)]),
}

/// What a project's own files may do with a setting.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProjectRule {
    Free,
    /// It runs a command, loosens a guard or redirects a request.
    NeedsTrust,
    /// A guard, which a project may tighten at once and loosen only once it is trusted.
    Guard(Stricter),
}

/// Which way a guard tightens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stricter {
    Off,
    On,
    /// A lower number. Zero and unset are no limit.
    Lower,
    /// An earlier one of its choices.
    Earlier,
    Later,
    /// More entries in its list.
    Longer,
    /// Fewer entries in its list, though none at all is no limit.
    Shorter,
    /// More rules that deny or prompt.
    Rules,
}

/// Declares each setting once: its typed key, and its row in the table that feeds parsing, help and the docs.
macro_rules! settings {
    ($($group:literal { $(
        #[doc = $description:literal]
        #[label($label:literal $(, $value:literal = $words:literal)*)]
        $name:ident: $type:ty = $key:literal, $kind:expr, $default:expr $(, $rule:expr)?;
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
            label: $label,
            words: &[$(($value, $words)),*],
        },)*)*];

        /// Reads every setting as its Rust type.
        #[cfg(test)]
        pub(super) fn get_all(settings: &super::Settings) {
            $($(settings.get($name);)*)*
        }
    };
    (@rule) => { ProjectRule::Free };
    (@rule $rule:expr) => { $rule };
}
pub(super) use settings;
