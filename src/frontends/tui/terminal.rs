//! Taking the terminal over, and giving it back on exit, suspension and panic.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use anyhow::{Context, Result};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
#[cfg(unix)]
use tokio::io::{Interest, unix::AsyncFd};
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};

use super::layout::Size;
use crate::base::dirs::variable;
use crate::frontends::stdio;

/// Bracketed paste, and the kitty protocol's key reports, which tell Shift+Enter from Enter and name the Latin key under
/// a letter of another script. Terminals without them ignore the request.
/// On Windows keys come as console records, in which neither would be understood.
const ENTER: &str = if cfg!(windows) { "" } else { "\x1b[?2004h\x1b[>5u" };
const LEAVE: &str = "\x1b[<u\x1b[?2004l\x1b[?2026l\x1b[m\x1b[?25h";
/// xterm's `modifyOtherKeys`. At level 1 Ctrl+C and its like keep their bytes, so a shell still works if we are killed.
/// A terminal that overlooks the `>` takes the request for bold and underline, which the reset after it undoes.
const MODIFY_OTHER_KEYS: &str = "\x1b[>4;1m\x1b[m";
const RESTORE_OTHER_KEYS: &str = "\x1b[>4m";

// A panic hook has nothing but statics to go by.
static HELD: AtomicBool = AtomicBool::new(false);
static ALTERNATE: AtomicBool = AtomicBool::new(false);
static CURSOR: AtomicU8 = AtomicU8::new(CursorShape::Default as u8);

/// Each has its number in DECSCUSR.
#[derive(Clone, Copy)]
pub enum CursorShape {
    /// Whatever the user has set the terminal to.
    Default = 0,
    Block = 2,
    Bar = 6,
}

/// Lasts until the terminal is given back. A shape that is in force already costs nothing.
pub fn shape_cursor(shape: CursorShape) {
    if HELD.load(Ordering::Relaxed) && CURSOR.swap(shape as u8, Ordering::Relaxed) != shape as u8 {
        // If the terminal has gone, the next frame finds that out.
        let _ = write(&format!("\x1b[{} q", shape as u8));
    }
}

/// Whether to ask for `modifyOtherKeys`. Kitty and Ghostty have their own protocol, and kitty logs the request as a fault.
fn may_modify_other_keys(term: &str, is_in_tmux: bool) -> bool {
    let is_xterm = term.starts_with("xterm") && !["xterm-kitty", "xterm-ghostty"].contains(&term);
    cfg!(unix) && (is_xterm || is_in_tmux || term.starts_with("tmux"))
}

/// `sequence`, or nothing in a terminal that is not asked for `modifyOtherKeys`.
fn about_other_keys(sequence: &str) -> &str {
    let term = variable("TERM").unwrap_or_default();
    if may_modify_other_keys(&term, variable("TMUX").is_some()) { sequence } else { "" }
}

/// Gives the terminal back when dropped.
pub struct Terminal(());

impl Terminal {
    pub fn open() -> Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            release();
            let _ = write("\n\x1b[J");
            report(panic);
        }));
        let terminal = Self(());
        terminal.hold().context("Cannot use this terminal. To run without one, pass -p")?;
        Ok(terminal)
    }

    /// Returns whether the terminal had to be taken again, after which nothing is known of what it shows.
    pub fn hold(&self) -> io::Result<bool> {
        if HELD.load(Ordering::Relaxed) {
            return Ok(false);
        }
        // Asking is what switches escape sequences on.
        #[cfg(windows)]
        if !crossterm::ansi_support::supports_ansi() {
            return Err(io::Error::other("this console does not understand escape sequences"));
        }
        enable_raw_mode()?;
        HELD.store(true, Ordering::Relaxed);
        write(&[about_other_keys(MODIFY_OTHER_KEYS), ENTER].concat()).map(|()| true)
    }

    pub fn size(&self) -> Size {
        // A pseudo-terminal that nobody has sized reports zeros.
        let known = crossterm::terminal::size().ok().filter(|&(width, height)| width > 0 && height > 0);
        let (width, height) = known.unwrap_or((80, 24));
        Size { width: width.into(), height: height.into() }
    }

    /// Notes that the frame about to be written leaves the alternate screen showing, or not.
    pub fn note_alternate(&self, showing: bool) {
        ALTERNATE.store(showing, Ordering::Relaxed);
    }

    /// Stops the job as Ctrl+Z does in a shell, and returns once it is continued.
    pub fn suspend(&self) {
        release();
        #[cfg(unix)]
        // SAFETY: sending a signal to our own process group touches no memory.
        unsafe {
            libc::kill(0, libc::SIGTSTP);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        release();
    }
}

/// Gives the terminal back, until the next [`Terminal::hold`].
pub fn release() {
    shape_cursor(CursorShape::Default);
    if HELD.swap(false, Ordering::Relaxed) {
        // A terminal that has hung up cannot be restored, and need not be.
        let screen = if ALTERNATE.swap(false, Ordering::Relaxed) { "\x1b[?1049l" } else { "" };
        let _ = write(&[screen, about_other_keys(RESTORE_OTHER_KEYS), LEAVE].concat());
        let _ = disable_raw_mode();
    }
}

/// Gives the terminal to a child. Dropping it undoes the modes that the child has left, as after a crash.
pub struct Loan(#[cfg(unix)] Option<libc::termios>);

impl Loan {
    pub fn begin() -> Self {
        release();
        Self(
            #[cfg(unix)]
            modes(),
        )
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(modes) = &self.0 {
            // SAFETY: the call only reads the modes.
            unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSANOW, modes) };
        }
    }
}

#[cfg(unix)]
fn modes() -> Option<libc::termios> {
    let mut modes = std::mem::MaybeUninit::uninit();
    // SAFETY: the modes are read only once they have been filled in.
    unsafe { (libc::tcgetattr(libc::STDIN_FILENO, modes.as_mut_ptr()) == 0).then(|| modes.assume_init()) }
}

/// OSC 52, which also works over SSH. Whether the terminal obeys cannot be known.
pub fn copy(text: &str) -> io::Result<()> {
    write(&format!("\x1b]52;c;{}\x07", base64::Engine::encode(&base64::prelude::BASE64_STANDARD, text)))
}

pub fn write(text: &str) -> io::Result<()> {
    stdio::write(text.as_bytes())
}

/// Our being continued after a stop.
pub struct Continuations(#[cfg(unix)] tokio::signal::unix::Signal);

impl Continuations {
    pub fn listen() -> io::Result<Self> {
        Ok(Self(
            #[cfg(unix)]
            signal(SignalKind::from_raw(libc::SIGCONT))?,
        ))
    }

    /// If the stop was not our own, a shell may have reset the terminal meanwhile. The next frame then takes it anew.
    #[cfg(unix)]
    pub async fn next(&mut self) {
        self.0.recv().await;
        if modes().is_some_and(|modes| modes.c_lflag & libc::ICANON != 0) {
            release();
        }
    }

    #[cfg(windows)]
    pub async fn next(&mut self) {
        std::future::pending().await
    }
}

/// Returns once the terminal has gone. SIGHUP may never reach us, and not every system tells the reader of keys.
pub async fn hang_up() {
    #[cfg(unix)]
    // SAFETY: nothing closes or replaces our standard input.
    if let Ok(input) = unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) } {
        while let Ok(mut wake) = input.readable().await {
            if wake.ready().is_read_closed() {
                return;
            }
            wake.clear_ready();
        }
    }
    std::future::pending().await
}

/// The signals that ask the program to end.
#[cfg(unix)]
pub struct Signals(Vec<tokio::signal::unix::Signal>);

#[cfg(unix)]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        let mut signals = Self::listen_beside_child()?;
        signals.0.push(signal(SignalKind::interrupt())?);
        Ok(signals)
    }

    /// While a child has the terminal, Ctrl+C is meant for the child.
    pub fn listen_beside_child() -> io::Result<Self> {
        [SignalKind::terminate(), SignalKind::hangup()].into_iter().map(signal).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) {
        use std::task::Poll;
        std::future::poll_fn(|context| {
            let arrived = self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
            if arrived { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

#[cfg(windows)]
pub struct Signals(CtrlClose, CtrlBreak, Option<CtrlC>);

#[cfg(windows)]
impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self(ctrl_close()?, ctrl_break()?, Some(ctrl_c()?)))
    }

    pub fn listen_beside_child() -> io::Result<Self> {
        Ok(Self(ctrl_close()?, ctrl_break()?, None))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
            Some(()) = async { self.2.as_mut()?.recv().await } => {}
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    #[test]
    fn only_xterm_and_tmux_are_asked_to_modify_other_keys() {
        for (term, is_in_tmux, is_asked) in [
            ("xterm-256color", false, true),
            ("tmux-256color", false, true),
            ("screen", true, true),
            ("screen", false, false),
            ("xterm-kitty", false, false),
            ("linux", false, false),
        ] {
            assert_eq!(may_modify_other_keys(term, is_in_tmux), is_asked, "{term}");
        }
    }

    /// Runs itself again inside a pseudo-terminal, and panics there.
    #[test]
    fn a_panic_is_reported_on_a_restored_terminal() {
        if std::env::var_os("OMP_TEST_PANIC").is_some() {
            // With no destructor to run, the hook alone must do the work.
            std::mem::forget(Terminal::open().unwrap());
            panic!("first\nsecond");
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_is_reported_on_a_restored_terminal", "--nocapture"]);
        command.env_clear();
        command.env("OMP_TEST_PANIC", "1");
        let mut child = pair.slave.spawn_command(command).unwrap();
        drop(pair.slave);
        let mut output = String::new();
        pair.master.try_clone_reader().unwrap().read_to_string(&mut output).unwrap();
        assert!(!child.wait().unwrap().success());
        // Only a terminal that has left raw mode adds the carriage return.
        assert!(output.split_once(LEAVE).is_some_and(|(_, after)| after.contains("first\r\nsecond")), "{output:?}");
    }
}
