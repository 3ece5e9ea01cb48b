//! Finding rows in a text of sorted lines, without reading the rest of it.

use jiff::civil::Date;

/// A first line of `# DATE …`, then one line for each model, sorted by provider and id.
#[derive(Clone, Copy)]
pub struct Table<'a>(pub &'a str);

impl<'a> Table<'a> {
    pub fn date(self) -> Option<Date> {
        self.0.strip_prefix("# ")?.get(..10)?.parse().ok()
    }

    pub fn rows(self) -> impl Iterator<Item = &'a str> {
        self.0.lines().skip(1)
    }

    pub fn rows_of(self, provider: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let prefix = format!("{provider}\t");
        self.lines_from(&prefix).take_while(move |line| line.starts_with(&prefix))
    }

    pub fn row(self, provider: &str, id: &str) -> Option<&'a str> {
        let key = format!("{provider}\t{id}");
        let line = self.lines_from(&key).next()?;
        line.strip_prefix(&key).is_some_and(|rest| rest.is_empty() || rest.starts_with('\t')).then_some(line)
    }

    /// The lines that do not sort before `key`, by binary search.
    fn lines_from(self, key: &str) -> std::str::Lines<'a> {
        let bytes = self.0.as_bytes();
        // Both are always at the start of a line, or at the end of the text.
        let mut low = 0;
        let mut high = bytes.len();
        while low < high {
            let middle = low.midpoint(high);
            let start = memchr::memrchr(b'\n', &bytes[..middle]).map_or(0, |at| at + 1);
            if &bytes[start..] < key.as_bytes() {
                low = memchr::memchr(b'\n', &bytes[middle..]).map_or(bytes.len(), |at| middle + at + 1);
            } else {
                high = start;
            }
        }
        self.0[low..].lines()
    }
}

pub fn id_of(row: &str) -> &str {
    row.split('\t').nth(1).unwrap_or_default()
}
