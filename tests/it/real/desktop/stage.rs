//! A scratch X11 desktop, and a scripted model that works in it.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::RgbImage;
use serde_json::Value;

use crate::support::driver::Driver;
use crate::support::home::{Home, Run, wait_until};

pub struct Stage {
    pub home: Home,
    pub variables: Vec<(&'static str, String)>,
    programs: Vec<Child>,
}

impl Stage {
    pub fn empty() -> Self {
        let home = Home::new();
        let variables = vec![("XDG_RUNTIME_DIR", home.root.display().to_string()), ("GTK_THEME", "Adwaita".into())];
        Self { home, variables, programs: Vec::new() }
    }

    /// 1280x800, with Openbox and a session bus that starts AT-SPI on demand.
    pub fn new() -> Self {
        let mut stage = Self::empty();
        let display = stage.first_line("exec Xvfb -displayfd 1 -screen 0 1280x800x24 -nolisten tcp -noreset");
        stage.variables.push(("DISPLAY", format!(":{display}")));
        let bus = stage.first_line("exec dbus-daemon --session --print-address --address unix:path=$HOME/bus");
        stage.variables.push(("DBUS_SESSION_BUS_ADDRESS", bus));
        stage.start("exec openbox --startup \"touch $PWD/managed\"");
        stage.written("managed", "");
        stage
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&self.home.project).stdin(Stdio::null());
        command.env_clear().envs(self.home.environment()).envs(self.variables.clone());
        command
    }

    pub fn start(&mut self, script: &str) -> &mut Child {
        let child = self.shell(script).process_group(0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        self.programs.push_mut(child)
    }

    pub fn first_line(&mut self, script: &str) -> String {
        let line = BufReader::new(self.start(script).stdout.as_mut().unwrap()).lines().next();
        line.unwrap_or_else(|| panic!("failed: {script}")).unwrap()
    }

    pub fn run(&self, script: &str) -> String {
        Run::from(self.shell(script).output().unwrap()).succeeds().stdout
    }

    /// The file's text, once it has that ending.
    #[track_caller]
    pub fn written(&self, file: &str, ending: &str) -> String {
        let read = || std::fs::read_to_string(self.home.project.join(file));
        wait_until(&format!("{file} ends in {ending:?}"), || read().is_ok_and(|text| text.ends_with(ending)));
        read().unwrap()
    }

    /// Starts omp, whose model does what the test tells it to.
    pub fn agent(&mut self, config: &str) -> Agent {
        // These tests poll with one call.
        self.home.configure(&format!("computer: {{enabled: true, {config}}}\nmodel.toolCallLoopGuard.enabled: false"));
        let mut command =
            self.home.command(&["-p", "--yolo", "--model", crate::support::server::Api::Chat.model(), "go"]);
        Agent(Driver::of(&self.home, command.envs(self.variables.clone())))
    }

    pub fn status(&self) -> String {
        let output = self.home.command(&["-p", "/computer status"]).envs(self.variables.clone()).output();
        Run::from(output.unwrap()).succeeds().stdout
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        for program in self.programs.iter_mut().rev() {
            // SAFETY: the group is led by our own child, which has not been waited for.
            unsafe { libc::killpg(program.id() as i32, libc::SIGTERM) };
            program.wait().ok();
        }
    }
}

pub struct Agent(pub Driver);

impl Agent {
    #[track_caller]
    pub fn does(&mut self, arguments: Value, expected: &str) -> String {
        self.0.does("computer", arguments, expected)
    }

    /// The latest picture that the model was sent.
    pub fn picture(&self) -> RgbImage {
        let data = self.0.last.raw.rsplit_once("data:image/png;base64,").unwrap().1.split('"').next().unwrap();
        image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap().into_rgb8()
    }
}

/// The ref in the first row of a tree that holds `text`.
#[track_caller]
pub fn ref_of(tree: &str, text: &str) -> String {
    let row = tree.lines().skip(1).find(|row| row.contains(text)).unwrap_or_else(|| panic!("no {text} in {tree}"));
    row.split_whitespace().next().unwrap().into()
}

/// The middle of all that has a colour.
#[track_caller]
pub fn middle_of(picture: &RgbImage, colour: [u8; 3]) -> (u32, u32) {
    let pixels: Vec<_> = picture.enumerate_pixels().filter(|(.., pixel)| pixel.0 == colour).collect();
    let count = u32::try_from(pixels.len()).unwrap();
    assert!(count > 20, "only {count} pixels are {colour:?}");
    (pixels.iter().map(|pixel| pixel.0).sum::<u32>() / count, pixels.iter().map(|pixel| pixel.1).sum::<u32>() / count)
}
