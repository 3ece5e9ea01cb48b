//! What the user enters to run it themselves: `!command` and `$ code`.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Escape<'a> {
    pub source: &'a str,
    pub is_python: bool,
    /// The sign was doubled, to keep the run from the model.
    pub is_private: bool,
}

impl<'a> Escape<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim_start();
        let sign = text.chars().next().filter(|sign| matches!(sign, '!' | '$'))?;
        let is_python = sign == '$';
        let is_private = text[1..].starts_with(sign);
        let rest = &text[1 + usize::from(is_private)..];
        let source = rest.trim();
        let is_prose = if is_python {
            // A variable, a price, a formula, or a shell session that was pasted with its prompt.
            !rest.starts_with(char::is_whitespace) || source.ends_with('$') || !is_private && is_shell_line(source)
        } else {
            text.starts_with("![")
        };
        (!is_prose).then_some(Self { source, is_python, is_private })
    }
}

/// Whether it starts as `cargo test`, `ls -l` or `./run` do, and Python does not.
fn is_shell_line(source: &str) -> bool {
    const KEYWORDS: &str = "and assert async await class def del for from global if import in is lambda match not or \
        raise type while with";
    let is_word =
        |word: &str| word.starts_with(char::is_alphabetic) && !KEYWORDS.split(' ').any(|keyword| keyword == word);
    let mut words = source.lines().next().unwrap_or_default().split_whitespace();
    let first = words.next().unwrap_or_default();
    let second = words.next().unwrap_or_default();
    let is_program = is_word(first) && first.chars().all(|c| c.is_alphanumeric() || c == '-');
    first.starts_with("./") || is_program && is_word(second.trim_start_matches(['-', '.', '/']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dollar_starts_python_only_where_nothing_else_is_meant() {
        for code in
            ["x", "x = 1", "import os", "a - b", "x in y", "x, y", "print('a b')", "for a in b:\n  a", "f(a) or b"]
        {
            for (sign, is_private) in [("$ ", false), ("$$ ", true), (" $\n", false)] {
                let expected = Escape { source: code, is_python: true, is_private };
                assert_eq!(Escape::parse(&format!("{sign}{code}")), Some(expected));
            }
        }
        for prompt in [
            "$HOME is unset",
            "$5",
            "$",
            "$$x",
            "${a}",
            "$$ a^2 $$",
            "$ cargo test\nfails",
            "$ ls -l",
            "$ ./run",
            "![a](b)",
        ] {
            assert_eq!(Escape::parse(prompt), None, "{prompt}");
        }
    }
}
