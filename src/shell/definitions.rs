//! What the user's shell has defined before a command line begins.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

static KNOWN: LazyLock<Mutex<Arc<Definitions>>> = LazyLock::new(Mutex::default);

/// The names that the user's rc file or an `.envrc` gives a meaning.
///
/// Like the environment, they are one for the process, so every reader of a line sees the same. They only grow: with
/// two shells in use, a line is judged for both.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    pub aliases: HashMap<String, String>,
    /// Those with the name of a program. Commands do not get them, but a shell on a terminal reads the rc file itself.
    pub shadows: HashMap<String, String>,
    /// The commands of which we cannot tell what they run.
    pub functions: HashSet<String>,
    /// The values that a variable may have, in place of the one in our own environment.
    pub variables: HashMap<String, BTreeSet<String>>,
    /// Those of the variables that programs see.
    pub exported: HashSet<String>,
    pub is_zsh: bool,
}

impl Definitions {
    pub(super) fn known() -> Arc<Self> {
        KNOWN.lock().clone()
    }

    /// What an interactive shell has.
    pub(super) fn interactive() -> Arc<Self> {
        let mut all = Self::clone(&Self::known());
        all.aliases.extend(all.shadows.drain());
        Arc::new(all)
    }

    /// Every line that is parsed from now on is read with these.
    pub fn make_known(self) {
        let mut known = KNOWN.lock();
        Arc::make_mut(&mut known).add(self);
    }

    fn add(&mut self, more: Self) {
        self.functions.extend(more.functions);
        self.shadows.extend(more.shadows);
        for (name, text) in more.aliases {
            if self.aliases.get(&name).is_some_and(|earlier| *earlier != text) {
                self.functions.insert(name.clone());
            }
            self.aliases.insert(name, text);
        }
        self.aliases.retain(|name, _| !self.functions.contains(name));
        for (name, values) in more.variables {
            self.variables.entry(name).or_default().extend(values);
        }
        self.exported.extend(more.exported);
        self.is_zsh |= more.is_zsh;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_with_two_meanings_is_vouched_for_no_more() {
        let with = |text: &str| Definitions { aliases: [("l".into(), text.into())].into(), ..Definitions::default() };
        let mut known = with("ls");
        known.add(with("ls"));
        assert!(known.aliases.contains_key("l") && known.functions.is_empty());
        known.add(with("rm"));
        known.add(with("ls"));
        assert!(known.aliases.is_empty() && known.functions.contains("l"));
    }
}
