//! Programs that run another command, such as `timeout`, `xargs` and `bash -c`, and finding that command.

use super::word::Form;
use super::{Assignment, Command, Word, outputs};

const SHELLS: &[&str] = &["ash", "bash", "dash", "ksh", "sh"];
/// They make the shell run text in ways that we do not follow. The rest are words of its grammar out of their place.
const UNFOLLOWED: &[&str] = &[
    "alias", "bind", "compgen", "coproc", "enable", "fc", "hash", "parallel", "!", "{", "}", "[[", "case", "do",
    "done", "elif", "else", "esac", "fi", "for", "function", "if", "select", "then", "until", "while",
];

/// A program whose options are followed by a command.
struct Wrapper {
    /// The program, and any subcommand.
    name: &'static [&'static str],
    /// The options that take a value, and those that do not.
    valued: &'static [&'static str],
    flags: &'static [&'static str],
    /// How many words come between the options and the command.
    operands: usize,
    is_transparent: bool,
}

const fn wrapper(name: &'static [&'static str], valued: &'static [&'static str]) -> Wrapper {
    Wrapper { name, valued, flags: &[], operands: 0, is_transparent: false }
}

const fn transparent(
    name: &'static [&'static str],
    valued: &'static [&'static str],
    flags: &'static [&'static str],
) -> Wrapper {
    Wrapper { flags, is_transparent: true, ..wrapper(name, valued) }
}

const WRAPPERS: &[Wrapper] = &[
    transparent(&["builtin"], &[], &[]),
    transparent(&["command"], &[], &["-p"]),
    transparent(&["env"], &["-u", "--unset"], &["-", "-i", "-0", "--ignore-environment"]),
    transparent(&["exec"], &[], &["-c"]),
    transparent(&["nice"], &["-n", "--adjustment"], &[]),
    transparent(&["nohup"], &[], &[]),
    transparent(&["stdbuf"], &["-i", "-o", "-e", "--input", "--output", "--error"], &[]),
    transparent(&["time"], &["-f", "--format"], &["-p", "-v"]),
    Wrapper {
        operands: 1,
        ..transparent(
            &["timeout"],
            &["-k", "-s", "--kill-after", "--signal"],
            &["-v", "--foreground", "--preserve-status"],
        )
    },
    transparent(
        &["xargs"],
        &["-d", "-E", "-I", "-L", "-n", "-P", "-s", "--delimiter", "--max-args", "--max-procs"],
        &["-0", "-r", "-t", "-x", "--no-run-if-empty", "--null"],
    ),
    wrapper(&["bundle", "exec"], &[]),
    wrapper(&["bunx"], &["-p"]),
    wrapper(&["busybox"], &[]),
    wrapper(&["caffeinate"], &["-t", "-w"]),
    wrapper(&["doas"], &["-u", "-C"]),
    wrapper(&["ionice"], &["-c", "-n", "--class", "--classdata"]),
    wrapper(&["npx"], &["-p", "--package"]),
    wrapper(&["pipenv", "run"], &[]),
    wrapper(&["pnpm", "exec"], &[]),
    wrapper(&["poetry", "run"], &[]),
    wrapper(&["setsid"], &[]),
    wrapper(&["strace"], &["-e", "-o", "-p", "-s"]),
    wrapper(&["sudo"], &["-C", "-D", "-g", "-h", "-p", "-R", "-T", "-u", "-U", "--chdir", "--group", "--user"]),
    wrapper(&["unbuffer"], &[]),
    wrapper(&["uv", "run"], &["-p", "--directory", "--extra", "--group", "--project", "--python", "--with"]),
    wrapper(&["uvx"], &["-p", "--from", "--python", "--with"]),
    wrapper(&["watch"], &["-n", "--interval"]),
    wrapper(&["xvfb-run"], &["-e", "-f", "-n", "-s"]),
    Wrapper { operands: 1, ..wrapper(&["chrt"], &[]) },
    Wrapper { operands: 1, ..wrapper(&["direnv", "exec"], &[]) },
    Wrapper { operands: 1, ..wrapper(&["flock"], &["-E", "-w", "--timeout"]) },
    Wrapper { operands: 1, ..wrapper(&["taskset"], &[]) },
];

/// What a command runs in its turn.
#[derive(Default)]
pub struct Wrapped {
    pub commands: Vec<Command>,
    /// Text that a shell is given to run.
    pub script: Option<Word>,
    /// Whether it runs what comes on its input.
    pub runs_input: bool,
    pub is_transparent: bool,
    /// Whether it may run something else than that.
    pub is_doubtful: bool,
}

/// `input` is the guess for what the command is piped.
pub fn unwrap(command: &Command, input: Option<Vec<String>>) -> Wrapped {
    let arguments = command.arguments();
    let after = |option: &str| arguments.iter().skip_while(|word| word.text != option).nth(1).cloned();
    let Some(program) = command.program() else {
        return Wrapped { is_doubtful: !command.words.is_empty(), ..Wrapped::default() };
    };
    let mut wrapped = match program {
        _ if UNFOLLOWED.contains(&program) => {
            Wrapped { commands: inner(command, arguments), is_doubtful: true, ..Wrapped::default() }
        }
        // With its own options, zsh runs things from text that is harmless to bash.
        "zsh" => {
            let wrapped = shell(command);
            Wrapped { is_doubtful: wrapped.is_doubtful || wrapped.script.is_some() || wrapped.runs_input, ..wrapped }
        }
        _ if SHELLS.contains(&program) => shell(command),
        "source" | "." => script_file(command, arguments),
        "eval" => Wrapped { script: Some(joined(arguments)), is_transparent: true, ..Wrapped::default() },
        "trap" => Wrapped { script: arguments.iter().find(|it| it.text != "--").cloned(), ..Wrapped::default() },
        "su" | "runuser" | "script" | "flock" if after("-c").is_some() => {
            Wrapped { script: after("-c"), ..Wrapped::default() }
        }
        "mapfile" | "readarray" => Wrapped { script: after("-C"), ..Wrapped::default() },
        "command" if arguments.first().is_some_and(|option| ["-v", "-V"].contains(&&*option.text)) => {
            Wrapped { is_transparent: true, ..Wrapped::default() }
        }
        "find" => find(command),
        _ => by_table(command, program, input).unwrap_or_default(),
    };
    // `./env` is whatever the project has put there.
    wrapped.is_transparent &= command.is_system_program();
    wrapped
}

fn inner(outer: &Command, words: &[Word]) -> Vec<Command> {
    let is_assignment = |word: &&Word| word.start().contains('=') && word.form != Form::Loose;
    let assignment = |word: &Word| Assignment {
        name: word.text.split('=').next().unwrap_or_default().into(),
        written: word.written.clone(),
    };
    let assignments: Vec<_> = words.iter().take_while(is_assignment).map(assignment).collect();
    let words = words[assignments.len()..].to_vec();
    let command = Command { assignments, words, folders: outer.folders.clone(), ..Command::default() };
    Vec::from_iter((!command.words.is_empty()).then_some(command))
}

fn joined(words: &[Word]) -> Word {
    let text = words.iter().map(|word| &*word.text).collect::<Vec<_>>().join(" ");
    let is_certain = words.iter().all(|word| word.literal().is_some());
    if is_certain { Word::plain(&text) } else { Word::unknown(&text, Form::Loose, None) }
}

fn shell(outer: &Command) -> Wrapped {
    let mut rest = outer.arguments().iter();
    let mut letters = String::new();
    let mut is_transparent = true;
    let operand = loop {
        let Some(word) = rest.next() else { break None };
        if word.text.starts_with("--") {
            is_transparent = false;
            if ["--version", "--help"].contains(&&*word.text) {
                return Wrapped::default();
            }
            if ["--rcfile", "--init-file"].contains(&&*word.text) {
                rest.next();
            }
        } else if word.text.starts_with(['-', '+']) && word.literal().is_some() {
            letters.push_str(&word.text[1..]);
            if word.text.contains(['o', 'O']) {
                is_transparent &= rest.next().is_some_and(|option| option.text == "pipefail");
            }
        } else {
            break Some(word);
        }
    };
    is_transparent &= letters.chars().all(|letter| "celoux".contains(letter));
    if letters.contains('c') {
        return Wrapped { script: operand.cloned(), is_transparent, ..Wrapped::default() };
    }
    match operand {
        Some(file) if !letters.contains('s') => {
            script_file(outer, &[std::slice::from_ref(file), rest.as_slice()].concat())
        }
        _ => Wrapped { runs_input: true, ..Wrapped::default() },
    }
}

/// `sh deploy.sh` is as good as `./deploy.sh`.
fn script_file(outer: &Command, words: &[Word]) -> Wrapped {
    let is_stream = |file: &Word| file.text.starts_with("<(") || file.text.starts_with("/dev/");
    Wrapped { commands: inner(outer, words), is_doubtful: words.first().is_some_and(is_stream), ..Wrapped::default() }
}

fn find(command: &Command) -> Wrapped {
    let found = outputs::found_by(command.arguments());
    let mut wrapped = Wrapped::default();
    let mut rest = command.arguments().iter();
    while rest.any(|word| ["-exec", "-execdir", "-ok", "-okdir"].contains(&&*word.text)) {
        let mut words: Vec<Word> = Vec::new();
        for word in rest.by_ref() {
            if word.text == ";" || (word.text == "+" && words.last().is_some_and(|last| last.text == "{}")) {
                break;
            }
            words.push(filled_in(word, "{}", &found));
        }
        wrapped.commands.extend(inner(command, &words));
    }
    wrapped
}

/// The word once `mark` has been replaced by one of `values`.
fn filled_in(word: &Word, mark: &str, values: &Option<Vec<String>>) -> Word {
    if !word.text.contains(mark) {
        return word.clone();
    }
    let templates = word.guesses().and_then(|guesses| guesses.first());
    let fill =
        |(template, values): (&String, &Vec<String>)| values.iter().map(|it| template.replace(mark, it)).collect();
    Word::unknown(&word.text, word.form.max(Form::Quoted), templates.zip(values.as_ref()).map(fill))
}

fn by_table(command: &Command, program: &str, input: Option<Vec<String>>) -> Option<Wrapped> {
    let is_it = |wrapper: &&Wrapper| {
        let subcommand = command.arguments().first().map(|word| &*word.text);
        wrapper.name[0] == program && wrapper.name.get(1).is_none_or(|name| subcommand == Some(name))
    };
    let wrapper = WRAPPERS.iter().find(is_it)?;
    let words = &command.words[wrapper.name.len()..];
    let options = Options::read(wrapper, words);
    let (own, mut words) = {
        let (own, rest) = words.split_at((options.length + wrapper.operands).min(words.len()));
        (own, rest.to_vec())
    };
    if program == "xargs" && !words.is_empty() {
        match options.value_of("-I") {
            Some(mark) => words = words.iter().map(|word| filled_in(word, mark, &input)).collect(),
            None => words.push(Word::unknown("…", Form::Loose, input)),
        }
    }
    // An option that we do not know may take a value, which would then pass for the program.
    let is_doubtful = (options.has_unknown && wrapper.is_transparent) || own.iter().any(|it| it.form == Form::Loose);
    Some(Wrapped {
        script: (program == "watch").then(|| joined(&words)),
        commands: inner(command, &words),
        is_transparent: wrapper.is_transparent && !is_doubtful,
        is_doubtful,
        ..Wrapped::default()
    })
}

/// A wrapper's own options.
#[derive(Default)]
struct Options {
    /// In words.
    length: usize,
    values: Vec<(String, String)>,
    has_unknown: bool,
}

impl Options {
    fn read(wrapper: &Wrapper, words: &[Word]) -> Self {
        let mut options = Self::default();
        while let Some(word) = words.get(options.length).filter(|word| word.text.starts_with('-')) {
            options.length += 1;
            if word.text == "--" {
                break;
            }
            if let Some((name, attached)) = options.valued_in(wrapper, &word.text) {
                let next = words.get(options.length).map_or("", |word| &word.text);
                options.length += usize::from(attached.is_none());
                options.values.push((name, attached.unwrap_or(next).into()));
            }
        }
        options
    }

    /// The option in this word that takes a value, and that value if the word holds it too.
    fn valued_in<'a>(&mut self, wrapper: &Wrapper, word: &'a str) -> Option<(String, Option<&'a str>)> {
        if word.starts_with("--") || word == "-" {
            let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            let is_valued = wrapper.valued.contains(&name);
            self.has_unknown |= !is_valued && !wrapper.flags.contains(&name);
            return is_valued.then(|| (name.into(), value));
        }
        for (at, letter) in word.char_indices().skip(1) {
            let name = format!("-{letter}");
            if wrapper.valued.contains(&&*name) {
                return Some((name, Some(&word[at + 1..]).filter(|rest| !rest.is_empty())));
            }
            self.has_unknown |= !wrapper.flags.contains(&&*name) && !letter.is_ascii_digit();
        }
        None
    }

    fn value_of(&self, name: &str) -> Option<&str> {
        self.values.iter().rfind(|(own, value)| own == name && !value.is_empty()).map(|(_, value)| &**value)
    }
}
