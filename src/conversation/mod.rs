//! What a conversation is made of: messages, what is attached to them, and their size in tokens.

pub mod attach;
pub mod checks;
pub mod cut_reply;
pub mod details;
pub mod image;
pub mod message;
pub mod repair;
pub mod thinking;
pub mod todo;
pub mod tokens;
pub mod user_words;
