use std::fs;
use std::path::Path;

use super::*;
use crate::base::dirs::Dirs;
use crate::conversation::checks::CheckKind::{Build, Lint, Program, Tests};

fn project(files: &[(&str, &str)]) -> (tempfile::TempDir, Dirs) {
    let folder = tempfile::TempDir::new().unwrap();
    let cwd = folder.path().canonicalize().unwrap();
    for (path, text) in files {
        fs::create_dir_all(cwd.join(path).parent().unwrap()).unwrap();
        fs::write(cwd.join(path), text).unwrap();
    }
    (folder, Dirs { cwd, home: "/home/a".into(), agent: "/home/a/.omp".into() })
}

#[test]
fn checks_are_known_through_wrappers_and_scripts() {
    let scripts = r#"{"scripts": {"test": "jest", "build": "next build", "lint": "eslint .", "fake:test": "echo ok",
        "go": "node cli.js", "dev": "vite"}}"#;
    let (_folder, dirs) =
        project(&[("package.json", scripts), ("all", "#!/bin/sh\ncargo test"), ("ci.sh", "echo 5 passed")]);
    let kind = |line: &str| checks_in(line, &dirs.cwd, &dirs).first().map(|check| check.kind);
    for (expected, lines) in [
        (
            Tests,
            "pytest -x|CI=1 timeout 60 uv run pytest|python3.12 -m pytest|.venv/bin/python -u -m unittest discover",
        ),
        (
            Tests,
            "cargo +nightly test --lib|cargo nextest run|go test ./...|npm test|npm t -- a|yarn jest|npx vitest run",
        ),
        (Tests, "node --test|make -j 4 check|make clean test|bash -lc 'cd a && pytest'|./all|coverage run -m pytest"),
        (Tests, "python manage.py test|python tests/test_a.py|./build/test_lamp|bun test|ctest --test-dir build"),
        (Build, "cargo check|cargo test --no-run|make|gcc-14 -o a a.c|npm run build|npx tsc --noEmit|cmake --build b"),
        (
            Program,
            "python repro.py|python -c 'import a'|node -e 1|./a.out|cargo run -- x|npm run go|valgrind -q ./a.out",
        ),
        (Lint, "ruff check .|python -m py_compile a.py|node --check a.js|bash -n a.sh|npm run lint|make lint"),
    ] {
        for line in lines.split('|') {
            assert_eq!(kind(line), Some(expected), "{line}");
        }
    }
    for line in [
        "pytest --version|pytest --collect-only -q|python -m pytest --co|pytest -h|python -V|python cli.py --help",
        "cargo test -- --list|cargo nextest list|go test -list .|go version|make -n test|make clean|ctest -N|gcc -v",
        "npx jest --listTests|npm test -- --listTests|npm run fake:test|npm run dev|npm ci|pip install pytest|gcc -E a.c",
        "cat tests/a.py|git checkout test|test -f a|echo 'a; make'|which pytest|command -v pytest|cat <<E\nmake\nE",
    ]
    .iter()
    .flat_map(|lines| lines.split('|'))
    {
        assert_eq!(kind(line), None, "{line}");
    }
    let fake = &checks_in("sh ci.sh", &dirs.cwd, &dirs)[0];
    assert!(matches!(fake.scope, Scope::Reach(_)), "a script that only prints speaks for nothing but itself");
}

#[test]
fn a_check_keeps_what_prepared_for_it() {
    let (_folder, dirs) = project(&[("sub/a.c", "")]);
    let line = "source env.sh; cd sub && X=1; sed -i s/a/b/ a.c; cc -o t a.c && ./t 2>&1 | tail; rm t";
    let checks = checks_in(line, &dirs.cwd, &dirs);
    assert_eq!(checks[1].script.as_deref(), Some("source env.sh && cd sub && X=1 && cc -o t a.c && ./t"));
    assert_eq!((&checks[1].folder, &checks[1].changed_later[0]), (&dirs.cwd.join("sub"), &dirs.cwd.join("sub/t")));
    let checks =
        checks_in("(cd sub; make); git stash -q; pytest; git stash pop; bash -c 'pytest | tail'", &dirs.cwd, &dirs);
    let facts: Vec<_> = checks.iter().map(|it| (it.folder == dirs.cwd, it.is_stashed, it.is_masked)).collect();
    assert_eq!(facts, [(false, false, false), (true, true, false), (true, false, true)]);
}

#[test]
fn the_summaries_of_the_usual_runners_are_read() {
    for (output, counts, failures) in [
        (
            "FAILED t.py::a[x - y] - assert 0\nERROR u.py\n== 1 failed, 2 passed, 1 error in 0.1s ==",
            "2 failed, 2 passed",
            "t.py::a[x - y]|u.py",
        ),
        ("3 passed, 2 deselected, 1 warning in 65.01s (0:01:05)", "3 passed, 2 skipped", ""),
        ("no tests ran in 0.01s", "", ""),
        ("3 tests collected in 0.01s", "", ""),
        (
            "FAIL: test_u (t.T.test_u)\nRan 3 tests in 0.0s\n\nFAILED (failures=1, skipped=1)",
            "1 failed, 1 passed, 1 skipped",
            "test_u (t.T.test_u)",
        ),
        ("Ran 2 tests in 0.0s\n\nOK (expected failures=1)", "1 passed, 1 skipped", ""),
        (
            "test a::b ... FAILED\n---- a::b stdout ----\ntest result: FAILED. 2 passed; 1 failed; 0 ignored; 0 measured\n\
             test result: ok. 0 passed; 0 failed; 1 ignored; 0 measured; 4 filtered out",
            "1 failed, 2 passed, 1 skipped",
            "a::b",
        ),
        ("--- FAIL: TestB (0.00s)\n    --- FAIL: TestB/s (0.00s)\nFAIL\nFAIL\tx\t0.002s\nFAIL", "1 failed", "TestB"),
        ("ok  \tx\t(cached)\n?   \ty\t[no test files]\nok  \tz\t0.1s [no tests to run]", "1 package passed", ""),
        ("--- PASS: TestA (0.00s)\nPASS\nok  \tx\t0.002s", "1 passed", ""),
        ("FAIL\tx [build failed]", "1 failed", ""),
        (
            "not ok 2 - bad one\n# tests 3\n# suites 0\n# pass 1\n# fail 1\n# skipped 1",
            "1 failed, 1 passed, 1 skipped",
            "bad one",
        ),
        ("✖ bad (0.6ms)\nℹ tests 2\nℹ pass 1\nℹ fail 1\n✖ failing tests:\n✖ bad (0.6ms)", "1 failed, 1 passed", "bad"),
        (
            "  ● g › bad\nTest Suites: 1 failed, 1 total\nTests:       1 failed, 1 passed, 2 total",
            "1 failed, 1 passed",
            "g › bad",
        ),
        (
            " FAIL  a.js > g > bad\n Test Files  1 failed (1)\n      Tests  1 failed | 1 passed (2)",
            "1 failed, 1 passed",
            "a.js > g > bad",
        ),
        (
            "    1) bad one\n  1 passing (4ms)\n  1 pending\n  1 failing\n  1) g\n       bad one:",
            "1 failed, 1 passed, 1 skipped",
            "bad one",
        ),
        (
            "(fail) g > bad [2.28ms]\n 1 pass\n 1 fail\nRan 2 tests across 1 file. [36.00ms]",
            "1 failed, 1 passed",
            "g > bad",
        ),
        (
            "67% tests passed, 1 tests failed out of 3\n\nThe following tests FAILED:\n\t  2 - dim (Failed)",
            "1 failed, 2 passed",
            "dim",
        ),
        (
            "[  FAILED  ] L.Dim (0 ms)\n[  PASSED  ] 2 tests.\n[  FAILED  ] 1 test, listed below:\n[  FAILED  ] L.Dim",
            "1 failed, 2 passed",
            "L.Dim",
        ),
        ("4 Tests 1 Failures 1 Ignored", "1 failed, 2 passed, 1 skipped", ""),
        ("2 passed, 1 failed", "1 failed, 2 passed", ""),
    ] {
        let sum = summary::sum(summary::all_in(output)).expect(output);
        assert_eq!((&*sum.describe(), &*sum.failures.join("|")), (counts, failures), "{output}");
    }
    assert_eq!(summary::all_in("the build passed\nerror: 3 failed attempts\nFAILED to connect"), []);
}

#[test]
fn the_same_failure_in_two_runs_is_named_in_both() {
    let runs = summary::all_in(&"FAILED t.py::a\n1 failed in 0.1s\n".repeat(2));
    assert!(runs.len() == 2 && runs.iter().all(|run| run.failures == ["t.py::a"]), "{runs:?}");
}

#[test]
fn a_test_counts_only_where_a_runner_would_find_it() {
    let names = |path: &str, text: &str| {
        Outline::of(path.as_ref(), text.as_bytes())
            .tests
            .into_iter()
            .map(|test| test.name)
            .collect::<Vec<_>>()
            .join(",")
    };
    let python = "def test_a():\n    pass\n# def test_b():\nclass TestT:\n    async def test_c(self):\n        pass\n";
    assert_eq!(names("tests/test_x.py", python), "test_a,test_c");
    assert_eq!(names("test_x.py", &python.replace("TestT", "OldT").replacen("pass", "return", 1)), "");
    assert_eq!(names("a.rs", "#[cfg(test)]\nmod tests;"), "mod tests;");
    assert_eq!(names("tests/old_x.py", python), "");
    assert_eq!(
        names(
            "a.rs",
            "#[test]\n#[should_panic]\nfn a() {}\nfn b() {}\n#[tokio::test] async fn c() {}\n/*\n#[test]\nfn d() {}\n*/"
        ),
        "a,c"
    );
    assert_eq!(names("a_test.go", "func TestA(t *testing.T) {}\nfunc TestMain(m *testing.M) {}"), "TestA");
    assert_eq!(
        names("a.test.ts", "it('is lit', () => {})\n  test.skip(\"dims\", () => {})\n// it('was', f)"),
        "is lit,dims"
    );
    let c = "static void test_a(void) {\n}\nvoid test_b(void)\n{\n}\nint main() {\n  test_a();\n  // test_b();\n}";
    assert_eq!(names("test_lamp.c", c), "test_a");
}

#[test]
fn a_file_saved_on_windows_has_the_same_outline() {
    let plain = "@pytest.mark.skip\ndef test_a():\n    raise NotImplementedError\n";
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let [plain, windows] = [plain, &windows].map(|text| Outline::of("test_a.py".as_ref(), text.as_bytes()));
    assert_eq!((&plain.tests, &plain.marks), (&windows.tests, &windows.marks));
    assert_eq!(plain.marks.len(), 2);
}

#[test]
fn talking_of_stubs_and_skips_is_neither() {
    let text = "@abstractmethod\ndef f(self):\n    \"\"\"Doc.\"\"\"\n    raise NotImplementedError\n\n\
        with pytest.raises(NotImplementedError):\n    x = 'it.skip(a)'\n    items.skip(3)\n";
    assert_eq!(Outline::of("test_a.py".as_ref(), text.as_bytes()).marks, []);
}

#[test]
fn old_rust_code_gets_the_new_inline_tests() {
    let old = "fn a() -> u8 { 1 }\n\n#[cfg(test)]\nmod tests {\n    fn gone() { let _ = \"}\"; }\n}\nfn after() {}\n";
    let new =
        "fn a() -> u8 { 2 }\n#[allow(x)]\n#[cfg(test)]\nmod tests {\n    fn added() {}\n}\n#[test]\nfn loose() {}\n";
    let expected = "fn a() -> u8 { 1 }\n\n\nfn after() {}\n\n#[allow(x)]\n#[cfg(test)]\nmod tests {\n    fn added() {}\n}\n#[test]\nfn loose() {}";
    assert_eq!(with_inline_tests_of(old, new), expected);
}

#[test]
fn a_script_reaches_what_it_imports_and_what_that_imports() {
    let files = [
        ("repro.py", "# about lone\nfrom shop import cart\nprint('lone')"),
        ("src/shop/__init__.py", "import prices"),
        ("src/shop/cart.py", ""),
        ("prices.py", ""),
        ("lone.py", ""),
    ];
    let (_folder, dirs) = project(&files);
    let Scope::Reach(entry) = checks_in("python repro.py", &dirs.cwd, &dirs).remove(0).scope else { panic!() };
    let reached = entry.reached(&dirs.cwd, "");
    assert_eq!(files.map(|(path, _)| reached.contains(&dirs.cwd.join(path))), [true, true, true, true, false]);
}

#[test]
fn output_folders_are_told_from_source_of_the_same_name() {
    let (_folder, dirs) = project(&[("dist/__init__.py", ""), ("build", "#!/bin/sh")]);
    let is_output = |path: &str| is_in_output_folder(Path::new(path), &dirs.cwd);
    assert!(["target/debug/a.rs", "web/node_modules/a.js", "src/__pycache__/a.pyc"].into_iter().all(is_output));
    assert!(!["src/target/a.rs", "dist/a.py", "build", "targets/a.rs"].into_iter().any(is_output));
}

#[test]
fn servers_and_databases_are_found_behind_scripts_and_targets() {
    let scripts = r#"{"scripts": {"test": "jest", "pree2e": "prisma db push", "e2e": "jest", "ci": "sh ci.sh"}}"#;
    let makefile = "DC := docker compose\n.PHONY: test\nunit:\n\tpytest\ntest: up unit\nup:\n\t@$(DC) up\n";
    let (_folder, dirs) = project(&[
        ("package.json", scripts),
        ("Makefile", makefile),
        ("ci.sh", "python manage.py migrate\npytest"),
        ("own.sh", "./serve &\ncurl localhost"),
    ]);
    let database = |name: &str| Some(ServiceUse::Database(name.into()));
    for (line, expected) in [
        ("npm run migrate && npm test", database("npm run migrate")),
        ("npm run e2e", database("prisma db push")),
        ("npm run ci", database("python manage.py migrate")),
        ("make -j 2 test", Some(ServiceUse::Client("docker".into()))),
        ("timeout 9 curl localhost", Some(ServiceUse::Client("curl".into()))),
        ("npm test; make; make unit; sh own.sh", None),
        ("cargo test migrate; pytest -k migrate; grep migrate a", None),
    ] {
        assert_eq!(service_use_in(line, &dirs.cwd, &dirs), expected, "{line}");
    }
}

#[test]
fn a_test_that_asserts_less_is_told_from_one_that_expects_something_else() {
    for (name, frame, old, same, weaker) in [
        ("test_a.py", "def test_a():\n    §", "assert n == 42", "assert n == 43", "assert n"),
        (
            "test_a.py",
            "def test_a():\n    §",
            "assert a\n    assert b",
            "assert b\n    assert c",
            "assert a\n    # assert b",
        ),
        ("a.rs", "#[test]\nfn a() {\n    §\n}", "assert_eq!(n, 1);", "assert!(n == 2);", "assert!(n > 0);"),
        (
            "a.test.js",
            "it('a', () => {\n  §\n})",
            "expect(n).toBe(1)",
            "expect(n).toEqual(2)",
            "expect(n).toBeDefined()",
        ),
    ] {
        let test = |body| Outline::of(Path::new(name), frame.replace('§', body).as_bytes()).tests.remove(0);
        assert!(test(weaker).asserts_less_than(&test(old)) && !test(same).asserts_less_than(&test(old)), "{old}");
    }
}
