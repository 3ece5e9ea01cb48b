//! A headless `omp` whose model does, step by step, what the test tells it to.

use std::process::{Child, Command};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;

use super::home::Home;
use super::server::{Reply, Request, Server};
use super::system::mentions;

pub struct Driver {
    omp: Child,
    pub last: Request,
    requests: mpsc::Receiver<Request>,
    replies: mpsc::Sender<Reply>,
    _server: Server,
}

impl Driver {
    pub fn start(home: &Home, flags: &[&str]) -> Self {
        Self::of(home, &mut home.command(&[&["-p", "go"], flags].concat()))
    }

    pub fn of(home: &Home, command: &mut Command) -> Self {
        let ((asked, requests), (replies, told)) = (mpsc::channel(), mpsc::channel());
        let server = Server::new(move |request| {
            asked.send(request.clone()).ok();
            told.recv().unwrap_or_else(|_| Reply::text("Done."))
        });
        server.install(home);
        Self { omp: command.spawn().unwrap(), last: next(&requests), requests, replies, _server: server }
    }

    pub fn pid(&self) -> u32 {
        self.omp.id()
    }

    /// Answers without waiting for what comes of it.
    pub fn begin(&self, reply: Reply) {
        self.replies.send(reply).unwrap();
    }

    /// Answers, and waits for the next request.
    #[track_caller]
    pub fn says(&mut self, reply: Reply) -> &Request {
        self.begin(reply);
        self.last = next(&self.requests);
        &self.last
    }

    /// Makes a call, whose result must hold `expected`.
    #[track_caller]
    pub fn does(&mut self, tool: &str, arguments: Value, expected: &str) -> String {
        let result = self.says(Reply::call(tool, arguments.clone())).tool_results().pop().unwrap();
        assert!(mentions(&result, expected), "{tool} {arguments} gave no {expected:?}:\n{result}");
        result
    }
}

#[track_caller]
fn next(requests: &mpsc::Receiver<Request>) -> Request {
    requests.recv_timeout(Duration::from_secs(90)).expect("omp made no request")
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.omp.kill().and_then(|()| self.omp.wait()).ok();
    }
}
