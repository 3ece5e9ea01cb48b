//! `edit` with the patches of `apply_patch`, and with lists of replacements.

use super::*;
use crate::base::fuzz;
use crate::tools::files::editing::apply_patch;
use crate::tools::files::text::diff;

const TWINS: &str =
    "class A:\n    def run(self):\n        return 1\n\nclass B:\n    def run(self):\n        return 1\n";

fn enveloped(sections: &str) -> String {
    format!("*** Begin Patch\n{sections}\n*** End Patch\n  \n")
}

fn update(project: &Project, hunks: &str) -> Result<String, String> {
    project.patch(&enveloped(&format!("*** Update File: a.py\n{hunks}")))
}

#[test]
fn the_example_in_the_description_is_a_working_patch() {
    let project = Project::with("src/app.py", "def area(r):\n    check(r)\n    return 3 * r * r\n");
    project.put("old.py", "x\n");
    project.read("old.py").unwrap();
    project.patch(apply_patch::FORMAT.description.split("```").nth(1).unwrap()).unwrap();
    assert_eq!(project.text("src/main.py"), "def area(r):\n    check(r)\n    return PI * r * r\n");
    assert_eq!(project.text("notes.txt"), "first line\n");
    assert!(!project.path("src/app.py").exists() && !project.path("old.py").exists());
}

#[test]
fn a_hunk_lands_where_its_lines_say() {
    let second = TWINS.strip_suffix("1\n").unwrap().to_owned() + "2\n";
    let change = "-        return 1\n+        return 2";
    for (hunks, expected) in [
        (format!("@@ class B:\n{change}"), second.clone()),
        (format!("@@ class B\n@@     def run(self):\n{change}"), second.clone()),
        (format!("@@ class B:\n class B:\n     def run(self):\n{change}"), second.clone()),
        (format!("@@\n{change}\n*** End of File"), second.clone()),
        (format!("@@ -7,1 +7,1 @@ class B:\n{change}"), second.clone()),
        (format!("@@ -3,1 +3,1 @@ class B:\n{change}"), second.clone()),
        (format!("--- a/a.py\n+++ b/a.py\n@@ class B: @@\n{change}"), second.clone()),
        ("@@ ... @@\n class B:\n@@\n+    x = 0".into(), TWINS.replace("B:\n", "B:\n    x = 0\n")),
        (
            "@@ class B:\n+    x = 0\n@@ def run(self):\n+        y = 0".into(),
            TWINS.replace("B:\n    def run(self):\n", "B:\n    x = 0\n    def run(self):\n        y = 0\n"),
        ),
        (format!("@@\n class B:\n@@\n{change}"), second.clone()),
        (format!("@@\n class B:  \n     def run(self):\n{change}\n "), second),
        (format!("@@\n{change}\n@@\n{change}"), TWINS.replace('1', "2")),
        (format!("{change}\n\n class B:"), TWINS.replacen('1', "2", 1)),
        ("@@\n-class B:\n+class D:\n@@\n-class A:\n+class C:".into(), TWINS.replace("A:", "C:").replace("B:", "D:")),
        ("@@\n+# end".into(), format!("{TWINS}# end\n")),
        ("@@ class B:\n+    x = 0".into(), TWINS.replace("B:\n", "B:\n    x = 0\n")),
    ] {
        let project = Project::with("a.py", TWINS);
        update(&project, &hunks).unwrap_or_else(|error| panic!("{hunks}\n{error}"));
        assert_eq!(project.text("a.py"), expected, "{hunks}");
    }
}

#[test]
fn a_hunk_stays_in_the_function_that_it_names() {
    let project =
        Project::with("a.py", "def load_all():\n    return 1\ndef load(x):\n    return 1\ndef b():\n  return 2\n");
    update(&project, "@@ def load\n-    return 1\n+    return 2").unwrap();
    update(&project, "@@ def load(x):\n-  return 2\n+    return 3").unwrap();
    assert_eq!(
        project.text("a.py"),
        "def load_all():\n    return 1\ndef load(x):\n    return 3\ndef b():\n  return 2\n"
    );
}

#[test]
fn a_patch_that_does_not_fit_changes_no_file() {
    let project = Project::with("a.py", TWINS);
    project.put("taken", "");
    for (hunks, message) in [
        ("@@\n-        return 1\n+        return 2", "fits at line 3 and at line 7"),
        ("@@\n class A:\n-    def walk(self):\n+    def go(self):", "The closest passage is:\n1:class A:"),
        ("@@ def run(self):\n-        return 1\n+        return 2", "fits at line 3 and at line 7"),
        ("@@ class C:\n-        return 1", "names `class C:` after `@@`"),
        ("@@ class B:\n-class A:", "is at line 1, above"),
        ("@@\n-class A:\n*** End of File", "is not at the end"),
        ("@@\n-class A:\n+x\n@@\n-class A:\n+y", "overlaps"),
        ("@@\nclass A:\n+x", "Line 6 of the patch, `class A:`"),
        ("*** Move to: taken", "a move never overwrites"),
        ("", "no hunk for a.py"),
    ] {
        let patch = enveloped(&format!("*** Add File: new\n+x\n*** Update File: a.py\n{hunks}"));
        refuses(project.patch(&patch), message);
        assert!(project.text("a.py") == TWINS && !project.path("new").exists(), "{hunks}");
    }
    refuses(project.patch("*** Begin Patch\n*** Add File: new\n+half"), "may have been cut");
}

#[test]
fn lines_that_a_hunk_keeps_keep_their_bytes() {
    let project = Project::with("a.py", "\u{feff}# a \u{2013} b \r\nx = 1\r\ny = 2");
    says(update(&project, "@@\n # a - b\n-x = 1\n+x = 3\n+z = 4"), "differs from line 1 on");
    assert_eq!(project.text("a.py"), "\u{feff}# a \u{2013} b \r\nx = 3\r\nz = 4\r\ny = 2");
    project.put("Makefile", "all:\n\tcc a.c\n");
    refuses(
        project.patch(&enveloped("*** Update File: Makefile\n@@\n-    cc a.c\n+    cc b.c")),
        "Make needs the tabs",
    );
}

#[test]
fn sections_for_one_file_follow_each_other() {
    let project = Project::with("a.py", "one\r\ntwo\r\n");
    project.read("a.py").unwrap();
    let sections = "*** Delete File: a.py\n*** Add File: a.py\n+uno\n+dos\n*** Update File: a.py\n-dos\n+tres\n\
                    *** Add File: b\n+b\n*** Update File: b\n*** Move to: c";
    project.patch(&enveloped(sections)).unwrap();
    assert_eq!([project.text("a.py"), project.text("c")], ["uno\r\ntres\r\n", "b\n"]);
    assert!(!project.path("b").exists());
}

#[test]
fn adding_and_deleting_destroy_nothing_unseen() {
    for section in ["*** Add File: a.py\n+mine", "*** Delete File: a.py"] {
        let project = Project::with("a.py", "old\n");
        project.read("a.py").unwrap();
        project.put("a.py", "old\nthe user's\n");
        refuses(project.patch(&enveloped(section)), "2:the user's");
        assert_eq!(project.text("a.py"), "old\nthe user's\n");
    }
}

#[test]
fn the_diff_of_two_texts_turns_one_into_the_other() {
    let mut random = fastrand::Rng::with_seed(7);
    let project = Project::new();
    for _ in 0..200 {
        let mut line = || format!("{}\n", ["", "}", " a", "b", "-c", "+d", "@@", "*** End Patch"][random.usize(..8)]);
        let old: Vec<_> = (0..30).map(|_| line()).collect();
        let mut new = old.clone();
        let inserted: Vec<_> = (0..4).map(|_| line()).collect();
        for line in inserted {
            let at = random.usize(..new.len());
            new.splice(at..new.len().min(at + random.usize(..3)), [line]);
        }
        let [old, new] = [old.concat(), new.concat()];
        project.put("a.py", &old);
        let (hunks, _) = diff::Diff::new(&old, &new).unified(usize::MAX);
        update(&project, hunks.strip_suffix('\n').unwrap()).unwrap_or_else(|error| panic!("{old}\n{hunks}\n{error}"));
        assert_eq!(project.text("a.py"), new, "{old}\n{hunks}");
    }
}

#[test]
fn fuzzed_patches_land_or_change_nothing() {
    let samples = [
        "@@ class B:\n@@ def run\n-        return 1\n+        return 界\n*** End of File",
        "*** Move to: b.py\n@@ -1,2 +1,2 @@\n-class A:\n+class C:\n     def run(self):\n\n@@\n+x",
    ];
    let project = Project::new();
    fuzz::run(&samples, |input| {
        let hunks = String::from_utf8_lossy(input);
        // A path outside the scratch folder is not to be tried.
        if hunks.contains(['/', '~']) {
            return;
        }
        project.put("a.py", TWINS);
        if let Err(error) = update(&project, &hunks) {
            assert!(!error.contains("panicked") && project.text("a.py") == TWINS, "{error}");
        }
    });
}

#[test]
fn a_list_of_replacements_applies_whole_or_not_at_all() {
    let edit = |project: &Project, pairs: &[(&str, &str)]| {
        let edits: Vec<_> = pairs.iter().map(|(old, new)| json!({"old_string": old, "new_string": new})).collect();
        project.ask("edit", json!({"path": "a", "edits": edits}))
    };
    let project = Project::with("a", "left\nright\n");
    edit(&project, &[("left", "right"), ("right", "left")]).unwrap();
    assert_eq!(project.text("a"), "right\nleft\n");
    edit(&project, &[("left", "up"), ("up", "down")]).unwrap();
    refuses(edit(&project, &[("right", "x"), ("missing", "y")]), "Edit 2 of 2: old_string is not in a");
    assert_eq!(project.text("a"), "right\ndown\n");
}

#[test]
fn replacing_nothing_makes_a_file_but_never_empties_one() {
    let project = Project::new();
    project.replace("sub/a", "", "x x\n").unwrap();
    refuses(project.replace("sub/a", "", "y\n"), "old_string is empty");
    let counting =
        |count| json!({"path": "sub/a", "old_string": "x", "new_string": "y", "expected_replacements": count});
    refuses(project.ask("edit", counting(3)), "occurs 2 times in sub/a, not 3");
    project.ask("edit", counting(2)).unwrap();
    assert_eq!(project.text("sub/a"), "y y\n");
}

#[test]
fn a_result_repeats_only_what_the_next_edit_needs() {
    let rows: String = (1..=40).map(|number| format!("+new {number}\n")).collect();
    let project = Project::with("a", numbered(30));
    let result = project.edit("a", &format!("PUT 10.=19:\n{rows}")).unwrap();
    let expected =
        " 9:line 9\n-line 10\n-… 8 more lines\n-line 19\n+10:new 1\n+… 38 more lines\n+49:new 40\n 50:line 20";
    assert_eq!(result.split_once('\n').unwrap().1, expected);
    assert_eq!(project.replace("a", "new 7\n", "x\ny\n").unwrap(), "[a]\nChanged (+2 -1). New lines: 16-17");
}

#[test]
fn nothing_beside_a_patch_goes_unused() {
    let project = Project::with("a.py", "x\n");
    let input = enveloped("*** Update File: a.py\n-x\n+y");
    refuses(project.ask("edit", json!({"input": input, "path": "b.py"})), "the patch does not name");
    refuses(project.ask("edit", json!({"input": input, "old_string": "x", "new_string": "z"})), "give either");
    project.ask("edit", json!({"input": input, "path": "./a.py", "old_string": "", "new_string": ""})).unwrap();
}

#[test]
fn a_later_hunk_with_two_places_applies_only_if_the_order_shows_which() {
    let function = |name: &str| format!("def {name}():\n    {name}1()\n    {name}2()\n    return None\n\n");
    let file = format!("import os\n\n{}", ["a", "b", "c"].map(function).concat());
    let import = "@@\n import os\n+import re";
    let change = "@@\n-    return None\n+    return 0";
    for (hunks, changed) in [
        (format!("{import}\n{change}"), ""),
        (format!("{import}\n@@\n def a():\n{change}"), "a"),
        (format!("@@\n-def a():\n+def a(x):\n{change}"), "a"),
        (format!("@@\n-    a1()\n+    a0()\n{change}"), "a"),
        (format!("{import}\n{change}\n@@\n-    b1()\n+    b0()"), "a"),
        (format!("{import}\n{change}\n{change}"), "ab"),
        (format!("@@\n     a2()\n     return None\n+    # end\n{change}"), "b"),
    ] {
        let project = Project::with("a.py", &*file);
        let result = update(&project, &hunks);
        let has_changed = |name: &char| project.text("a.py").contains(&format!("{name}2()\n    return 0"));
        assert_eq!("abc".chars().filter(has_changed).collect::<String>(), changed, "{hunks}\n{result:?}");
        if changed.is_empty() {
            refuses(result, "Hunk 2 of a.py fits at line 6 and at line 11");
        }
    }
}
