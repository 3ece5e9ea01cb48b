use super::*;

const CHIP: &str = "[Paste #1, 40 lines]";

/// A draft in normal mode. In its text `|` is the caret and `§` a chip; among keys `⎋` is Esc and `↻` is Ctrl+R.
struct Draft {
    vim: Vim,
    editor: Editor,
}

impl Draft {
    fn new(marked: &str) -> Self {
        let marked = marked.replace('§', CHIP);
        let mut editor = Editor::default();
        editor.atoms = vec![CHIP.into()];
        editor.replace(marked.replace('|', ""));
        let mut vim = Vim::new(&editor);
        vim.escape(&mut editor);
        editor.set_caret(marked.find('|').unwrap());
        Self { vim, editor }
    }

    fn press(&mut self, keys: &str) -> String {
        for key in keys.chars() {
            let gesture = match key {
                '§' => Gesture::Pasted(CHIP.into()),
                '⌫' => Gesture::Action(Action::Delete(keys::Motion::Left)),
                '↓' => Gesture::Action(Action::Down),
                _ => Gesture::Typed(key),
            };
            match key {
                '⎋' => _ = self.vim.escape(&mut self.editor),
                '↻' => _ = self.vim.redo(&mut self.editor),
                _ if self.vim.handle(&gesture, &mut self.editor) => {}
                _ => {
                    self.editor.apply(&gesture);
                    self.vim.settle(&mut self.editor);
                }
            }
        }
        let (before, after) = self.editor.text().split_at(self.editor.caret());
        format!("{before}|{after}").replace(CHIP, "§")
    }
}

#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    for (before, keys, after) in cases {
        assert_eq!(Draft::new(before).press(keys), *after, "{keys} in {before:?}");
    }
}

#[test]
fn motions_move_as_in_vim() {
    check(&[
        ("|ab\ncd", "9l", "a|b\ncd"),
        ("ab\nc|d", "9h", "ab\n|cd"),
        ("a|b\ncd", " ", "ab\n|cd"),
        ("|src/main.rs now", "3w", "src/main|.rs now"),
        ("|src/main.rs now", "W", "src/main.rs |now"),
        ("|a\n\n  b", "w", "a\n|\n  b"),
        ("one.two thre|e", "2b", "one.|two three"),
        ("|one.two three", "Ee", "one.two thre|e"),
        ("one tw|o", "ge", "on|e two"),
        ("  on|e", "0", "|  one"),
        ("  on|e", "^", "  |one"),
        ("abc|d\nx\n界界界", "jj", "abcd\nx\n界|界界"),
        ("|ab\nlonger", "$↓", "ab\nlonge|r"),
        ("|a\n b\nc", "G2gg", "a\n |b\nc"),
        ("|a\nb\n\nc", "}", "a\nb\n|\nc"),
        ("|f(a[0]) x", "%", "f(a[0]|) x"),
        ("|a,b,c,d", "f,;;,", "a,b|,c,d"),
        ("|ab,c,d", "t,;", "ab,|c,d"),
        ("a,b,c|d", "2T,", "a,|b,cd"),
        ("|a\nx", "fx", "|a\nx"),
    ]);
}

#[test]
fn operators_take_what_they_do_in_vim() {
    check(&[
        ("|a b c d e f g", "2d3w", "|g"),
        ("a |b\n  c", "dw", "a| \n  c"),
        ("a\n|\n  b", "dw", "a\n  |b"),
        ("|one two", "cwx⎋", "|x two"),
        ("on|e two", "cwx⎋", "on|x two"),
        ("a|b\ncd\nef", "2D", "|a\nef"),
        ("a|bc", "Cx⎋", "a|x"),
        ("a\n|b\n  c", "dd", "a\n  |c"),
        ("a\n|b", "dd", "|a"),
        ("a\n|b\nc", "dgg", "|c"),
        ("|a\nb\nc", "2ccx⎋", "|x\nc"),
        ("|a\nb", "dk", "|a\nb"),
        ("|f(a), b", "dt,", "|, b"),
        ("ab|cd", "9x", "a|b"),
        ("ab|cd", "X", "a|cd"),
        ("|abc", "2rx", "x|xc"),
        ("|abc", "4rx", "|abc"),
        ("|aBé.", "3~", "AbÉ|."),
        ("|one two", "gUiw", "|ONE two"),
        ("|a\n  b\n)", "3J", "a b|)"),
        ("|a\n b", "gJ", "a| b"),
        ("|a\n\nb", ">G<<", "|a\n\n    b"),
    ]);
}

#[test]
fn text_objects_nest_and_take_their_surroundings() {
    check(&[
        ("a t|wo b", "diw", "a | b"),
        ("a t|wo b c", "d2aw", "a |c"),
        ("a t|wo", "daw", "|a"),
        ("a x.|y b", "daW", "a |b"),
        ("|say \"a \\\" b\" now", "ci\"x⎋", "say \"|x\" now"),
        ("'a' 'b|' c", "da'", "'a' |c"),
        ("f(a, (b), |c)", "dib", "f(|)"),
        ("f(a, (|b), c)", "d2a(", "|f"),
        ("|f<T>", "ci<U⎋", "f<|U>"),
        ("f(|)", "ci(x⎋", "f(|x)"),
        ("{\n  |a\n  b\n}", "diB", "{\n|}"),
        ("a\n|b\n\nc", "dap", "|c"),
        ("a\n\n|b", "dap", "|a"),
        ("|a\nb\n\nc", "cipx⎋", "|x\n\nc"),
        ("|none", "ci(l", "n|one"),
    ]);
}

#[test]
fn visual_mode_selects_both_ends() {
    check(&[
        ("a|bcd", "vld", "a|d"),
        ("ab|cde", "vlohx", "a|e"),
        ("|a\nb\nc", "Vjsx⎋", "|x\nc"),
        ("a|b\nc", "v$d", "a|c"),
        ("a|b\nc", "vD", "|c"),
        ("a t|wo b", "viwU", "a |TWO b"),
        ("(a (|bb) c)", "vi(i(d", "(|)"),
        ("|abc", "vlr-", "|--c"),
        ("|a\nb\nc", "VGJ", "a b| c"),
        ("|one two", "yiwwvep", "one on|e"),
        ("|abc", "vl⎋x", "a|c"),
    ]);
}

#[test]
fn inserting_putting_undoing_and_repeating() {
    check(&[
        (" a|b", "I1⎋A2⎋", " 1ab|2"),
        ("|a", "ob⎋ggOc⎋", "|c\na\nb"),
        ("|a", "3ax⎋2oy⎋", "axxx\ny\n|y"),
        ("|ab", "xp", "b|a"),
        ("|a\nb", "ddp", "b\n|a"),
        ("|a\nb", "yy2P", "|a\na\na\nb"),
        ("|a b", "\"qyl$\"_x\"qp", "a |a"),
        ("|a b", "yl$x\"0p", "a |a"),
        ("|a b", "cwone two three⎋u", "|a b"),
        ("|abcd", "xxx2u", "|bcd"),
        ("|abcd", "xxx3u2↻", "|cd"),
        ("|abcd", "xuix⎋↻", "|xabcd"),
        ("|a b c d e", "dw.2.", "|e"),
        ("|a b c", "cwxy⌫z⎋w.w.u", "xz xz |c"),
        ("|a,\nb,", "A⌫;⎋j.", "a;\nb|;"),
        ("|abcdef", "vld.", "|ef"),
        ("|a\nb\nc\nd\ne", "Vjd.", "|e"),
    ]);
}

#[test]
fn a_chip_or_a_grapheme_is_one_character() {
    check(&[
        ("a|§b", "x", "a|b"),
        ("|a§b", "2l", "a§|b"),
        ("|a§§ b", "wdw", "a|§ b"),
        ("|a§b", "vld", "|b"),
        ("|a§ b", "dW", "|b"),
        ("|a§b", "gU$", "|A§B"),
        ("|a§, b", "f,", "a§|, b"),
        ("[a|§b]", "di[", "[|]"),
        ("|§a", "xp", "a|§"),
        ("|a", "§", "a|§"),
        ("|a", "a§⎋.", "a§|§"),
        ("|👩‍👩‍👧e\u{301}x", "xp", "e\u{301}|👩‍👩‍👧x"),
        ("|e\u{301}x", "ra", "|ax"),
    ]);
}

#[test]
fn commands_work_on_another_layout_and_unknown_ones_do_nothing() {
    check(&[("|раз два", "вц", "|два"), ("|раз два", "ад", "раз |два"), ("|ab", "maqidzzx", "|b")]);
    let mut draft = Draft::new("|ab");
    for (keys, label) in
        [("", "NOR"), ("2d", " 2d"), ("⎋", "NOR"), ("R", "  ?"), ("v", "VIS"), ("V", "V-L"), ("c", "INS")]
    {
        draft.press(keys);
        assert_eq!(draft.vim.label(), label);
    }
}

#[test]
fn any_keys_keep_chips_and_graphemes_whole_and_can_be_undone_and_redone() {
    const TEXT: &str = "f(x, \"y\") §\n\n  👩‍👩‍👧 {\n界§ }";
    let keys: Vec<_> = "hjklwbeWBE0^$gG{}%fFtT;,dcydcyiaiaIAoOxXsSrDCYpPJ~.uUvV<>23(\"⎋⎋⎋⎋↻⌫§ \n".chars().collect();
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..400 {
        let mut draft = Draft::new(&format!("|{TEXT}"));
        let mut pressed = String::new();
        for key in (0..40).map(|_| keys[random.usize(..keys.len())]) {
            pressed.push(key);
            let shown = draft.press(&key.to_string()).replace("👩‍👩‍👧", "");
            assert!(!shown.contains(['[', '#', ']', '👩', '👧', '\u{200d}']), "{pressed:?} left {shown:?}");
            let caret = draft.editor.caret();
            assert!(!draft.vim.is_at_rest() || Text(&draft.editor).on_character(caret) == caret, "{pressed:?}");
        }
        let latest = draft.press("⎋⎋99↻").replace('|', "");
        assert_eq!(draft.press("99u").replace('|', ""), TEXT, "{pressed:?}");
        assert_eq!(draft.press("99↻").replace('|', ""), latest, "{pressed:?}");
    }
}
