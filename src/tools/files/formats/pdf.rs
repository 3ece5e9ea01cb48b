//! The text of a PDF, page by page.

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, ensure};
use pdf_extract::{Document, PlainTextOutput, output_doc_page};
use tokio_util::sync::CancellationToken;

use super::extractor::{self, TEXT_LIMIT};
use crate::base::text::inert;

const SECONDS: u64 = 60;

pub fn is_pdf(start: &[u8]) -> bool {
    start.starts_with(b"%PDF-")
}

pub fn text(bytes: &[u8], cancel: &CancellationToken) -> Result<String> {
    extractor::run(&["pdf".as_ref()], extractor::input(bytes)?, SECONDS, cancel)
}

/// The extractor's side.
pub fn extract(mut input: impl Read, output: &mut impl Write) -> Result<()> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    let document = Document::load_mem(&bytes).map_err(|error| anyhow!("it is a damaged PDF ({error})."))?;
    // Loading has already tried the empty password.
    ensure!(!document.is_encrypted(), "it needs a password. Make an open copy with `qpdf --decrypt --password=…`.");
    let pages = document.get_pages().len() as u32;
    ensure!(pages > 0, "it is a damaged PDF, with no pages.");
    let mut length = 0;
    let mut has_text = false;
    for number in 1..=pages {
        let mut text = String::new();
        let parse = || output_doc_page(&document, &mut PlainTextOutput::new(&mut text), number);
        // The parser panics on whatever it does not know, and the other pages may be fine.
        let is_whole = matches!(catch_unwind(AssertUnwindSafe(parse)), Ok(Ok(())));
        let text = tidy(&text);
        length += text.len() as u64;
        ensure!(length <= TEXT_LIMIT, "its text is over the limit of {} MiB.", TEXT_LIMIT >> 20);
        let note = match (is_whole, text.is_empty()) {
            (false, _) => ": cannot be read in full; try pdftotext",
            (true, true) => ": no text",
            (true, false) => "",
        };
        has_text |= !is_whole || !text.is_empty();
        write!(output, "[Page {number} of {pages}{note}]\n{text}")?;
    }
    if !has_text {
        writeln!(output, "[It may be a scan. Make images of its pages with `pdftoppm -png`, and read those.]")?;
    }
    Ok(())
}

/// Blank lines say little here, since the parser puts one between any two widely spaced lines.
fn tidy(page: &str) -> String {
    let lines = page.lines().map(str::trim).filter(|line| !line.is_empty());
    let text: String = lines.flat_map(|line| [line, "\n"]).collect();
    let ligatures = [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl")];
    ligatures.iter().fold(inert(&text).into(), |text, (ligature, letters)| text.replace(*ligature, letters))
}
