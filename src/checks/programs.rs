//! The programs that test, build or run code, and the arguments with which they do neither.

use std::path::{Path, PathBuf};

use super::is_among;
use super::reach::{Entry, is_module_of_project};
use super::source::Language::{self, C, DotNet, Go, JavaScript, Jvm, Php, Python, Ruby, Rust};
use super::source::is_test_support;
use crate::conversation::checks::CheckKind::{self, Build, Lint, Program, Tests};

/// Which code a check speaks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    /// It is the project's own script or target.
    Everything,
    Language(Language),
    /// What a script or a compiler's input leads to.
    Reach(Entry),
    /// A file that is run by its path, which may be a script or the result of a build.
    Executable(PathBuf),
}

#[derive(Clone, Debug)]
pub(super) struct Recognised {
    pub kind: CheckKind,
    pub scope: Scope,
    /// The runner's name. It is empty for a script or a target, whose status may not be that of the tests.
    pub runner: String,
}

/// A program with a subcommand is two words.
const RUNNERS: &[(CheckKind, Option<Language>, &str)] = &[
    (Tests, Some(Python), "pytest,py.test,unittest,doctest,nose2,tox,nox,behave,hatch test,django-admin test"),
    (Build, Some(Python), "mypy,pyright,basedpyright,ty check,uv build,poetry build"),
    (Lint, Some(Python), "ruff check,flake8,pylint,pyflakes,py_compile,compileall"),
    (Tests, Some(Rust), "cargo test,cargo t,cargo nextest,cargo llvm-cov,cargo tarpaulin,cargo insta"),
    (Program, Some(Rust), "cargo run,cargo r,cargo bench"),
    (Build, Some(Rust), "cargo build,cargo b,cargo check,cargo c,cargo clippy"),
    (Tests, Some(Go), "go test,gotestsum,ginkgo"),
    (Program, Some(Go), "go run"),
    (Build, Some(Go), "go build,go vet,go install"),
    (Lint, Some(Go), "golangci-lint run,staticcheck"),
    (Tests, Some(JavaScript), "jest,vitest,mocha,ava,tap,jasmine,bun test,deno test,playwright test,cypress run"),
    (Tests, Some(JavaScript), "react-scripts test,ng test"),
    (Build, Some(JavaScript), "tsc,vue-tsc,webpack,esbuild,tsup,vite build,next build,ng build,bun build,deno check"),
    (Lint, Some(JavaScript), "eslint,biome check,biome lint,oxlint"),
    (Tests, Some(Ruby), "rspec,rake test,rake spec,rails test"),
    (Tests, Some(Php), "phpunit,pest"),
    (Tests, Some(DotNet), "dotnet test"),
    (Program, Some(DotNet), "dotnet run"),
    (Build, Some(DotNet), "dotnet build"),
    (Build, Some(Jvm), "javac,kotlinc"),
    (Tests, None, "ctest,bats,meson test,bazel test,mix test,swift test,zig test,dart test,flutter test,stack test"),
    (Tests, None, "cabal test,busted,prove"),
    (Build, None, "meson compile,bazel build,mix compile,swift build,zig build,stack build,cabal build"),
    (Lint, None, "shellcheck"),
];
const INTERPRETERS: &[(Option<Language>, &str)] = &[
    (Some(Python), "python pypy"),
    (Some(JavaScript), "node nodejs tsx ts-node bun deno"),
    (Some(Ruby), "ruby"),
    (Some(Php), "php"),
    (None, "ash bash dash ksh sh zsh lua perl Rscript julia elixir"),
];
const COMPILERS: &str = "cc c++ gcc g++ clang clang++ rustc";
const TASK_RUNNERS: &str = "make gmake ninja just task mvn mvnw gradle gradlew sbt";

/// With any of these, a program says something about itself or its tests, and runs none.
const ONLY_TELLS: &str = "--version --help --list -list --collect-only --co --listTests --list-tests --gtest_list_tests \
    --fixtures --markers --setup-plan --setup-only --dry-run --just-print --showConfig --show-config --init \
    --show-only --listenvs --explain --print -dumpversion";

/// One program with its arguments, where it runs.
#[derive(Clone, Copy)]
pub(super) struct Invocation<'a> {
    /// As written, with any folder.
    pub program: &'a str,
    pub arguments: &'a [&'a str],
    pub document: Option<&'a str>,
    pub folder: &'a Path,
}

impl Invocation<'_> {
    pub fn name(&self) -> &str {
        let name = self.program.rsplit('/').next().unwrap_or_default().trim_end_matches(".exe");
        // As in `python3.12` and `gcc-14`.
        let bare = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || ".-".contains(letter));
        if ["python", "pypy"].contains(&bare) || is_among(COMPILERS, bare) { bare } else { name }
    }

    fn has(&self, options: &str) -> bool {
        self.arguments.iter().any(|word| is_among(options, word.split('=').next().unwrap_or_default()))
    }

    /// The arguments that are neither an option nor the value of one in `valued`.
    pub fn operands(&self, valued: &str) -> Vec<&str> {
        let is_value = |index: usize| index > 0 && is_among(valued, self.arguments[index - 1]);
        let operands = self.arguments.iter().enumerate().filter(|(index, _)| !is_value(*index));
        operands.map(|(_, word)| *word).filter(|word| !word.starts_with(['-', '+'])).collect()
    }

    pub fn value_of(&self, options: &str) -> Option<&str> {
        self.arguments.windows(2).find(|pair| is_among(options, pair[0])).map(|pair| pair[1])
    }

    /// What is left once the first `count` arguments are gone, of which the next is the program.
    pub fn after(&self, count: usize) -> Option<Self> {
        let (program, arguments) = self.arguments.get(count..)?.split_first()?;
        Some(Self { program, arguments, ..*self })
    }

    pub fn only_tells(&self) -> bool {
        let short = match self.name() {
            "make" | "gmake" => "-n -q -t -p -v",
            "ninja" => "-n -t",
            "go" => "-n",
            "ctest" => "-N",
            "tox" | "nox" | "just" => "-l",
            "pytest" | "py.test" | "mypy" => "-V",
            "tsc" | "jest" | "vitest" => "-v",
            name if is_among(COMPILERS, name) => "-E -M -MM",
            _ => "-h",
        };
        let is_bare = matches!(self.arguments, ["-V" | "help" | "version"] | [.., "-h"]);
        let lists =
            matches!(self.name(), "vitest" | "cargo") && self.operands("").iter().take(2).any(|it| *it == "list");
        self.has(ONLY_TELLS) || (short != "-h" && self.has(short)) || is_bare || lists
    }

    pub fn recognise(&self) -> Option<Recognised> {
        if self.only_tells() {
            return None;
        }
        let name = self.name();
        if let Some(runner) = self.as_runner() {
            Some(runner)
        } else if let Some((language, _)) = INTERPRETERS.iter().find(|(_, names)| is_among(names, name)) {
            self.as_interpreter(*language)
        } else if is_among(COMPILERS, name) {
            self.as_compiler()
        } else if is_among(TASK_RUNNERS, name) || (name == "cmake" && self.has("--build")) {
            self.as_task_runner()
        } else if name == "coverage" && self.arguments.first() == Some(&"run") {
            Invocation { program: "python", arguments: &self.arguments[1..], ..*self }.recognise()
        } else if is_among("valgrind c8 nyc", name) {
            self.after(self.arguments.iter().position(|word| !word.starts_with('-'))?)?.recognise()
        } else {
            self.as_own_program()
        }
    }

    fn as_runner(&self) -> Option<Recognised> {
        let name = self.name();
        let operands = self.operands("-C -Z --color --config --manifest-path");
        let with_subcommand = format!("{name} {}", operands.first().unwrap_or(&""));
        let is_it = |names: &str| names.split(',').any(|known| known == name || known == with_subcommand);
        let (mut kind, language, _) = *RUNNERS.iter().find(|(_, _, names)| is_it(names))?;
        if self.has("--no-run") || (name == "go" && self.has("-c")) {
            kind = Build;
        }
        Some(Recognised { kind, scope: language.map_or(Scope::Everything, Scope::Language), runner: name.into() })
    }

    fn as_interpreter(&self, language: Option<Language>) -> Option<Recognised> {
        const VALUED: &str = "-W -X -r -o -I --require --import --loader --test-reporter --test-name-pattern --source";
        let name = self.name();
        let is_own = |(index, word): &(usize, &&str)| {
            (word.starts_with('-') && **word != "-")
                || (*index > 0 && is_among(VALUED, self.arguments[index - 1]))
                || (**word == "run" && matches!(name, "bun" | "deno"))
        };
        let count = self.arguments.iter().enumerate().take_while(is_own).count();
        let own = Invocation { arguments: &self.arguments[..count], ..*self };
        let (inline, only_syntax) = match language {
            Some(Python) => ("-c -uc -Bc", "--"),
            Some(JavaScript) => ("-e -p --eval", "-c --check"),
            Some(Php) => ("-r", "-l"),
            Some(_) => ("-e", "-c"),
            None => ("-e", "-n"),
        };
        let first = self.arguments.get(count).copied().filter(|word| *word != "-");
        let mut entry = Entry { language, folder: self.folder.into(), ..Entry::default() };
        let mut kind = Program;
        if own.has("--test") {
            return Some(Recognised { kind: Tests, scope: Scope::Language(JavaScript), runner: "node".into() });
        } else if own.has("-m -um -Bm") {
            let module = self.after(count)?;
            if module.only_tells() || module.as_runner().is_some() || module.program == "coverage" {
                return module.recognise();
            }
            kind = kind_by_name(Path::new(&module.program.replace('.', "/")));
            entry.code = format!("import {}", module.program);
        } else if own.has(inline) && !(language.is_none() && name.ends_with("sh")) {
            entry.code = first?.into();
        } else if let Some(script) = first {
            if script.ends_with("manage.py") && self.arguments.get(count + 1) == Some(&"test") {
                return Some(Recognised { kind: Tests, scope: Scope::Language(Python), runner: "unittest".into() });
            }
            kind = if own.has(only_syntax) { Lint } else { kind_by_name(Path::new(script)) };
            entry.files.push(self.folder.join(script));
        } else {
            entry.code = self.document?.into();
        }
        Some(Recognised { kind, scope: Scope::Reach(entry), runner: String::new() })
    }

    fn as_compiler(&self) -> Option<Recognised> {
        let language = if self.name() == "rustc" { Rust } else { C };
        let operands = self.operands("-o -I -L");
        let is_pattern = |word: &&str| word.contains(['*', '$']);
        let files = operands.iter().map(|word| self.folder.join(word)).filter(|path| Language::of(path).is_some());
        let entry =
            Entry { language: Some(language), folder: self.folder.into(), files: files.collect(), code: "".into() };
        let scope = match operands.iter().any(is_pattern) {
            true => Scope::Language(language),
            false if entry.files.is_empty() => return None,
            false => Scope::Reach(entry),
        };
        Some(Recognised { kind: Build, scope, runner: self.name().into() })
    }

    fn as_task_runner(&self) -> Option<Recognised> {
        const OTHER_WORK: &str = "clean distclean fmt format help docs doc deps setup uninstall tasks dependencies";
        let mut targets = self.operands("-C -f -j -l -I -p -pl --build --config --parallel");
        targets.retain(|target| !target.contains('=') && target.parse::<u32>().is_err());
        let kind = |target: &&str| {
            let is_other = target.split(['-', '_', ':']).any(|word| is_among(OTHER_WORK, word));
            (!is_other).then(|| kind_of_task(target).unwrap_or(if *target == "run" { Program } else { Build }))
        };
        let is_default = targets.is_empty() && !is_among("just task mvn mvnw gradle gradlew sbt", self.name());
        let kind = if is_default { Build } else { targets.iter().filter_map(kind).max()? };
        Some(Recognised { kind, scope: Scope::Everything, runner: String::new() })
    }

    fn as_own_program(&self) -> Option<Recognised> {
        let path = Path::new(self.program);
        let is_systems =
            ["/bin", "/sbin", "/usr/bin", "/usr/sbin"].iter().any(|it| path.parent() == Some(Path::new(it)));
        let scope = if self.program.contains('/') && !is_systems {
            Scope::Executable(self.folder.join(path))
        } else if is_module_of_project(self.name(), self.folder) {
            // The command that an installed package brings is mostly named after it.
            let code = format!("import {}", self.name().replace('-', "_"));
            Scope::Reach(Entry { language: Some(Python), folder: self.folder.into(), code, files: Vec::new() })
        } else {
            return None;
        };
        Some(Recognised { kind: kind_by_name(path), scope, runner: String::new() })
    }
}

fn kind_by_name(script: &Path) -> CheckKind {
    let stem = script.file_stem().unwrap_or_default().to_string_lossy();
    let is_shell = script.extension().is_none_or(|ending| ending == "sh");
    match kind_of_task(&stem) {
        Some(kind) if is_shell => kind,
        _ if script.file_name().is_some_and(|name| is_test_support(name.as_ref())) => Tests,
        _ if is_shell && script.components().any(|part| part.as_os_str() == ".ci") => Tests,
        _ => Program,
    }
}

/// What the name of a script or a target says that it does.
pub(super) fn kind_of_task(name: &str) -> Option<CheckKind> {
    let kind = |word: &str| match word {
        "test" | "tests" | "runtests" | "unittest" | "spec" | "e2e" | "check" | "verify" | "ci" => Some(Tests),
        "build" | "compile" | "typecheck" | "types" | "tsc" => Some(Build),
        "lint" | "format" | "fmt" | "style" => Some(Lint),
        _ => None,
    };
    // `lint:check` lints, and `build-tests` builds.
    name.to_lowercase().replace("type-check", "typecheck").split(['-', '_', ':', '.']).filter_map(kind).min()
}
