//! A program in a pseudo-terminal, with a model of its screen and scrollback.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::home::{Home, OMP, wait_until};
use super::system::mentions;

const SIZE: PtySize = PtySize { rows: 30, cols: 100, pixel_width: 0, pixel_height: 0 };

type Spawned = (Box<dyn MasterPty + Send>, Box<dyn Child + Send + Sync>);

struct Output {
    parser: vt100::Parser,
    bytes: Vec<u8>,
}

fn side(cells: u16) -> std::num::NonZeroU16 {
    cells.try_into().unwrap()
}

/// Nothing reads what it writes.
pub fn spawn(home: &Home, program: &str, args: &[&str]) -> Spawned {
    launch(command(home, program, args))
}

fn launch(command: CommandBuilder) -> Spawned {
    let pair = native_pty_system().openpty(SIZE).unwrap();
    (pair.master, pair.slave.spawn_command(command).unwrap())
}

fn command(home: &Home, program: &str, args: &[&str]) -> CommandBuilder {
    let mut command = CommandBuilder::new(program);
    command.args(args);
    command.cwd(&home.project);
    command.env_clear();
    home.environment().into_iter().for_each(|(name, value)| command.env(name, value));
    command
}

pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Arc<Mutex<Box<dyn Write + Send>>>,
    child: Box<dyn Child + Send + Sync>,
    output: Arc<Mutex<Output>>,
}

impl Terminal {
    /// `omp` at 100x30, once it takes keys.
    pub fn open(home: &Home, args: &[&str]) -> Self {
        let terminal = Self::run(home, OMP, args);
        terminal.wait_for("❯");
        terminal
    }

    /// `omp` with more variables, each given as `NAME=value`.
    pub fn with_variables(home: &Home, variables: &[&str], args: &[&str]) -> Self {
        let mut command = command(home, OMP, args);
        for variable in variables {
            let (name, value) = variable.split_once('=').unwrap();
            command.env(name, value);
        }
        Self::of(launch(command))
    }

    pub fn run(home: &Home, program: &str, args: &[&str]) -> Self {
        Self::of(spawn(home, program, args))
    }

    fn of((master, child): Spawned) -> Self {
        let keyboard = Arc::new(Mutex::new(master.take_writer().unwrap()));
        let answers = Arc::downgrade(&keyboard);
        let output = Arc::new(Mutex::new(Output {
            parser: vt100::Parser::new(side(SIZE.rows), side(SIZE.cols), 100_000),
            bytes: Vec::new(),
        }));
        let (mut reader, sink) = (master.try_clone_reader().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(count @ 1..) = reader.read(&mut buffer) {
                let mut sink = sink.lock().unwrap();
                sink.parser.process(&buffer[..count]);
                sink.bytes.extend(&buffer[..count]);
                // A console of Windows shows nothing until it is told where the cursor is.
                if cfg!(windows)
                    && buffer[..count].windows(4).any(|bytes| bytes == b"\x1b[6n")
                    && let Some(keyboard) = answers.upgrade()
                {
                    let _ = keyboard.lock().unwrap().write_all(b"\x1b[1;1R");
                }
            }
        });
        Self { keyboard, master, child, output }
    }

    /// Sends the keys in one burst.
    pub fn press(&mut self, keys: &str) {
        self.keyboard.lock().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Types a line and its Enter in one burst, as `tmux send-keys` does, and waits for `effect`.
    #[track_caller]
    pub fn enter(&mut self, line: &str, effect: &str) {
        self.press(&format!("{line}\r"));
        self.wait_for(effect);
    }

    /// Answers a question with this key, once it takes keys.
    #[track_caller]
    pub fn choose(&mut self, key: &str) {
        self.wait_for("A number or Enter chooses");
        self.press(key);
    }

    pub fn resize(&self, rows: u16, cols: u16) {
        self.output.lock().unwrap().parser.screen_mut().set_size(side(rows), side(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn screen(&self) -> vt100::Screen {
        self.output.lock().unwrap().parser.screen().clone()
    }

    /// The scrollback and then the screen, with wrapped rows joined as a copy would join them.
    pub fn text(&self) -> String {
        let mut screen = self.screen();
        let mut text = String::new();
        screen.set_scrollback(usize::MAX);
        for offset in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(offset);
            text.extend(screen.rows(0, u16::MAX).next());
            text.push_str(if screen.row_wrapped(0) { "" } else { "\n" });
        }
        screen.set_scrollback(0);
        text + &screen.contents()
    }

    /// Everything that the program wrote, escapes included.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap().bytes).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, needle: &str) {
        let limit = Instant::now() + Duration::from_secs(60);
        while !mentions(&self.text(), needle) {
            assert!(Instant::now() < limit, "never showed {needle:?}:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Like [`Self::enter`], and also waits for the end of the run, since its last words are drawn before they are stored.
    #[track_caller]
    pub fn runs(&mut self, prompt: &str, last_words: &str) {
        self.enter(prompt, last_words);
        self.wait_until_idle();
    }

    #[track_caller]
    pub fn wait_until_idle(&self) {
        wait_until("the run ends", || {
            let screen = self.screen().contents();
            screen.contains('❯') && !screen.contains("Enter steers") && !screen.contains("interrupts")
        });
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: i32) {
        // SAFETY: the process is our own child, which has not been waited for.
        assert_eq!(unsafe { libc::kill(self.child.process_id().unwrap() as i32, signal) }, 0);
    }

    /// Waits until the terminal is as a shell expects it.
    pub fn wait_until_restored(&self) {
        wait_until("the terminal is restored", || {
            let screen = self.screen();
            !screen.bracketed_paste() && !screen.alternate_screen() && !screen.hide_cursor() && self.echoes()
        });
    }

    #[cfg(unix)]
    pub fn echoes(&self) -> bool {
        self.master.get_termios().is_some_and(|modes| modes.local_flags.bits() & libc::ECHO != 0)
    }

    #[cfg(not(unix))]
    pub fn echoes(&self) -> bool {
        true
    }

    #[track_caller]
    pub fn exits_cleanly(&mut self) {
        wait_until("the program exits", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success(), "{}", self.text());
        self.wait_until_restored();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.child.kill().ok();
            self.child.wait().ok();
        }
    }
}
