//! The cells of one language: starting its kernel, stopping a cell, and saying when state was lost.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::clients::kernel::{self, Kernel, Language};
use crate::config::keys::PYTHON_INTERPRETER;
use crate::conversation::image;
use crate::conversation::message::Part;
use crate::interfaces::tool::ToolContext;
use crate::tools::Workspace;
use crate::tools::shell::{Collector, UNATTENDED};

const START_LIMIT: Duration = Duration::from_secs(60);
const LOST: &str = "Its state is lost, and the next cell starts a new one.";

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Finished,
    Failed,
    TimedOut(Duration),
    Cancelled,
}

pub struct Outcome {
    pub text: String,
    pub images: Vec<Part>,
    pub ending: Ending,
}

pub struct Notebook {
    language: Language,
    workspace: Arc<Workspace>,
    idle: Option<Idle>,
}

/// A kernel between cells. What it prints is still collected, or a server that it started would stall on a full pipe.
struct Idle {
    kernel: Kernel,
    stop: oneshot::Sender<()>,
    collecting: JoinHandle<Collector>,
}

impl Idle {
    fn new(kernel: Kernel, mut collector: Collector) -> Self {
        let (stop, stopped) = oneshot::channel();
        let collecting = tokio::spawn(async move {
            let _ = collector.collect_until(stopped, None).await;
            collector
        });
        Self { kernel, stop, collecting }
    }

    async fn wake(self) -> Result<(Kernel, Collector)> {
        drop(self.stop);
        Ok((self.kernel, self.collecting.await?))
    }
}

impl Notebook {
    pub fn new(language: Language, workspace: Arc<Workspace>) -> Self {
        Self { language, workspace, idle: None }
    }

    pub fn reset(&mut self) {
        self.idle = None;
    }

    pub async fn run(&mut self, code: &str, timeout: Option<Duration>, context: &ToolContext) -> Result<Outcome> {
        let name = self.language.name();
        let mut paragraphs = Vec::new();
        let mut living = None;
        if let Some(idle) = self.idle.take() {
            let (mut kernel, mut collector) = idle.wake().await?;
            match kernel.ending().await {
                Some(ending) => paragraphs.extend([
                    collector.take(),
                    format!(
                        "The {name} kernel {ending} after the last cell. Its state is lost; this cell ran in a new one."
                    ),
                ]),
                None => living = Some((kernel, collector)),
            }
        }
        let (mut kernel, mut collector) = match living {
            Some(living) => living,
            None => match context.cancel.run_until_cancelled(self.start()).await {
                Some(started) => started?,
                None => {
                    return Ok(Outcome {
                        text: "The cell was cancelled.".into(),
                        images: Vec::new(),
                        ending: Ending::Cancelled,
                    });
                }
            },
        };

        let expiry = async {
            let Some(limit) = timeout else { return pending().await };
            tokio::time::sleep(limit).await;
            limit
        };
        let cell = async {
            let stopped = tokio::select! {
                biased;
                reply = kernel.run(code) => return match reply {
                    Ok(reply) => (if reply.ok { Ending::Finished } else { Ending::Failed }, Ok(reply)),
                    Err(error) => (Ending::Failed, Err(error)),
                },
                () = context.cancel.cancelled() => Ending::Cancelled,
                limit = expiry => Ending::TimedOut(limit),
            };
            (stopped, kernel.interrupt().await.ok_or_else(|| anyhow!("had to be ended")))
        };
        let (ending, reply) = collector.collect_until(cell, Some(context)).await;
        paragraphs.push(collector.take());

        let mut remarks = Vec::from_iter(match ending {
            Ending::TimedOut(limit) => Some(format!("The cell timed out after {} s.", limit.as_secs_f64())),
            Ending::Cancelled => Some("The cell was cancelled.".into()),
            Ending::Finished | Ending::Failed => None,
        });
        let mut images = Vec::new();
        match reply {
            Ok(reply) => {
                self.idle = Some(Idle::new(kernel, collector));
                if !remarks.is_empty() {
                    remarks.push("The kernel's state is kept.".into());
                }
                for admitted in
                    tokio::task::spawn_blocking(|| Vec::from_iter(reply.images.into_iter().map(admit))).await?
                {
                    match admitted {
                        Ok(image) => images.push(image),
                        Err(error) => remarks.push(format!("An image was left out: {error:#}.")),
                    }
                }
            }
            Err(error) => remarks.push(format!("The {name} kernel {error}. {LOST}")),
        }
        paragraphs.push(remarks.join(" "));
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        Ok(Outcome { text: paragraphs.join("\n\n"), images, ending })
    }

    async fn start(&self) -> Result<(Kernel, Collector)> {
        let language = self.language;
        let workspace = self.workspace.clone();
        let find = move || {
            let python = workspace.settings.get(PYTHON_INTERPRETER).filter(|path| !path.trim().is_empty());
            kernel::command(language, python.as_deref(), &workspace.dirs, &workspace.sandbox)
        };
        let mut command = tokio::task::spawn_blocking(find).await??;
        command.env_remove("GPG_TTY").envs(UNATTENDED.iter().copied());
        let (mut collector, output) = Collector::new("eval", &self.workspace)?;
        let starting = tokio::time::timeout(START_LIMIT, Kernel::start(language, command, output));
        let error = match collector.collect_until(starting, None).await {
            Ok(Ok(kernel)) => return Ok((kernel, collector)),
            Ok(Err(error)) => error,
            Err(_) => anyhow!("It did not answer within {} s", START_LIMIT.as_secs()),
        };
        let said = format!("The {} kernel did not start. {error:#}.\n{}", language.name(), collector.take());
        Err(anyhow!(said.trim_end().to_owned()))
    }
}

fn admit(base64: String) -> Result<Part> {
    image::admit(&BASE64_STANDARD.decode(base64)?).map(Part::Image)
}
