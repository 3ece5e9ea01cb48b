//! Project knowledge, judged by the request that the model receives.

mod commands;
mod context_files;
mod inspector;
mod kinds;
mod programs;
mod skills;
mod trust;

use std::path::Path;

use serde_json::json;

use crate::support::home::{Home, Run};
use crate::support::server::{Reply, Request, Server};
use crate::support::system::{make_executable, symlink};

struct Project {
    home: Home,
    server: Server,
}

impl Project {
    /// Paths are taken from the repository, or from the home folder after `~/`. The prompt `read a b` reads those.
    fn with(files: &[(&str, &str)]) -> Self {
        let server = Server::new(|request| {
            let last = request.body["messages"].as_array().unwrap().last().unwrap();
            match last["content"]
                .as_str()
                .filter(|_| last["role"] == "user")
                .and_then(|text| text.strip_prefix("read "))
            {
                Some(paths) => {
                    paths.split(' ').fold(Reply::empty(), |reply, path| reply.and_call("read", json!({"path": path})))
                }
                None => Reply::text("Done."),
            }
        });
        let project = Self { home: Home::new(), server };
        project.server.install(&project.home);
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    fn path(&self, path: &str) -> std::path::PathBuf {
        path.strip_prefix("~/").map_or_else(|| self.home.project.join(path), |rest| self.home.root.join(rest))
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.home.write(self.path(path), content);
    }

    fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        symlink(target, self.path(path));
    }

    fn ask(&self, args: &[&str]) -> (Request, Run) {
        let run = self.home.run(&[&["-p"], args].concat()).succeeds();
        (self.server.requests().pop().unwrap(), run)
    }

    /// The markers, words such as `M_ROOT`, in the system prompt, in order.
    fn told(&self, flags: &[&str]) -> String {
        markers(&self.ask(&[flags, &["hi"]].concat()).0.system())
    }

    fn warnings(&self) -> String {
        self.ask(&["hi"]).1.stderr
    }
}

fn markers(text: &str) -> String {
    let marker = regex::Regex::new(r"\bM_(\w+)").unwrap();
    marker.captures_iter(text).map(|found| found[1].to_owned()).collect::<Vec<_>>().join(" ")
}
