//! Guessing which paths a command prints, for `$(mktemp -d)` or `find … | xargs rm`.

use std::path::Path;

use super::options::operands;
use super::{Command, Word};

/// Stands for a name that is not known, in a folder that is.
const SOME_NAME: &str = "…";
/// They print some of the lines that they are given.
const FILTERS: &[&str] = &["grep", "head", "sort", "tail", "uniq"];

/// `input` is the guess for what the command is piped. `None` if there is no telling.
pub fn guess(command: &Command, input: Option<Vec<String>>) -> Option<Vec<String>> {
    let arguments = command.arguments();
    let named = || all_guesses(operands(arguments));
    match command.program()? {
        program if FILTERS.contains(&program) && input.is_some() => input,
        "echo" | "realpath" | "readlink" => named(),
        "pwd" => command.folders.iter().map(|folder| Some(folder.as_ref()?.to_string_lossy().into())).collect(),
        "mktemp" => {
            let template = named()?.pop().filter(|template| template.contains('/'));
            Some(vec![template.unwrap_or_else(|| std::env::temp_dir().join(SOME_NAME).to_string_lossy().into())])
        }
        "basename" | "date" | "seq" | "uname" | "whoami" => Some(vec![SOME_NAME.into()]),
        "find" => found_by(arguments),
        "git" if command.own_arguments().first().is_some_and(|it| it.text == "ls-files") => {
            Some(vec![SOME_NAME.into()])
        }
        "git"
            if arguments.iter().any(|it| it.text == "--show-toplevel")
                && command.own_arguments().len() == arguments.len() =>
        {
            let top =
                |folder: &Path| Some(folder.ancestors().find(|it| it.join(".git").exists())?.to_string_lossy().into());
            command.folders.iter().map(|folder| top(folder.as_ref()?)).collect()
        }
        "ls" => Some([named()?, vec![SOME_NAME.into()]].concat()),
        _ => None,
    }
}

/// What `find` with these arguments comes upon: each starting point whole, or something within it.
pub fn found_by(arguments: &[Word]) -> Option<Vec<String>> {
    const TAKE_ALL: &[&str] = &["-H", "-L", "-P", "-depth", "-maxdepth", "-mindepth", "-print", "-print0", "-type"];
    let is_action = |word: &&Word| ["-delete", "-exec", "-execdir"].contains(&&*word.text);
    let words: Vec<_> = arguments.iter().take_while(|word| !is_action(word)).collect();
    let roots = starting_points(arguments)?;
    if words.iter().all(|word| !word.text.starts_with('-') || TAKE_ALL.contains(&&*word.text)) {
        return Some(roots);
    }
    let is_excluding = words.iter().any(|word| ["!", "-not", "-prune"].contains(&&*word.text));
    let name = words.iter().skip_while(|word| word.text != "-name").nth(1).filter(|_| !is_excluding);
    let name = name.map_or(SOME_NAME, |name| &name.text);
    Some(roots.iter().map(|root| Path::new(root).join(name).to_string_lossy().into()).collect())
}

/// Where `find` with these arguments begins.
pub fn starting_points(arguments: &[Word]) -> Option<Vec<String>> {
    let starts = arguments.iter().skip_while(|word| ["-H", "-L", "-P"].contains(&&*word.text));
    let roots = all_guesses(starts.take_while(|word| !word.text.starts_with(['-', '(', '!'])))?;
    Some(if roots.is_empty() { vec![".".into()] } else { roots })
}

pub fn all_guesses<'a>(words: impl Iterator<Item = &'a Word>) -> Option<Vec<String>> {
    Some(words.map(Word::guesses).collect::<Option<Vec<_>>>()?.concat())
}
