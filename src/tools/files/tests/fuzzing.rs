//! Patches and selectors that no model would write.

use super::*;
use crate::base::fuzz;

const SOURCE: &str = "fn one() {\r\n    let a = \"界\";\r\n}\n\nfn two() {\n\tone();\n}\nconst LAST: u8 = 1;";

/// A panic on a tool's own thread comes back as an error.
fn survives(outcome: Result<String, String>) -> bool {
    assert!(!outcome.as_ref().is_err_and(|error| error.contains("panicked")), "{outcome:?}");
    outcome.is_ok()
}

#[test]
fn fuzzed_patches_land_or_change_nothing() {
    let samples = [
        "HEADER\nPUT 2.=2:\n+    let b = 2;\nPUT >7:\n+// after\nPUT <1:\n+// before\n",
        "*** Begin Patch\nHEADER\nPUT 5*:\n+fn three() {}\nCUT 1.=3 @first\nPUT >$ @first\n*** End Patch\n",
        "HEADER\nCUT 1*\nPUT >5*\nPUT 8-8:\n+\n\n+x\n",
        "HEADER\nPUT 4..=4:\n+\nMV b.rs\n",
        "HEADER\nREM\n",
    ];
    let project = Project::new();
    fuzz::run(&samples, |input| {
        let patch = String::from_utf8_lossy(input);
        // A path outside the scratch folder is not to be tried.
        if patch.lines().any(|line| !line.starts_with('+') && line.contains('/')) {
            return;
        }
        for file in fs::read_dir(project.folder.path()).unwrap() {
            drop(fs::remove_file(file.unwrap().path()));
        }
        project.put("a.rs", SOURCE);
        if !survives(project.patch(&patch.replace("HEADER", &project.header("a.rs")))) {
            assert_eq!(project.text("a.rs"), SOURCE);
        }
    });
}

#[test]
fn fuzzed_selectors_are_read_or_refused() {
    let project = Project::with("a.rs", SOURCE);
    let samples = [":2-4,6+2,8-", ":raw:L2..5", ":2@14", ":outline", ":3:raw", ":1+3;a.rs:2"];
    fuzz::run(&samples, |input| {
        let path = format!("a.rs{}", String::from_utf8_lossy(input));
        survives(project.read(&path));
        // `..` would search outside the scratch folder.
        survives(project.grep("one", &path.replace("..", "-")));
    });
}
