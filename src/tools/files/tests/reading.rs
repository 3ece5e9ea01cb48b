use super::*;
use crate::conversation::message::Part;

#[test]
fn a_long_file_comes_in_windows() {
    let project = Project::with("a", numbered(480));
    let output = project.call("read", json!({"path": "a"})).unwrap();
    assert!(text_of(&output.content).ends_with("300:line 300\n\n[Showing lines 1-300 of 480. Continue with a:301]"));
    assert_eq!(output.details, json!({"summary": "lines 1-300 of 480", "path": project.path("a"), "lines": [1, 300]}));
    says(project.read("a:301"), "480:line 480\n\n[Showing lines 301-480 of 480.]");
    says(project.read("a:481"), "The last is a:480");
    project.put("wide", format!("{}\n", "x".repeat(999)).repeat(100));
    says(project.read("wide"), "Continue with wide:48]");
}

#[test]
fn selectors_pick_the_lines_that_omp_picks() {
    let project = Project::with("a", numbered(20));
    for (selector, lines) in [
        ("10-12", "9-15"),
        ("L10..L12", "9-15"),
        ("10+3", "9-15"),
        ("18-", "18-20"),
        ("9-9,2-3,3-4", "2-4, 9-9"),
        ("raw:2-3", "2-3"),
        ("2-3:RAW", "2-3"),
    ] {
        says(project.read(&format!("a:{selector}")), &format!("[Showing lines {lines} of 20"));
    }
    assert!(project.read("a:2-3:raw").unwrap().starts_with("line 2\nline 3\n\n["));
    refuses(project.read("a:0"), "numbered from 1");
    refuses(project.read("a:5-2"), "is empty");
    refuses(project.read("a:5+0"), "is empty");
}

#[cfg(unix)]
#[test]
fn a_name_is_taken_as_it_stands_when_it_exists() {
    let project = Project::with("log:12", "literal");
    assert_eq!(project.rows("log:12"), "1:literal");
    assert_eq!(project.read("log:12:raw").unwrap(), "literal");
    project.put("a b", "");
    assert_eq!(project.rows(&format!("file://{}/a%20b", project.folder.path().display())), "[Empty.]");
}

#[test]
fn every_byte_of_a_long_line_can_be_reached() {
    let project = Project::new();
    let line = "界a😀".repeat(20_000);
    let mut next = format!("{}:raw:2-2", project.artifact(format!("first\n{line}\r\nlast\0")));
    let mut gathered = String::new();
    loop {
        let shown = project.read(&next).unwrap();
        let row = shown.lines().next().unwrap();
        let Some((piece, footer)) = row.split_once("… [") else { break gathered += row };
        gathered += piece;
        next = footer.split_once("read ").unwrap().1.trim_end_matches(']').into();
    }
    assert!(gathered == line);
    says(project.read("artifact://0:3"), "[artifact://0]\n3:last\0");
    refuses(project.read("artifact://7"), "no artifact://7");
}

#[test]
fn a_file_too_large_to_hold_is_streamed() {
    let line = format!("{}\r\n", "x".repeat(1022));
    let project = Project::with("big", format!("\u{feff}start\r\n{}end\r\n", line.repeat(17_000)));
    says(project.read("big:1-1"), "[big]\n1:start\n");
    says(project.read("big:17002"), "17002:end\n\n[Showing lines 17002-17002 of 17002.]");
    says(project.grep("^end$", "."), "*17002:end");
    refuses(project.replace("big", "end", "END"), "over 16 MiB");
    project.put("tall", "\n".repeat(1_000_001));
    says(project.read("tall:1000001"), "[tall]\n1000001:");
}

#[test]
fn a_directory_is_a_tree_that_leaves_ignored_folders_shut() {
    let project = Project::with(".gitignore", "target\n");
    for name in ["src/main.rs", "src/deep/hidden.rs", "target/junk", ".git/HEAD"] {
        project.put(name, "1234");
    }
    let tree = ".git/\nsrc/\n  deep/\n  main.rs  4B  0m ago\ntarget/\n.gitignore  7B  0m ago";
    assert_eq!(project.read(".").unwrap(), tree);
}

#[test]
fn an_image_is_known_by_its_content_and_other_binary_files_are_named() {
    let project = Project::with("a.bin", b"\x7fELF\0\0");
    refuses(project.read("a.bin"), "a.bin is a binary file of 6B");
    image::RgbImage::new(4, 4).save_with_format(project.path("a.png"), image::ImageFormat::Jpeg).unwrap();
    let output = project.call("read", json!({"path": "a.png"})).unwrap();
    assert!(matches!(&output.content[1], Part::Image(image) if image.mime_type == "image/jpeg"));
}

#[cfg(unix)]
#[test]
fn pipes_and_devices_are_refused_at_once() {
    let project = Project::new();
    assert!(std::process::Command::new("mkfifo").arg(project.path("pipe")).status().unwrap().success());
    for outcome in
        [project.read("pipe"), project.read("/dev/zero"), project.grep("x", "pipe"), project.write("pipe", "")]
    {
        refuses(outcome, "not a regular file");
    }
    says(project.grep("x", "."), "No matches");
}

#[test]
fn a_missing_file_gets_near_matches() {
    let project = Project::with("src/lamp.py", "");
    for slip in ["src/lmap.py", "src/lamp.pyc:3", "lamp.py", "lib/LAMP.py", "src/lamp.rs"] {
        refuses(project.read(slip), "does not exist. Did you mean src/lamp.py?");
    }
}
