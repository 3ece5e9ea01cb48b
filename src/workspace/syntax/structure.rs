//! What a tree says about lines: where it is broken, where a block ends, and what can be folded. Lines count from 0.

use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ast_grep_language::LanguageExt;
use pulldown_cmark::{Event, Tag};
use tree_sitter::{Node, ParseOptions, ParseState, Parser, Point, Tree};

use super::{Language, SIZE_LIMIT, unsupported};

/// Recovering from errors can take very long.
const TIME_LIMIT: Duration = Duration::from_secs(2);
const SMALLEST_BODY: usize = 4;
const SMALLEST_LITERAL: usize = 20;
/// Runs of items with no bracket of their own, which therefore start where their first item does.
const RUNS: &[&str] =
    &["block", "body_statement", "statement_list", "block_mapping", "block_sequence", "block_node", "document"];

fn parse(path: &Path, text: &str) -> Option<Tree> {
    let language = Language::of(path).filter(|_| text.len() <= SIZE_LIMIT)?;
    let mut parser = Parser::new();
    let end = Instant::now() + TIME_LIMIT;
    parser.set_language(&language.grammar().get_ts_language()).ok()?;
    let mut watch =
        |_: &ParseState| if Instant::now() > end { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let options = ParseOptions::new().progress_callback(&mut watch);
    parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options))
}

fn lines(node: Node) -> Range<usize> {
    node.start_position().row..node.end_position().row + usize::from(node.end_position().column > 0)
}

/// The line and the nature of the first error. `Ok(None)` if there is none, and an error if that cannot be told.
pub fn first_error(path: &Path, text: &str) -> Result<Option<(usize, String)>> {
    let tree = parse(path, text).context("It cannot be parsed")?;
    let mut node = tree.root_node();
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    let what = if node.is_missing() { format!("`{}` is missing", node.kind()) } else { "unexpected text".into() };
    Ok(tree.root_node().has_error().then(|| (node.start_position().row, what)))
}

/// The lines of the construct that opens on `line`.
pub fn block(path: &Path, text: &str, line: usize) -> Result<Range<usize>> {
    if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")) {
        return section(text, line).context("that line is no heading.");
    }
    Language::of(path).with_context(|| unsupported("this file"))?;
    let tree = parse(path, text).context("the file is too large to parse.")?;
    let column =
        text.lines().nth(line).and_then(|row| row.find(|c: char| !c.is_whitespace())).context("that line is blank.")?;
    let start = Point::new(line, column);
    let root = tree.root_node();
    let mut node = root.descendant_for_point_range(start, Point::new(line, column + 1)).unwrap_or(root);
    let is_run = |node: &Node| RUNS.contains(&node.kind()) && node.child(0).is_some_and(|first| first.is_named());
    while let Some(parent) = node.parent().filter(|it| it.start_position() == start && *it != root && !is_run(it)) {
        node = parent;
    }
    ensure!(node.start_position() == start && node.is_named(), "no block opens on that line.");
    // Rust's attributes and doc comments, and TypeScript's decorators, stand beside what they belong to.
    let leads = |node: &Node| {
        matches!(node.kind(), "attribute_item" | "decorator") || node.child_by_field_name("outer").is_some()
    };
    while let Some(next) = node.next_named_sibling().filter(|_| leads(&node)) {
        node = next;
    }
    ensure!(!node.has_error(), "the block has a syntax error, so its end is not certain.");
    let block = line..lines(node).end;
    ensure!(block.len() > 1, "what starts on that line also ends there.");
    Ok(block)
}

/// A Markdown heading and all below it.
fn section(text: &str, line: usize) -> Option<Range<usize>> {
    let line_of = |at: usize| memchr::memchr_iter(b'\n', &text.as_bytes()[..at]).count();
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let mut headings = pulldown_cmark::Parser::new(text).into_offset_iter().filter_map(|(event, bytes)| match event {
        Event::Start(Tag::Heading { level, .. }) => Some((bytes.start, level)),
        _ => None,
    });
    let (_, level) = headings.find(|(at, _)| *at == start)?;
    let end = headings.find(|(_, other)| *other <= level).map_or(text.len(), |(at, _)| at);
    Some(line..line_of(text[..end].trim_end().len()) + 1)
}

/// The insides of functions and of long literals, in order.
pub fn folds(path: &Path, text: &str) -> Vec<Range<usize>> {
    let Some(tree) = parse(path, text) else { return Vec::new() };
    let mut cursor = tree.walk();
    let mut folds = Vec::<Range<usize>>::new();
    loop {
        let fold = fold(cursor.node(), text).filter(|fold| folds.last().is_none_or(|last| last.end <= fold.start));
        let descends = fold.is_none() && lines(cursor.node()).len() > SMALLEST_BODY;
        folds.extend(fold);
        if !(descends && cursor.goto_first_child()) {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return folds;
                }
            }
        }
    }
}

fn fold(node: Node, text: &str) -> Option<Range<usize>> {
    let inside = |node: Node| lines(node).start + 1..lines(node).end.saturating_sub(1);
    // Data is what a data file is read for.
    let is_code = node.language().id_for_node_kind("identifier", true) != 0;
    if is_code && matches!(node.kind(), "array" | "array_expression" | "list" | "dictionary" | "initializer_list") {
        return Some(inside(node)).filter(|inside| inside.len() >= SMALLEST_LITERAL);
    }
    let is_function =
        ["func", "method", "constructor", "lambda", "closure"].iter().any(|word| node.kind().contains(word));
    let body = node.child_by_field_name("body").filter(|_| is_function)?;
    let has_own_lines = !text[body.byte_range()].starts_with('{') && lines(body).start > lines(node).start;
    Some(if has_own_lines { lines(body) } else { inside(body) }).filter(|inside| inside.len() >= SMALLEST_BODY)
}
