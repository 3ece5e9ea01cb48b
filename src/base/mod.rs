//! The vocabulary that every other part shares. Nothing here knows a feature.

pub mod attach;
pub mod attributes;
pub mod cut_reply;
pub mod dialog;
pub mod dirs;
pub mod escape;
pub mod event;
pub mod event_json;
pub mod files;
#[cfg(test)]
pub mod fuzz;
pub mod health;
pub mod hook;
pub mod http;
pub mod identity;
pub mod image;
pub mod listing;
pub mod lock;
pub mod message;
pub mod paths;
pub mod private;
pub mod process;
pub mod repair;
pub mod report;
pub mod request;
pub mod spelling;
pub mod sse;
pub mod surface;
pub mod text;
pub mod thinking;
pub mod todo;
pub mod tokens;
pub mod tool;
pub mod url;
pub mod user_words;
