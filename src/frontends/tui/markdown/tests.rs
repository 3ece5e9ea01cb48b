use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn stream<'a>(pieces: impl IntoIterator<Item = &'a str>, width: usize) -> Vec<Row> {
    let mut markdown = Markdown::new(Ink::Plain);
    let mut rows = Vec::new();
    for piece in pieces {
        rows.extend(markdown.push(piece, width));
        markdown.preview(width);
    }
    rows.extend(markdown.finish(width));
    rows
}

fn render(text: &str, width: usize) -> String {
    stream([text], width).iter().map(|row| format!("{}\n", row.uncoloured().to_string().trim_end())).collect()
}

#[test]
fn a_reply_with_every_kind_of_block() {
    let text = "# Plan\r\nSome **bold**, `code`, a [link](https://a.b), <https://c.d> and Vec<T>.\n\n\n\
        1. First item, which is long enough to wrap onto a second row\n  - nested\n\n   more\n\
        2. Run:\n   ```sh\n   make -j 4\n     indented\n   ```\n- [x] done\n- [ ] open\n\n\
        > quoted\n>\n> - in a list\n\n---\n\
        | Name | Size | Notes |\n|---|--:|---|\n| 界 | 1 | a cell that is too long for the room it has |\n| b | 200 |\n\n\
        \x20   verbatim  *text*\n\n[1]: https://e.f\n````md\n```\nunclosed";
    insta::assert_snapshot!(render(text, 44));
}

#[test]
fn a_long_paragraph_wraps_as_if_it_were_parsed_whole() {
    let text = "Plain **bold words here** - and `a b` # 1. [a link](http://a.b) *it is* snake_case 2 * 3. ".repeat(200);
    let whole: String =
        prose::render(&text, Line::default(), Ink::Plain, 70).iter().map(|row| format!("{row}\n")).collect();
    assert_eq!(render(&text, 70), whole);
}

#[test]
fn what_is_held_back_is_bounded() {
    let shapes = [
        ("```rust\n", "let x = 1;\n"),
        ("", "- item\n"),
        ("- outer\n", "  - inner\n"),
        ("", "word "),
        ("", "a line\n"),
        ("**never closed `", "word "),
        ("", "界界界"),
        ("", "unbroken"),
        ("", "> > > "),
        ("|a|b|\n|-|-|\n", "| one | two |\n"),
    ];
    for (start, unit) in shapes {
        let mut markdown = Markdown::new(Ink::Plain);
        let mut rows = markdown.push(start, 80).len();
        for _ in 0..1000 {
            rows += markdown.push(&unit.repeat(10), 80).len();
            let Blocks { run, open_row, .. } = &markdown.blocks;
            let held = markdown.line.len() + run.len() + open_row.as_ref().map_or(0, line_cells);
            assert!(held < LONGEST_TABLE + 100, "{start}{unit} holds {held} bytes");
        }
        assert!(rows > 10, "{start}{unit}");
    }
}

fn document() -> impl Strategy<Value = String> {
    let marks = "\n¦\n¦\n\n¦\r\n¦# ¦- ¦1. ¦> ¦  ¦    ¦\t¦```¦```rust\n¦~~~¦**¦*¦_¦`¦[¦](u)¦|¦|a|b|\n|-|-|\n¦---¦<b>¦界¦👩‍👩‍👧¦word ¦&amp;";
    let mark = prop::sample::select(marks.split('¦').collect::<Vec<_>>());
    let piece =
        prop_oneof![30 => mark.prop_map(String::from), 1 => (30..900_usize).prop_map(|count| "long ".repeat(count))];
    prop::collection::vec(piece, 0..60).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn streamed_and_whole_agree(text in document(), cuts in prop::collection::vec(any::<usize>(), 0..40), width in 1..90_usize) {
        let mut cuts: Vec<_> = cuts.iter().map(|cut| text.floor_char_boundary(cut % (text.len() + 1))).collect();
        cuts.extend([0, text.len()]);
        cuts.sort_unstable();
        prop_assert_eq!(stream(cuts.windows(2).map(|pair| &text[pair[0]..pair[1]]), width), stream([&*text], width));
    }
}
