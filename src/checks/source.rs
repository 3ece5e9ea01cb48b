//! What a file is to a project, going by its name.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{is_among, regex};

/// A family of files that the same tools check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    DotNet,
    Go,
    JavaScript,
    Jvm,
    Php,
    Python,
    Ruby,
    Rust,
}

const ENDINGS: &[(Language, &str)] = &[
    (Language::C, "c cc cpp cu cxx h hh hpp hxx"),
    (Language::DotNet, "cs fs"),
    (Language::Go, "go"),
    (Language::JavaScript, "astro cjs cts js jsx mjs mts svelte ts tsx vue"),
    (Language::Jvm, "java kt scala"),
    (Language::Php, "php"),
    (Language::Python, "py pyi pyx"),
    (Language::Ruby, "rb"),
    (Language::Rust, "rs"),
];
const OTHER_SOURCE: &str =
    "asm bash bats clj dart elm erl ex exs hs jl lua m ml mm nim pl pm proto ps1 r s sh sol swift tf zig zsh";
const MARKUP: &str = "css erb hbs htm html j2 jinja less sass scss sql";
const MANIFEST_ENDINGS: &str = "bazel bzl cmake csproj gradle kts mk sln";
const MANIFESTS: &str = "build cargo.toml cmakelists.txt composer.json configure dockerfile gemfile gnumakefile go.mod \
    jest.config.json justfile makefile meson.build package.json pom.xml pyproject.toml pytest.ini rakefile \
    requirements.txt setup.cfg tox.ini tsconfig.json";

/// Only tools write in these.
const CACHES: &str = ".cache .git .gradle .hypothesis .mypy_cache .next .nox .nyc_output .pytest_cache .ruff_cache .tox \
    .turbo .venv CMakeFiles __pycache__ htmlcov node_modules site-packages";
/// A build usually writes in these, though a project may keep its source in a folder of such a name.
const OUTPUTS: &str = "_build build coverage dist out target venv";
const BUILT_ENDINGS: &str = "a class d dll dylib exe gcda gcno o obj pyc rlib so tsbuildinfo";

fn ending_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        let ending = ending_of(path);
        ENDINGS.iter().find(|(_, endings)| is_among(endings, &ending)).map(|(language, _)| *language)
    }

    /// Whether its programs are files that a build makes.
    pub fn is_compiled(self) -> bool {
        matches!(self, Self::C | Self::Go | Self::Rust)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Source,
    /// Pages, styles and queries, which programs write as often as people do.
    Markup,
    /// It says how the code is built or tested.
    Manifest,
    /// Prose, data, settings, logs and pictures.
    Other,
}

impl Role {
    /// `is_script` tells whether the file begins with `#!`.
    pub fn of(path: &Path, is_script: bool) -> Self {
        let ending = ending_of(path);
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if is_among(MANIFESTS, &name) || is_among(MANIFEST_ENDINGS, &ending) {
            Self::Manifest
        } else if Language::of(path).is_some() || is_among(OTHER_SOURCE, &ending) || (is_script && ending.is_empty()) {
            Self::Source
        } else if is_among(MARKUP, &ending) {
            Self::Markup
        } else {
            Self::Other
        }
    }
}

/// Whether a path within the workspace is a folder of tools' output, or lies in one. This looks at the disk.
pub fn is_in_output_folder(inside: &Path, root: &Path) -> bool {
    let mut folder = root.to_owned();
    let mut is_in_source = false;
    for name in inside.iter().map(|name| name.to_string_lossy()) {
        folder.push(&*name);
        let is_code = || is_in_source || folder.is_file() || folder.join("__init__.py").exists();
        if is_cache(&folder) || (is_among(OUTPUTS, &name) && !is_code()) {
            return true;
        }
        is_in_source |= matches!(&*name, "src" | "lib" | "internal" | "pkg" | "cmd");
    }
    false
}

/// Whether a folder has a name that only tools give, such as `node_modules`.
pub fn is_cache(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    is_among(CACHES, &name) || name.ends_with(".egg-info")
}

/// Whether a folder is one that a package manager or a build makes again, of the kinds that are known by more than a
/// common name. This looks at the disk.
pub fn is_made_by_tools(folder: &Path) -> bool {
    const NAMES: &str = ".angular .dart_tool .nuxt .parcel-cache .pnpm-store .stack-work .svelte-kit .terraform .zig-cache \
        DerivedData bower_components dist-newstyle elm-stuff zig-cache";
    const SIGNS_WITHIN: [&str; 5] =
        ["CACHEDIR.TAG", "CMakeCache.txt", "conda-meta", "project.assets.json", "pyvenv.cfg"];
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let manifests: &[&str] = match &*name {
        ".build" => &["Package.swift"],
        "Pods" => &["Podfile"],
        "deps" => &["mix.exs"],
        "vendor" => &["Gemfile", "composer.json", "go.mod"],
        _ => &[],
    };
    is_among(NAMES, &name)
        || manifests.iter().any(|manifest| folder.with_file_name(manifest).exists())
        || SIGNS_WITHIN.iter().any(|sign| folder.join(sign).exists())
}

/// Whether it holds settings that the project's code may read, as against those of an editor, a forge or an agent.
pub fn is_settings(inside: &Path) -> bool {
    const ENDINGS: &str = "cfg conf ini json properties toml xml yaml yml";
    let is_apart = |name: &std::ffi::OsStr| name.to_string_lossy().starts_with('.') || name == "docs";
    let is_lock = inside.file_stem().is_some_and(|stem| stem.to_string_lossy().ends_with("-lock"));
    is_among(ENDINGS, &ending_of(inside)) && !is_lock && !inside.iter().any(is_apart)
}

/// Whether a compiler made the file, which begins with `content`.
pub fn is_built(path: &Path, content: &[u8]) -> bool {
    const STARTS: [&[u8]; 4] = [b"\x7fELF", b"!<arch>", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
    is_among(BUILT_ENDINGS, &ending_of(path)) || STARTS.iter().any(|start| content.starts_with(start))
}

/// Whether it is a test, or something that only tests use. `inside` is its path within the workspace.
pub fn is_test_support(inside: &Path) -> bool {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) (^|[/\\]) (tests?|specs?|__tests__|__mocks__|__snapshots__|testdata|fixtures|e2e) [/\\]
            | (^|[/\\]) (conftest\.py | tests?([_.-][^/\\]*)? | [^/\\]*([_.-](tests?|specs?)|[a-z]Tests?)\.\w+) $",
        )
    });
    TEST.is_match(&inside.to_string_lossy())
}

/// Whether the usual runner of its language would look for tests in a file of this name.
pub(super) fn may_hold_tests(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    match Language::of(path) {
        Some(Language::Python) => stem.starts_with("test") || stem.ends_with("_test") || stem.ends_with("_tests"),
        Some(Language::Go) => stem.ends_with("_test") && !stem.starts_with(['_', '.']),
        Some(Language::Rust | Language::Jvm | Language::DotNet) => true,
        Some(_) => is_test_support(path),
        None => false,
    }
}
