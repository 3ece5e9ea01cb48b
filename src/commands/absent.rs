//! Slash commands of Oh My Pi that omp lacks, and that of a built-in plugin which is not running.

use anyhow::{Result, bail};

const WITH_STAND_IN: &[(&[&str], &str)] = &[
    (&["add-dir", "dirs", "remove-dir"], "--add-dir"),
    (&["delete"], "/resume, which can delete"),
    (&["dump", "share", "trace"], "/export"),
    (&["git"], "/diff"),
    (&["green", "guided-goal", "loop"], "/goal"),
    (&["hub"], "/agents"),
    (&["plan-review"], "/plan review"),
    (&["providers", "setup"], "/login"),
    (&["q"], "/exit"),
    (&["queue"], "Ctrl+Q"),
    (&["rewind"], "/branch"),
    (&["stats"], "/usage"),
    (&["status"], "/extensions"),
    (&["switch"], "/model"),
];
const WITHOUT: &str = "advisor autoresearch browser changelog cleanse collab debug extended-context fast force \
    fresh join leave live move omfg open pause pin prewalk restart security skillful ssh tan vibe";

/// Fails if `name` is one of them.
pub fn check(name: &str) -> Result<()> {
    let word = name.split(':').next().unwrap_or(name).to_lowercase();
    if let Some((_, stand_in)) = WITH_STAND_IN.iter().find(|(names, _)| names.contains(&&*word)) {
        bail!("There is no command /{name} here, as there is in Oh My Pi. Use {stand_in}.");
    }
    if word == "pom" {
        bail!(
            "POM, the studio for long-form writing, is not running. `omp plugin install omp:pom` installs it, with no \
             network; it needs bun. If it is installed, try `omp plugin enable pom` and `omp plugin doctor`."
        );
    }
    if WITHOUT.split(' ').any(|absent| absent == word) {
        bail!("There is no command /{name} here, as there is in Oh My Pi. /help lists those that there are.");
    }
    Ok(())
}
