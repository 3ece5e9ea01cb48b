//! Installing, changing and checking plugins, and the marketplaces that they come from.

pub mod action;
pub mod built_in;
mod catalogue;
mod copy;
mod doctor;
mod git;
mod installer;
mod listing;
mod lookup;
pub mod manage;
mod manager;
mod marketplaces;
mod records;
mod release;
mod source;
mod summary;

pub use self::doctor::examine;
pub use self::marketplaces::{Offer, offers};
pub use self::summary::details;
