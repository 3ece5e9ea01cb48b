//! The variables that shape the network. Some lie in the user's `.env` files, which are read when one is first needed.

use std::sync::{LazyLock, OnceLock};

use crate::base::dirs::variable;

type Lookup = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;
type Load = Box<dyn FnOnce() -> Lookup + Send>;

static LOOKUP: OnceLock<LazyLock<Lookup, Load>> = OnceLock::new();

/// Says where variables come from for the rest of the process. Until then, they are the process's own.
pub fn load_with(load: impl FnOnce() -> Lookup + Send + 'static) {
    LOOKUP.get_or_init(|| LazyLock::new(Box::new(load)));
}

pub fn get(name: &str) -> Option<String> {
    match LOOKUP.get() {
        Some(lookup) => lookup(name),
        None => variable(name),
    }
}
