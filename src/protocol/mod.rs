//! What a session and its clients say to each other, as plain data.

pub mod dialog;
pub mod escape;
pub mod event;
pub mod event_json;

pub mod listing;
pub mod report;
pub mod request;
pub mod surface;
