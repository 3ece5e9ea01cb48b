//! A hunk of Python often begins inside a docstring. A grammar would take its closing quotes for opening ones, and
//! colour code as text and text as code from there on.

const QUOTES: &str = r#"""""#;

/// How many of `lines` look like the rest of a string that began before them.
pub fn rest(lines: &[&str]) -> usize {
    let mut quoted = lines.iter().enumerate().filter(|(_, line)| line.contains(QUOTES));
    let Some((index, line)) = quoted.next() else { return 0 };
    let Some(before) = line.trim_end().strip_suffix(QUOTES).filter(|before| !before.contains(QUOTES)) else { return 0 };
    let before = before.trim_end_matches(['r', 'f', 'b']);
    let lead = lines[..index].iter().copied().chain([before]).map(str::trim).rfind(|text| !text.is_empty());
    let is_opening = match lead {
        Some(lead) => lead.ends_with([':', '=', '(', ',']) || lead == "return" || lead.starts_with('#'),
        None => quoted.next().is_some_and(|(_, next)| next.trim() == QUOTES),
    };
    if is_opening { 0 } else { index + 1 }
}

#[cfg(test)]
mod tests {
    #[test]
    fn closing_quotes_are_told_from_opening_ones() {
        for (code, expected) in [
            ("  has expired.\n  ```\n\n  def f():\n    ```Its own.", 2),
            ("  is over```\n  return 1", 1),
            ("  ```\n  return 1", 1),
            ("  ```\n  Words.\n  ```", 0),
            ("def f():\n  ```\n  Words.", 0),
            ("query = r```\nselect", 0),
            ("  ```All on one line.```\n  return 1", 0),
            ("  ```It begins\n  here.```", 0),
        ] {
            let code = code.replace('`', "\"");
            assert_eq!(super::rest(&code.lines().collect::<Vec<_>>()), expected, "{code}");
        }
    }
}
