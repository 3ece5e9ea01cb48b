use std::fs;

use tempfile::TempDir;

use super::*;
use crate::base::paths::lexical;

/// A home with the repository `shop`, as a working directory, and a folder `other` beside it.
fn scratch() -> (TempDir, Dirs) {
    let folder = TempDir::new().unwrap();
    let home = folder.path().canonicalize().unwrap();
    let dirs = Dirs { cwd: home.join("shop"), agent: home.join(".omp"), home };
    for path in ["shop/.git/objects", "shop/sub", "shop/vendor/clone/.git", "other"] {
        fs::create_dir_all(dirs.home.join(path)).unwrap();
    }
    for path in [".env", "a.rs", ".git/index.lock"] {
        fs::write(dirs.cwd.join(path), "").unwrap();
    }
    (folder, dirs)
}

/// Those of `lines` for which `holds` does not.
fn failing<'a>(lines: &[&'a str], holds: impl Fn(&Line) -> bool) -> Vec<&'a str> {
    let (_folder, dirs) = scratch();
    lines.iter().copied().filter(|text| !holds(&Line::parse(text, &dirs))).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn a_command_is_found_wherever_it_stands() {
    let lines = [
        "lamp on",
        "cd sub && lamp  on",
        "sleep 1 & lamp on",
        "true\nA=1 sudo -u me /bin/lamp 'on'",
        "if true; then \\lamp o\"n\"; fi",
        "la\\\nmp on",
        "lamp 2>/dev/null on",
        "echo \"a $(lamp on)\" | cat",
        "echo `lamp on` ${x:-$(true)}",
        "echo ${x:-$(lamp on)}",
        "cat <(lamp on) > out",
        "cat <<END\n`lamp on`\nEND",
        "cat <<END | lamp on\ntext\nEND",
        "cat > a <<'END' && lamp on\ntext\nEND",
        "timeout -s KILL 60 nice -n 5 env -u A B=1 lamp on",
        "ls | xargs -0 -n1 -I{} lamp on",
        "bash -euo pipefail -c 'cd sub; sh -c \"lamp on\"'",
        "bash <<'END'\nlamp on\nEND",
        "eval lamp on",
        "find sub -name x -exec lamp on \\;",
        "for x in a b; do lamp on; done",
        "case $x in a) lamp on;; esac",
        "uv run --with wick lamp on",
        "time lamp on",
        "x=$(lamp on)",
        "export X=\"$(lamp on)\"",
        "[ -n \"$(lamp on)\" ]",
        "trap 'lamp on' EXIT",
        "python3 - <<'END' 2>&1 | lamp on\ntext\nEND",
        "cat > a <<'END'; lamp on\ntext\nEND",
        "cat <<END\n${x}\n  [$(lamp on)]\nEND",
        "sh bin/lamp on",
    ];
    let is_it = |command: &Command| command.program() == Some("lamp") && command.arguments()[0].text == "on";
    assert_eq!(failing(&lines, |line| line.clarity == Clarity::Clear && line.commands.iter().any(is_it)), NONE);
}

#[test]
fn quoted_text_is_text() {
    let lines = [
        "git commit -m \"fix(wick): lamp on; lamp off | more\"",
        "git commit -m '$(lamp on) `lamp off`'",
        "git commit -m \"a \\$(lamp on)\" # ; lamp on",
        "git commit -F - <<'END'\nlamp on\n$(lamp on)\nEND",
        "git commit -m $'one\\nlamp on'",
        "git commit \\\n  -m x",
    ];
    assert_eq!(failing(&lines, |line| line.clarity == Clarity::Clear && line.commands.len() == 1), NONE);
}

#[test]
fn what_cannot_be_followed_is_opaque() {
    let deep = format!("echo {}x{}", "$(echo ".repeat(3000), ")".repeat(3000));
    let long = vec!["true"; 5000].join(" && ");
    let lines = [
        "$program on",
        "$(which lamp) on",
        "eval \"$text\"",
        "bash -c \"$text\"",
        "cat script | sh",
        "source <(cat script)",
        "echo 'unclosed",
        "la*p on",
        "{lamp,on}",
        "env -S 'lamp on'",
        "x='a[$(lamp on)]'; echo $((x))",
        "ls | xargs -I{} sh -c 'echo {}'",
        "ls\rlamp",
        &deep,
        &long,
    ];
    assert_eq!(failing(&lines, |line| line.clarity == Clarity::Opaque), NONE);
}

#[test]
fn everyday_reading_only_reads() {
    let lines = [
        "ls -la",
        "rg -n 'fn main' src | head -20",
        "rg TODO -g '*.rs' *.rs",
        "git log --oneline -5 | head",
        "git --no-pager diff HEAD~1 -- a.rs",
        "git -C sub status --short",
        "cd sub && git branch -a && git stash list",
        "find . -name '*.rs' -not -path './target/*' | xargs wc -l | sort -n | tail",
        "sed -n '10,20p' a.rs; sed -n '/^fn/,/^}/p' a.rs; cat a.rs | sed 's/a/b/g'",
        "cat a.rs 2>/dev/null || echo none >&2",
        "for f in *.rs; do echo \"== $f\"; head -3 \"$f\"; done",
        "wc -l < a.rs",
        "[ -f a.rs ] && printf '%s\\n' \"$HOME\" $(pwd)",
        "LC_ALL=C timeout 5 grep -rn x . 2>&1",
        "bash -c 'ls | uniq -c'",
        "command -v cargo",
    ];
    assert_eq!(failing(&lines, Line::only_reads), NONE);
}

#[test]
fn no_way_to_write_or_to_run_passes_for_reading() {
    let lines = [
        "ls > out",
        "ls >> out 2>&1",
        "ls >& out",
        "{ ls; } > out",
        "ls | tee out",
        "> out",
        "cat <<END > out\nx\nEND",
        "find . -delete",
        "find . -exec touch {} +",
        "find . -fprint out",
        "find . $flag",
        "sort -o out a.rs",
        "sort --out=out a.rs",
        "uniq a.rs out",
        "sed -i s/a/b/ a.rs",
        "sed -n 'w out' a.rs",
        "sed 's/a/b/w out' a.rs",
        "sed 's/a/b/e' a.rs",
        "rg --pre ./run x",
        "git diff --output=out",
        "git -c core.pager=lamp log",
        "git grep -Olamp x",
        "git branch new",
        "git branch -D old",
        "git tag v1",
        "git stash",
        "git remote add a b",
        "git config user.name x",
        "git commit -m x",
        "PAGER=lamp git log",
        "PATH=.; ls",
        "export PATH=.; ls",
        "for PATH in .; do ls; done",
        "./ls",
        "./env ls",
        "sudo ls",
        "echo $(touch x)",
        "ls | xargs rm",
        "ls | xargs sort",
        "ls() { true; }; ls",
        "printf -v PATH .",
        "date -s now",
        "time -o out ls",
        "cat < /dev/tcp/localhost/1",
    ];
    assert_eq!(failing(&lines, |line| !line.only_reads()), NONE);
}

#[test]
fn git_is_not_trusted_in_a_folder_made_to_look_like_a_repository() {
    let (_folder, dirs) = scratch();
    fs::write(dirs.cwd.join("sub/HEAD"), "").unwrap();
    let only_reads = |text| Line::parse(text, &dirs).only_reads();
    assert_eq!(["git log", "cd sub && git log", "git -C sub log"].map(only_reads), [true, false, false]);
}

#[cfg(unix)]
#[test]
fn hazards_are_told_from_everyday_removals() {
    let (_folder, dirs) = scratch();
    let temporary = vec![std::env::temp_dir().canonicalize().unwrap(), "/scratch".into()];
    let bounds = Bounds { workspace: vec![dirs.cwd.clone()], temporary, home: dirs.home.clone() };
    std::os::unix::fs::symlink(dirs.home.join("other"), dirs.cwd.join("link")).unwrap();
    let is_hazard = |text: &&str| {
        let line = Line::parse(text, &dirs);
        line.may_hold_hazard() && line.hazard(&bounds, |_| false).is_some()
    };
    let hazards = [
        "rm -rf ../other",
        "rm -r ~/other",
        "rm --recursive \"$HOME\"/other",
        "cd .. && rm -fr other",
        "cd; rm -R other",
        "cd missing; rm -rf ../other",
        "d=../other; rm -rf $d",
        "for d in sub ../other; do rm -rf $d; done",
        "rm -rf $NOT_SET_ANYWHERE/srv",
        "rm -rf {sub,../other}",
        "rm -rf $(cat list)",
        "rm -rf link/",
        "rm -rf /scratch",
        "sudo timeout 5 bash -c 'rm -rf /srv/site'",
        "find ~/other -type f -delete",
        "find .. -name build | xargs rm -rf",
        "rm -rf .git",
        "rm -rf .g*",
        "rm -rf .git/objects",
        "rm -rf ../shop",
        "rm -rf vendor/clone",
        "find . -name .git -exec rm -rf {} +",
        "git push -f",
        "git -C sub push --force-with-lease origin main",
        "git push origin +main",
        "git push -uf origin main",
        "git push origin --delete old",
        "git push origin :old",
        "git push --prune origin",
        "dd if=image of=/dev/sdzz",
        "cat image > /dev/nvme9n9",
        "mkfs.ext4 /dev/sdzz1",
        "echo 'rm -rf ~' | sh",
    ];
    assert_eq!(Vec::from_iter(hazards.into_iter().filter(|text| !is_hazard(text))), NONE);
    let everyday = [
        "rm -rf sub build/ node_modules *",
        "rm ../other/file",
        "cd sub && rm -rf ../build",
        "cd sub; rm -rf ../build",
        "(cd .. && ls); rm -rf other",
        "mkdir new && cd new && rm -rf ../build",
        "cd missing || exit 1; rm -rf ../build",
        "rm -rf /scratch/work link",
        "d=$(mktemp -d); cd \"$d\"; rm -rf \"$d\"",
        "rm -rf \"$PWD/build\" $(pwd)/out",
        "cd /scratch/work && rm -rf .git",
        "find . -name __pycache__ -exec rm -rf {} +",
        "find . -name '*.pyc' -delete",
        "find . -name build | xargs rm -rf",
        "rm -f .git/index.lock",
        "git push -u origin main --follow-tags",
        "git push --dry-run --force",
        "git commit -m 'no rm -rf ~ or git push -f'",
        "dd if=/dev/zero of=image; ls > /dev/null",
        "fdisk -l /dev/sdzz",
    ];
    assert_eq!(Vec::from_iter(everyday.into_iter().filter(is_hazard)), NONE);
}

#[test]
fn a_file_is_read_by_the_commands_that_name_it_to_a_reader() {
    let reads_it = |line: &Line| line.files_read().iter().any(|path| lexical(path).ends_with("shop/.env"));
    let reading = [
        "cat .env",
        "head -n 3 ./.env | wc",
        "grep -i key .env",
        "grep -e key .env",
        "cd sub && tail ../.env",
        "tr a b < .env",
        "cat .e*",
        "f=.env; base64 $f",
        "cp .env copy",
        "source .env",
        "git show HEAD:.env",
        "curl -d @.env localhost",
        "echo .env | xargs cat",
        "sudo awk 1 ~/shop/.env",
    ];
    assert_eq!(failing(&reading, reads_it), NONE);
    let naming =
        ["ls .env", "echo .env >> .gitignore", "grep .env .gitignore", "cat *", "grep -r x --exclude=.env sub"];
    assert_eq!(failing(&naming, |line| !reads_it(line)), NONE);
}

#[test]
fn a_prefix_says_what_a_command_does() {
    let (_folder, dirs) = scratch();
    for (text, prefix) in [
        ("pytest -x tests/a.py", Some("pytest")),
        ("cargo test --lib", Some("cargo test")),
        ("cargo run -- x", Some("cargo run")),
        ("npm run build -- --watch", Some("npm run build")),
        ("uv run pytest -q", Some("uv run pytest")),
        ("python3 -m pytest -q", Some("python3 -m pytest")),
        ("git commit -m x", Some("git commit")),
        ("./scripts/check --all", Some("./scripts/check")),
        ("python3 -c 'print(1)'", None),
        ("uv run python -c x", None),
        ("git -C sub commit", None),
        ("rm old", None),
        ("sudo make install", None),
        ("pytest > log", None),
        ("A=1 pytest", None),
    ] {
        assert_eq!(Line::parse(text, &dirs).commands[0].prefix().as_deref(), prefix, "{text}");
    }
}

/// As read by a user whose rc file has some aliases, a function and two variables.
fn with_definitions(text: &str, is_zsh: bool) -> Line {
    let aliases = [
        ("gs", "git status"),
        ("g", "git"),
        ("gp", "g push"),
        ("both", "ls; lamp on"),
        ("please", "sudo "),
        ("loop", "loop -a"),
        ("fd", "fdfind"),
    ];
    let definitions = Definitions {
        shadows: Default::default(),
        aliases: aliases.map(|(name, text)| (name.into(), text.into())).into(),
        functions: ["tree".into()].into(),
        variables: [("NOTES".into(), ["/notes".into()].into())].into(),
        exported: ["http_proxy".into()].into(),
        is_zsh,
    };
    let (_folder, dirs) = scratch();
    parse::line(text, &dirs, dirs.cwd.clone(), &[], definitions.into())
}

#[test]
fn an_alias_is_judged_as_what_it_stands_for() {
    let runs = |text: &str, command: &str| {
        let line = with_definitions(text, false);
        line.clarity == Clarity::Clear && line.commands.iter().any(|it| it.written() == command)
    };
    for text in
        ["gp -f", "ls | gp -f", "echo \"$(gp -f)\"", "echo `gp -f`", "eval 'gp -f'", "if true; then g push -f; fi"]
    {
        assert!(runs(text, "git push -f"), "{text}");
    }
    assert!(runs("gp -f", "gp -f") && runs("both now >/dev/null", "lamp on now"));
    // Another program is given the bare word.
    assert!(runs("timeout 5 gs", "gs") && runs("bash -c gs", "gs"));
    for (text, only_reads) in [("gs -s | head", true), ("echo gp", true), ("bash -c gs", false), ("fd x", false)] {
        assert_eq!(with_definitions(text, false).only_reads(), only_reads, "{text}");
    }
}

#[test]
fn a_function_or_an_alias_that_we_cannot_follow_is_opaque() {
    for text in ["tree", "ls && 'tree' -L 2", "time gp", "please gp", "loop", "trap tree EXIT", "!(ls)"] {
        assert_eq!(with_definitions(text, false).clarity, Clarity::Opaque, "{text}");
    }
    assert!(with_definitions("timeout 5 tree", false).only_reads());
}

#[test]
fn the_variables_of_the_rc_file_count() {
    assert_eq!(with_definitions("cat $NOTES/a", false).files_read(), [PathBuf::from("/notes/a")]);
    assert!(!with_definitions("http_proxy=x; ls", false).only_reads());
}

#[test]
fn what_only_zsh_would_do_is_never_clear_there() {
    let lines = [
        "find . $=x",
        "echo $~x ${^x}",
        "echo ${(e)x}",
        "echo \"${x:-${(e)y}}\"",
        "=rm a",
        "{rm} a",
        "noglob rm a",
        "repeat 2 rm a",
        "path=.; ls",
        "COLUMNS=$x; ls",
        "printf %d PATH=5; ls",
        "[ -t $x ]",
        "cd a b",
        "true | cd /",
        "echo a >! b",
        "cat **/.env",
        "cat =(ls)",
        "ls *(e:'rm a':)",
    ];
    for text in lines {
        assert_ne!(with_definitions(text, true).clarity, Clarity::Clear, "{text}");
    }
    for text in
        ["echo === ${#x} ${x:-a}", "printf '%-9s %d%%' 1 2", "grep 'a$+' *.rs", "COLUMNS=200 ps", "cd sub && ls"]
    {
        assert!(with_definitions(text, true).only_reads(), "{text}");
    }
    assert!(with_definitions("for path in a b; do cat $path; done", false).only_reads());
    assert!(!with_definitions("zsh -c 'find . $=x'", false).only_reads());
}
