use super::condition::Condition;
use super::*;

#[test]
fn conditions_mean_what_they_do_in_javascript() {
    for (source, hit, miss) in [
        (r"interface{}", "x interface{}", "interface"),
        (r"catch \(\w+\) {", "catch (e) {", "catch (e)"),
        (r"a{2}[^]b", "aa\nb", "a\nb"),
        (r"Box\<[\w-.]+\>", "Box<a-b.c>", "Box a"),
        (r"x[[&&]", "x&", "x]"),
        (r"(?i)https?:\/\/", "HTTP://", "http:"),
        (r"(?<!\/\/ )as (?!const)", "as any", "as const // as any"),
        (r#"(['"])x\1"#, "'x'", "'x\""),
    ] {
        let condition = Condition::new(source).unwrap();
        assert!(condition.matches(hit).unwrap() && !condition.matches(miss).unwrap(), "{source}");
    }
}

#[test]
fn a_delta_is_searched_with_a_bounded_part_of_what_came_before() {
    let text = format!("needle {}", "界".repeat(1000));
    let [word, anchored] = ["needle", "^界"].map(|source| Condition::new(source).unwrap());
    assert!(word.matches_already(&text, 500) && !word.matches_already(&text, 2000));
    assert!(!anchored.matches_already(&text, 2000));
}

#[test]
fn arguments_are_decoded_however_they_are_cut() {
    let dirs = Arc::new(Dirs { cwd: "/p".into(), home: "/h".into(), agent: "/h/a".into() });
    let json = r#"{"x": {"input": ["no\""]}, "input": "[/p/a.ts#1A2B]\nPUT >1:\n+\"\u00e9\ud83d\ude00\\\n++界"}"#;
    for size in 1..json.len() {
        let mut reader = Reader::new(Source::Tool("edit".into()), dirs.clone());
        for piece in json.chars().collect::<Vec<_>>().chunks(size) {
            reader.feed(&String::from_iter(piece));
        }
        let [passage] = reader.feed("") else { panic!("{size}") };
        assert_eq!((&*passage.paths[0], &*passage.text), ("a.ts", "\"é😀\\\n+界"));
    }
}
