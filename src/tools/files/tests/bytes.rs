//! What an edit does not name stays as it was.

use super::*;

#[test]
fn a_mark_mixed_line_ends_and_a_missing_last_one_survive() {
    let before = "\u{feff}one\r\ntwo\nthree\r\nfour";
    let project = Project::with("a", before);
    assert_eq!(project.rows("a"), "1:one\n2:two\n3:three\n4:four");
    project.edit("a", "PUT 2.=2:\n+2").unwrap();
    assert_eq!(project.text("a"), "\u{feff}one\r\n2\nthree\r\nfour");
    project.edit("a", "PUT <1:\n+zero\nPUT >$:\n+five").unwrap();
    assert_eq!(project.text("a"), "\u{feff}zero\r\none\r\n2\nthree\r\nfour\r\nfive");
    project.put("a", before);
    project.replace("a", "one\ntwo\nthree", "one\n2\nthree").unwrap();
    assert_eq!(project.text("a"), "\u{feff}one\r\n2\nthree\r\nfour");
    project.read("a").unwrap();
    project.write("a", "one\n2\nthree\n3.5\nfour").unwrap();
    assert_eq!(project.text("a"), "\u{feff}one\r\n2\nthree\r\n3.5\r\nfour");
}

#[test]
fn lines_may_end_in_a_lone_carriage_return() {
    let project = Project::with("a", "one\rtwo\r");
    assert_eq!(project.rows("a"), "1:one\n2:two");
    project.edit("a", "PUT 2.=2:\n+2\n+3").unwrap();
    assert_eq!(project.text("a"), "one\r2\r3\r");
}

#[test]
fn latin_1_stays_latin_1() {
    let project = Project::with("a.c", b"int a = 1; // M\xfcller\nint b;\n");
    says(project.read("a.c"), "]\n1:int a = 1; // Müller\n2:int b;\n\n[Not UTF-8: it is shown as Windows-1252");
    says(project.grep("Müller", "."), "*1:int a");
    project.replace("a.c", "= 1", "= 2").unwrap();
    project.edit("a.c", "PUT 2.=2:\n+int b; // é").unwrap();
    let edited = b"int a = 2; // M\xfcller\nint b; // \xe9\n";
    assert_eq!(project.bytes("a.c"), edited);
    refuses(project.edit("a.c", "PUT >$:\n+// 界"), "cannot hold `界`");
    assert_eq!(project.bytes("a.c"), edited);
}

#[test]
fn a_detected_encoding_is_read_searched_and_kept() {
    for (encoding, comment, added) in [
        (encoding_rs::GBK, "点亮灯笼并检查灯芯的长度", "熄灭"),
        (encoding_rs::SHIFT_JIS, "ランプを表示して芯の長さを確認する", "ソート"),
        (encoding_rs::EUC_KR, "등불을 켜고 심지의 길이를 확인합니다", "끄기"),
        (encoding_rs::WINDOWS_1251, "Зажечь лампу и проверить фитиль", "погасить"),
    ] {
        let encoded = |rest: &str| encoding.encode(&format!("// {comment}\r\n{rest}\r\n")).0.into_owned();
        let project = Project::with("a.c", encoded("int a;"));
        let expected = format!("1:// {comment}\n2:int a;\n\n[Not UTF-8: it seems to be {}", encoding.name());
        says(project.read("a.c"), &expected);
        says(project.grep(comment, "."), "*1://");
        project.edit("a.c", &format!("PUT 2.=2:\n+int b; // {added}")).unwrap();
        refuses(project.replace("a.c", "int b", "😀"), "cannot hold `😀`");
        assert_eq!(project.bytes("a.c"), encoded(&format!("int b; // {added}")));
        project.write("a.c", &format!("// {comment}\nint c;\n")).unwrap();
        assert_eq!(project.bytes("a.c"), encoded("int c;"));
    }
}

#[test]
fn only_what_is_not_utf_8_is_said_not_to_be() {
    let read = |bytes: &[u8]| Project::with("a", bytes).read("a");
    says(read(&utf16("one\n", u16::to_be_bytes)), "[Not UTF-8 but UTF-16BE.");
    says(read(&["界界".as_bytes(), b"\xfc"].concat()), "[Not UTF-8 throughout");
    says(read(&b"\xfc\n".repeat(1_000_001)), "convert it with iconv");
    assert!(!read("\u{feff}界\r\n".as_bytes()).unwrap().contains("UTF-8"));
}

#[test]
fn a_stray_byte_does_not_stop_a_file_being_utf_8() {
    let project = Project::with("a", ["界界 ".as_bytes(), b"\xfc old\n"].concat());
    project.edit("a", "PUT 1.=1:\n+界界 ü é").unwrap();
    assert_eq!(project.bytes("a"), ["界界 ".as_bytes(), b"\xfc ", "é\n".as_bytes()].concat());
}

#[test]
fn utf_16_stays_utf_16() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let project = Project::with("a", utf16("one\r\n😀 two\r\n", order));
        says(project.grep("two$", "."), "*2:😀 two");
        project.edit("a", "PUT >1:\n+界").unwrap();
        project.replace("a", "two", "2").unwrap();
        assert_eq!(project.bytes("a"), utf16("one\r\n界\r\n😀 2\r\n", order));
        project.write("a", "all\nnew\n").unwrap();
        assert_eq!(project.bytes("a"), utf16("all\r\nnew\r\n", order));
    }
}

#[test]
fn damaged_utf_16_can_be_read_but_not_edited() {
    let project = Project::with("a", [utf16("one\n", u16::to_le_bytes), vec![0x00, 0xd8]].concat());
    says(project.read("a"), "[a]\n1:one");
    refuses(project.replace("a", "one", "1"), "damaged UTF-16");
}

#[test]
fn a_recipe_quoted_with_spaces_shows_its_tab() {
    let project = Project::with("Makefile", "all:\n\tcc main.c\n");
    refuses(project.replace("Makefile", "    cc main.c", "    cc -O2 main.c"), "2:→cc main.c");
    refuses(project.edit("Makefile", "PUT 2.=2:\n+    cc -O2 main.c"), "2:→cc main.c");
    assert_eq!(project.text("Makefile"), "all:\n\tcc main.c\n");
    project.put("a.go", "\treturn\n");
    says(project.edit("a.go", "PUT 1.=1:\n+    return 1"), "spaces where the old lines had tabs");
}

#[cfg(unix)]
#[test]
fn mode_and_links_survive_and_a_read_only_file_is_refused() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = Project::with("run.sh", "echo 1\n");
    let mode = |mode| fs::set_permissions(project.path("run.sh"), PermissionsExt::from_mode(mode)).unwrap();
    mode(0o755);
    symlink("run.sh", project.path("soft")).unwrap();
    project.edit("soft", "PUT 1.=1:\n+echo 2").unwrap();
    fs::hard_link(project.path("run.sh"), project.path("hard")).unwrap();
    project.replace("hard", "2", "3").unwrap();
    project.read("soft").unwrap();
    project.write("soft", &(project.text("run.sh") + "echo 4\n")).unwrap();
    assert_eq!(project.text("hard"), "echo 3\necho 4\n");
    assert!(project.path("soft").is_symlink());
    assert_eq!(project.path("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);
    refuses(project.edit("soft", &format!("CUT 1\n{}\nCUT 2", project.header("hard"))), "are one file");

    refuses(project.edit("soft", "MV bin/soft"), "is a link");

    mode(0o444);
    project.put("other", "x\n");
    refuses(project.edit("other", &format!("CUT 1\n{}\nCUT 2", project.header("run.sh"))), "read-only");
    refuses(project.write("run.sh", ""), "read-only");
    assert_eq!(project.text("other"), "x\n");
}

/// Random files and random disjoint hunks, against a model that keeps each line's bytes apart.
#[test]
fn untouched_bytes_never_change() {
    const WORDS: [&[u8]; 8] = [b"", b"}", b"\tx", b"a  ", b"\xfc", b"\xc3", "界".as_bytes(), b"a\rb"];
    let mut random = fastrand::Rng::with_seed(7);
    let project = Project::new();
    for _ in 0..300 {
        let mark: &[u8] = if random.bool() { b"\xef\xbb\xbf" } else { b"" };
        let mut lines: Vec<Vec<u8>> = (0..random.usize(1..12))
            .map(|_| {
                [WORDS[random.usize(..8)], WORDS[random.usize(..8)], [&b"\n"[..], b"\r\n"][random.usize(..2)]].concat()
            })
            .collect();
        lines.push([&b"last"[..], b"last\n", b"last\r\n"][random.usize(..3)].into());
        let before = [mark, &lines.concat()].concat();
        project.put("a", &before);

        let mut patch = String::from("PUT <1:\n+NEW\n");
        let mut expected = vec![None];
        for (number, line) in (1..).zip(&lines) {
            let (operation, outcome) = match if number == lines.len() { 9 } else { random.usize(..8) } {
                0 => (format!("CUT {number}\n"), vec![]),
                1 => (format!("PUT {number}:\n+NEW\n+NEW\n"), vec![None, None]),
                2 => (format!("PUT >{number}:\n+NEW\n"), vec![Some(&line[..]), None]),
                _ => (String::new(), vec![Some(&line[..])]),
            };
            patch += &operation;
            expected.extend(outcome);
        }
        project.edit("a", &patch).unwrap();
        let after = project.bytes("a");
        let actual = after.strip_prefix(mark).unwrap().split_inclusive(|byte| *byte == b'\n');
        let actual: Vec<_> = actual.map(|line| (line != b"NEW\n" && line != b"NEW\r\n").then_some(line)).collect();
        assert_eq!(actual, expected, "{patch} on {}", before.escape_ascii());

        project.put("a", &before);
        project.replace("a", "last", "LAST").unwrap();
        project
            .write(
                "a",
                &(project.read("a:raw").unwrap().replace("LAST", "last")
                    + if before.ends_with(b"\n") { "\n" } else { "" }),
            )
            .unwrap();
        assert_eq!(project.bytes("a"), before);
    }
}

#[test]
fn new_text_is_refused_where_its_encoding_would_be_a_guess() {
    let add = |file: &[u8], text: &str| Project::with("a", file).edit("a", &format!("PUT >$:\n+{text}"));
    let czech = encoding_rs::WINDOWS_1250.encode("// řeka\n").0;
    refuses(add(&czech, "à"), "`à` might be read as something else");
    refuses(add(&encoding_rs::WINDOWS_1251.encode("// лампа\n").0, "ü"), "`ü` might be read");
    add(&czech, "plain é ø").unwrap();
    let french = "Le café de l'été dernier était très fréquenté, même après la fête où l'élève a dîné.\n";
    add(&encoding_rs::WINDOWS_1252.encode(french).0, "à côté").unwrap();
}
