//! The user's desktop: its windows, pixels, controls and clipboard, and its pointer and keyboard.

#[cfg(target_os = "linux")]
mod atspi;
mod chord;
mod connection;
mod elements;
mod enigo;
mod geometry;
mod input;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod native;
mod platform;
mod screenshot;
#[cfg(target_os = "linux")]
mod wayland;
#[cfg(target_os = "linux")]
mod x11;

use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

pub use self::chord::Chord;
pub use self::connection::DesktopConnection;
pub use self::elements::Query;
pub use self::input::{Delivery, Gesture, Spot};
#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(not(target_os = "linux"))]
use self::native as system;
pub use self::platform::Button;
pub use self::screenshot::{Limits, Target};

/// Long enough to let go of keys and give the keyboard its layout back.
const WIND_DOWN: Duration = Duration::from_millis(500);

type Job = Box<dyn FnOnce(&mut Option<DesktopConnection>) + Send>;

/// The systems' handles belong to the thread that made them, so all work goes to one thread, started on first use.
#[derive(Default)]
pub struct Desktop(OnceLock<Worker>);

struct Worker {
    jobs: mpsc::Sender<Job>,
    /// Closes when the thread ends.
    ended: Mutex<mpsc::Receiver<()>>,
}

impl Desktop {
    pub async fn with<T: Send + 'static>(
        &self,
        cancel: &CancellationToken,
        work: impl FnOnce(&mut DesktopConnection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (answer, mut answered) = oneshot::channel();
        let token = cancel.clone();
        let job = move |kept: &mut Option<DesktopConnection>| {
            // Taken out meanwhile, so that a panic drops it and lets go of what it holds.
            let outcome = kept.take().map_or_else(DesktopConnection::open, Ok).and_then(|mut connection| {
                connection.cancel = token;
                let outcome = connection.check_cancel().and_then(|()| work(&mut connection));
                connection.finish();
                *kept = Some(connection);
                outcome
            });
            answer.send(outcome).ok();
        };
        let lost = || anyhow!("Desktop control has failed. Try again, or start a new session.");
        self.0.get_or_init(Worker::start).jobs.send(Box::new(job)).map_err(|_| lost())?;
        let outcome = match cancel.run_until_cancelled(&mut answered).await {
            Some(outcome) => outcome,
            None => tokio::time::timeout(WIND_DOWN, answered).await.ok().context(connection::INTERRUPTED)?,
        };
        outcome.map_err(|_| lost())?
    }
}

impl Worker {
    fn start() -> Self {
        #[cfg(target_os = "macos")]
        native::load_layout();
        let (jobs, queue) = mpsc::channel::<Job>();
        let (alive, ended) = mpsc::channel();
        std::thread::spawn(move || {
            let _alive = alive;
            // Its own, so that it can still tidy up while the session's thread waits for it.
            let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
            let _context = runtime.enter();
            let mut connection = None;
            for job in queue {
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job(&mut connection))).ok();
            }
            std::io::Result::Ok(())
        });
        Self { jobs, ended: ended.into() }
    }
}

impl Drop for Desktop {
    /// On X11, what we copied is lost unless it is handed to the clipboard manager before we exit.
    fn drop(&mut self) {
        if let Some(Worker { jobs, ended }) = self.0.take() {
            drop(jobs);
            ended.into_inner().recv_timeout(WIND_DOWN).ok();
        }
    }
}

/// What a screenshot of the whole desktop takes, from the pixels to the PNG. Returns its size in bytes.
pub fn bench_screenshots() -> Result<impl FnMut() -> Result<usize>> {
    let mut connection = DesktopConnection::open()?;
    let limits = Limits { width: u32::MAX, height: u32::MAX, display: None };
    Ok(move || Ok(connection.screenshot(&Target::default(), None, &limits)?.png.len()))
}
