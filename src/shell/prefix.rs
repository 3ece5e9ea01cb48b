//! The start of a command that is worth allowing once and for all, such as `pytest` or `cargo test`.

use super::{Command, Word};

/// What they do depends wholly on their arguments.
const TOO_BROAD: &[&str] = &[
    ".", "awk", "chmod", "chown", "cp", "curl", "dd", "doas", "eval", "export", "find", "kill", "ln", "mv", "nc",
    "pkill", "rm", "rsync", "scp", "sed", "source", "ssh", "su", "sudo", "tee", "trap", "watch", "wget",
];
/// What they do depends on their next word.
const TAKE_A_NAME: &[&str] = &[
    "apt",
    "apt-get",
    "aws",
    "az",
    "bash",
    "brew",
    "bun",
    "bundle",
    "bunx",
    "cargo",
    "composer",
    "deno",
    "docker",
    "dotnet",
    "gcloud",
    "gh",
    "git",
    "go",
    "gradle",
    "gradlew",
    "helm",
    "just",
    "kubectl",
    "make",
    "mix",
    "mvn",
    "node",
    "npm",
    "npx",
    "perl",
    "php",
    "pip",
    "pip3",
    "pipenv",
    "pnpm",
    "podman",
    "poetry",
    "python",
    "python3",
    "rake",
    "ruby",
    "rustup",
    "sh",
    "swift",
    "systemctl",
    "terraform",
    "uv",
    "uvx",
    "yarn",
    "zsh",
];
/// After one of those, these need a further word.
const GROUPS: &[&str] = &["-m", "compose", "dlx", "exec", "issue", "pip", "pr", "repo", "run", "stash", "tool", "x"];

impl Command {
    /// The arguments from each place where the subcommand may begin, as in `kubectl -n prod delete`.
    pub fn after_leading_options(&self) -> impl Iterator<Item = &[Word]> {
        let arguments = if self.program().is_some_and(|it| TAKE_A_NAME.contains(&it)) { self.arguments() } else { &[] };
        let is_option = |index: usize| arguments[index].text.starts_with('-');
        let may_lead = move |index: usize| {
            is_option(index) || (index > 0 && is_option(index - 1) && !arguments[index - 1].text.contains('='))
        };
        (1..arguments.len()).take_while(move |start| may_lead(start - 1)).map(|start| &arguments[start..])
    }

    /// `None` if only this very command should be allowed.
    pub fn prefix(&self) -> Option<String> {
        let is_plain = |word: &&Word| word.literal().is_some() && word.written == word.text && !word.text.contains('*');
        let mut words = self.words.iter().take_while(is_plain).map(|word| &*word.text);
        let mut prefix = Vec::new();
        let mut needs_more = true;
        while needs_more {
            let word = words.next().filter(|word| *word == "-m" || !word.starts_with('-'))?;
            let name = word.rsplit('/').next().unwrap_or(word);
            let follows_program = prefix.last().is_some_and(|last| !GROUPS.contains(last));
            if !follows_program && TOO_BROAD.contains(&name) {
                return None;
            }
            let ends_here = matches!((prefix.first(), word), (Some(&"cargo"), "run"));
            let takes_a_name = TAKE_A_NAME.contains(&name) || name.starts_with("python3.");
            needs_more = if follows_program { GROUPS.contains(&word) && !ends_here } else { takes_a_name };
            prefix.push(word);
        }
        (self.writes.is_empty() && !self.sets_variables()).then(|| prefix.join(" "))
    }
}
