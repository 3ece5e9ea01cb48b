pub mod home;
pub mod server;
