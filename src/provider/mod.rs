//! Talking to models: which ones there are, and the four APIs that they speak.
//!
//! [`complete`] retries, adjusts and repairs around one `exchange` at a time. A request goes through `history` and an
//! encoder in `api`, and is signed by the model's `account`. The reply comes back through a decoder in `api` and the
//! `assembler`.

mod account;
mod adjustment;
mod api;
mod assembler;
mod cache;
mod complete;
mod draft;
mod exchange;
mod fault;
#[cfg(test)]
mod fixtures;
mod history;
mod hosts;
mod interceptor;
mod model;
pub mod native;
mod notices;
mod patience;
mod preferences;
mod prices;
mod quirks;
mod reasoning;
mod refresh;
pub mod registry;
mod retries;
pub mod services;

pub use cache::{Cache, Rates};
pub use complete::{Failure, Progress, Request, complete};
pub use exchange::warm_up;
pub use interceptor::{Intercept, Interceptor};
pub use model::{Api, Model};
pub use notices::take_notices;
pub use patience::Patience;
pub use preferences::unsent_settings;
pub use prices::Prices;
#[cfg(test)]
pub use prices::Tier;
pub use quirks::{ImageLimits, version};
pub use refresh::Refresh;
