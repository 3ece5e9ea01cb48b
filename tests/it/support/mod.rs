pub mod driver;
pub mod home;
pub mod pipe;
pub mod server;
pub mod sessions;
pub mod system;
pub mod terminal;

use self::home::Home;
use self::server::{Reply, Server};

/// A home whose models are served by a server with these replies.
pub fn scripted(replies: impl IntoIterator<Item = Reply>) -> (Home, Server) {
    let (home, server) = (Home::new(), Server::replying(replies));
    server.install(&home);
    (home, server)
}

pub fn bash(command: &str) -> Reply {
    Reply::call("bash", serde_json::json!({"command": command}))
}

pub fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::DynamicImage::new_rgb8(width, height).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

#[track_caller]
pub fn says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(system::mentions(text, part), "no {part:?} in:\n{text}");
    }
}
