//! What the terminal can do beyond text, judged by its variables.

use super::picture::Protocol;
use crate::base::dirs::variable;

#[derive(Debug, Default, PartialEq)]
pub struct Emulator {
    pub images: Option<Protocol>,
    /// OSC 8.
    pub links: bool,
    /// OSC 9.
    pub notifications: bool,
    /// Such as tmux, which answers queries by itself or not at all.
    pub is_multiplexer: bool,
}

impl Emulator {
    pub fn from_environment() -> Self {
        Self::judge(variable)
    }

    fn judge(variable: impl Fn(&str) -> Option<String>) -> Self {
        let has_any = |names: &[&str]| names.iter().any(|name| variable(name).is_some());
        let term = variable("TERM").unwrap_or_default();
        // A multiplexer inherits the variables of the terminal that started it, and passes little through.
        if has_any(&["TMUX", "STY", "ZELLIJ"]) || term.starts_with("tmux") || term.starts_with("screen") {
            return Self { is_multiplexer: true, ..Self::default() };
        }
        let program = variable("TERM_PROGRAM").or_else(|| variable("LC_TERMINAL")).unwrap_or_default();
        let images = match (&*term, &*program) {
            ("xterm-kitty" | "xterm-ghostty", _) | (_, "ghostty") => Some(Protocol::Kitty),
            (_, "iTerm.app" | "iTerm2" | "WezTerm") => Some(Protocol::Iterm),
            _ => None,
        };
        let notifications = images.is_some() || term.starts_with("foot");
        let links = notifications
            || program == "vscode"
            || has_any(&["VTE_VERSION", "KONSOLE_VERSION", "WT_SESSION", "ALACRITTY_WINDOW_ID"]);
        Self { images, links, notifications, is_multiplexer: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiplexer_hides_the_terminal_outside_it() {
        let judge = |set: &[(&str, &str)]| {
            Emulator::judge(|name| set.iter().find(|(own, _)| *own == name).map(|(_, value)| (*value).into()))
        };
        let iterm = ("TERM_PROGRAM", "iTerm.app");
        let able = Emulator { images: Some(Protocol::Iterm), links: true, notifications: true, is_multiplexer: false };
        let multiplexer = Emulator { is_multiplexer: true, ..Emulator::default() };
        assert_eq!(judge(&[iterm]), able);
        assert_eq!(judge(&[("TERM", "xterm-kitty")]).images, Some(Protocol::Kitty));
        assert_eq!(judge(&[iterm, ("TMUX", "/tmp/socket")]), multiplexer);
        assert_eq!(judge(&[iterm, ("TERM", "tmux-256color")]), multiplexer);
    }
}
