//! HTML as Markdown. A small page can take vast time and memory to parse, so this is work for the extractor.

use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use super::extractor;
use crate::base::text::head;

const SECONDS: u64 = 30;
/// The converter recurses once for each level of nesting. Browsers, too, stop at 512.
const DEPTH_LIMIT: usize = 512;
const CONVERTER_STACK: usize = 32 << 20;
/// The parser's time grows with the square of the nesting, so this much of a page is tried first.
const SAMPLE: usize = 8 << 10;

pub fn markdown(html: &str, cancel: &CancellationToken) -> Result<String> {
    extractor::run(&["html".as_ref()], extractor::input(html.as_bytes())?, SECONDS, cancel)
}

/// The extractor's side.
pub fn extract(input: impl Read, output: &mut impl Write) -> Result<()> {
    let html = std::io::read_to_string(input)?;
    let converter = std::thread::Builder::new().stack_size(CONVERTER_STACK).spawn(move || convert(&html))?;
    let markdown = converter.join().ok().context("the converter failed.")??;
    ensure!(markdown.len() as u64 <= extractor::TEXT_LIMIT, "its text is over {} MiB.", extractor::TEXT_LIMIT >> 20);
    Ok(output.write_all(markdown.as_bytes())?)
}

fn convert(html: &str) -> Result<String> {
    let unread = vec!["script", "style", "noscript", "template", "svg", "iframe"];
    let converter = htmd::HtmlToMarkdown::builder().skip_tags(unread).build();
    let parse = |html| {
        let tree = converter.html_to_tree(html)?;
        let mut level = vec![tree.root()];
        for _ in 0..DEPTH_LIMIT {
            level = level
                .iter()
                .flat_map(|node| std::iter::successors(node.first_child(), |child| child.next_sibling()))
                .collect();
        }
        ensure!(level.is_empty(), "it nests over {DEPTH_LIMIT} deep.");
        drop(level);
        Ok(tree)
    };
    parse(head(html, SAMPLE))?;
    Ok(converter.convert(&parse(html)?)?)
}
