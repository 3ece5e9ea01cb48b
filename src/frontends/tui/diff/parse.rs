//! Reading a unified diff, or the ` 1|text` rows of omp 18. No line is dropped but the headers.

use super::Change;

pub enum Part<'a> {
    /// A line between files.
    Remark(&'a str),
    File(File<'a>),
}

#[derive(Default)]
pub struct File<'a> {
    /// Both are empty without a header.
    old_name: &'a str,
    new_name: &'a str,
    pub hunks: Vec<Vec<DiffLine<'a>>>,
}

#[derive(Clone, Copy)]
pub struct DiffLine<'a> {
    /// `None` for a remark, such as that on a missing line end.
    pub change: Option<Change>,
    /// In the old file and in the new one.
    pub numbers: [Option<usize>; 2],
    pub text: &'a str,
}

const NO_FILE: &str = "/dev/null";

impl File<'_> {
    pub fn is_created(&self) -> bool {
        self.old_name == NO_FILE
    }

    pub fn is_deleted(&self) -> bool {
        self.new_name == NO_FILE
    }

    pub fn path(&self) -> &str {
        if self.is_deleted() { self.old_name } else { self.new_name }
    }

    /// Its name, and what became of it unless it was only changed.
    pub fn heading(&self) -> String {
        match self.path() {
            path if self.is_created() => format!("{path} (new)"),
            path if self.is_deleted() => format!("{path} (deleted)"),
            path if path == self.old_name => path.into(),
            path => format!("{} → {path}", self.old_name),
        }
    }

    pub fn count(&self, change: Change) -> usize {
        self.hunks.iter().flatten().filter(|line| line.change == Some(change)).count()
    }
}

/// The next line's number and the lines that are left, in the old file and in the new one.
#[derive(Default)]
struct Cursor([(usize, usize); 2]);

impl Cursor {
    /// From `@@ -3,2 +3 @@`.
    fn of(header: &str) -> Option<Self> {
        let (old, new) = header.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
        let side = |range: &str| {
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            Some((start.parse().ok()?, count.parse().ok()?))
        };
        Some(Self([side(old)?, side(new)?]))
    }

    fn is_in_hunk(&self) -> bool {
        self.0.iter().any(|(_, left)| *left > 0)
    }

    fn step(&mut self, change: Change) -> [Option<usize>; 2] {
        let [old, new] = &mut self.0;
        let take = |(number, left): &mut (usize, usize)| {
            *left = left.saturating_sub(1);
            std::mem::replace(number, number.saturating_add(1))
        };
        [(change != Change::Added).then(|| take(old)), (change != Change::Removed).then(|| take(new))]
    }
}

pub fn parts(diff: &str) -> Vec<Part<'_>> {
    let lines: Vec<_> = diff.lines().collect();
    let mut parts = Vec::new();
    let mut cursor = Cursor::default();
    let mut rest = &lines[..];
    while let [line, later @ ..] = rest {
        rest = later;
        if let Some(file) = header(line, later).filter(|_| !cursor.is_in_hunk()) {
            parts.push(Part::File(file));
            rest = &later[1..];
        } else if let Some(start) = Cursor::of(line) {
            cursor = start;
            last_file(&mut parts).hunks.push(Vec::new());
        } else if let Some(line) = diff_line(line, &mut cursor) {
            match &mut last_file(&mut parts).hunks[..] {
                [.., hunk] => hunk.push(line),
                [] => last_file(&mut parts).hunks.push(vec![line]),
            }
        } else {
            cursor = Cursor::default();
            parts.push(Part::Remark(line));
        }
    }
    parts
}

fn header<'a>(line: &'a str, later: &[&'a str]) -> Option<File<'a>> {
    let old = line.strip_prefix("--- ")?;
    let new = later.first()?.strip_prefix("+++ ")?;
    let (old_name, new_name) = match (old.strip_prefix("a/"), new.strip_prefix("b/")) {
        (Some(old), Some(new)) if old == new => (old, new),
        _ => (old, new),
    };
    Some(File { old_name, new_name, hunks: Vec::new() })
}

fn last_file<'a, 'b>(parts: &'b mut Vec<Part<'a>>) -> &'b mut File<'a> {
    if !matches!(parts.last(), Some(Part::File(_))) {
        parts.push(Part::File(File::default()));
    }
    let Some(Part::File(file)) = parts.last_mut() else { unreachable!("it has just been added") };
    file
}

fn diff_line<'a>(line: &'a str, cursor: &mut Cursor) -> Option<DiffLine<'a>> {
    let change = match line.chars().next() {
        Some('\\') => return Some(DiffLine { change: None, numbers: [None; 2], text: line }),
        Some('+') => Change::Added,
        Some('-') => Change::Removed,
        Some(' ') => Change::Same,
        None if cursor.is_in_hunk() => Change::Same,
        _ => return None,
    };
    let text = line.get(1..).unwrap_or_default();
    let own_number = || text.split_once('|').and_then(|(number, text)| Some((number.trim().parse().ok()?, text)));
    let (numbers, text) = if cursor.is_in_hunk() {
        (cursor.step(change), text)
    } else {
        own_number().map_or(([None; 2], text), |(number, text)| ([Some(number); 2], text))
    };
    Some(DiffLine { change: Some(change), numbers, text })
}
