//! Text that is not UTF-8: which encoding it is in, and what to tell the model about that.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_8859_2, ISO_8859_15, WINDOWS_1250, WINDOWS_1252, WINDOWS_1254};

/// With fewer bytes outside ASCII, the detector has too little to go on.
const LEAST_EVIDENCE: usize = 12;
const SAMPLE_BYTES: usize = 8 << 10;

/// How the bytes of a file that is not UTF-8 become its text.
#[derive(Clone, Copy)]
pub enum Decoding {
    /// A byte order mark names the encoding.
    Marked(&'static Encoding),
    Detected(&'static Encoding),
    /// No other encoding is known to fit, and Windows-1252 has a character for every byte.
    Fallback,
    /// It is UTF-8 but for a few bytes, which are shown as Windows-1252.
    StrayBytes,
}

impl Decoding {
    pub fn note(self) -> String {
        match self {
            Self::Marked(encoding) => format!("[Not UTF-8 but {}. Edits keep that encoding.]", encoding.name()),
            Self::Detected(encoding) => format!(
                "[Not UTF-8: it seems to be {0}, and is shown so. Edits keep the other bytes, and write new text in \
                 {0}. If the text looks wrong, add only ASCII.]",
                encoding.name()
            ),
            Self::Fallback => "[Not UTF-8: it is shown as Windows-1252 (Latin-1). Edits keep the other bytes, and \
                write new text in Windows-1252. If the text looks wrong, it is in another encoding: add only ASCII.]"
                .into(),
            Self::StrayBytes => "[Not UTF-8 throughout: stray bytes are shown as Windows-1252. Edits keep them, and \
                write new text in UTF-8.]"
                .into(),
        }
    }
}

/// For text that cannot be edited, and is decoded a line at a time.
pub const UNDECODED_NOTE: &str =
    "[Not UTF-8: other bytes are shown as Windows-1252. If the text looks wrong, convert it with iconv.]";

/// Whether `bytes` are in another encoding, as opposed to UTF-8 with a stray byte.
pub fn is_legacy(bytes: &[u8]) -> bool {
    let stray: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let wide = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii());
    stray > 0 && stray > wide.count()
}

/// The likeliest encoding and the text in it, if that text would be saved as the very same bytes.
pub fn detect(bytes: &[u8]) -> Option<(&'static Encoding, String)> {
    let encoding = guess(bytes).filter(|encoding| *encoding != WINDOWS_1252)?;
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes)?;
    (encoding.encode(&text).0 == bytes).then(|| (encoding, text.into_owned()))
}

fn guess(bytes: &[u8]) -> Option<&'static Encoding> {
    let telling_lines = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.is_ascii());
    let sample: Vec<u8> = telling_lines.flatten().copied().take(SAMPLE_BYTES).collect();
    if sample.iter().filter(|byte| !byte.is_ascii()).count() < LEAST_EVIDENCE {
        return None;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, false);
    Some(detector.guess(None, Utf8Detection::Deny))
}

/// For a file that is shown as Windows-1252, which it may not be. It fails if the file's readers might see other
/// characters than those of `text`. One that the file already has is safe, and so is one on which the Latin encodings agree.
pub fn encode_for_fallback(text: &str, file: &[u8]) -> Result<Vec<u8>> {
    let bytes = encode(text, WINDOWS_1252)?;
    // Latin text has few such bytes in a row.
    let may_be_latin = || !file.windows(3).any(|run| run.iter().all(|byte| !byte.is_ascii()));
    let is_agreed = |byte: u8| {
        let reading = |encoding: &'static Encoding| encoding.decode_without_bom_handling(&[byte]).0.into_owned();
        [ISO_8859_2, ISO_8859_15, WINDOWS_1250, WINDOWS_1254].into_iter().all(|it| reading(it) == reading(WINDOWS_1252))
    };
    let new: BTreeSet<u8> = bytes.iter().copied().filter(|byte| !byte.is_ascii()).collect();
    let is_safe = |byte: &u8| file.contains(byte) || (is_agreed(*byte) && may_be_latin());
    let doubtful: Vec<_> = new.into_iter().filter(|byte| !is_safe(byte)).take(5).collect();
    if !doubtful.is_empty() && guess(file) != Some(WINDOWS_1252) {
        bail!(
            "The file is not UTF-8, and its text does not show which encoding it is in, so `{}` might be read as \
             something else. Use an escape sequence, or convert the file with iconv first.",
            WINDOWS_1252.decode_without_bom_handling(&doubtful).0
        );
    }
    Ok(bytes)
}

/// Fails, naming some of them, if `text` has characters that `encoding` lacks.
pub fn encode(text: &str, encoding: &'static Encoding) -> Result<Vec<u8>> {
    let (bytes, _, is_lossy) = encoding.encode(text);
    if is_lossy {
        let unfit: String = text.chars().filter(|c| encoding.encode(&c.to_string()).2).take(5).collect();
        bail!(
            "The file is not UTF-8. Read as {}, it cannot hold `{unfit}`. \
             Use an escape sequence, or convert the file with iconv first.",
            encoding.name()
        );
    }
    Ok(bytes.into_owned())
}

/// Drops the rest of a character that began earlier.
pub fn without_cut_start(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count()..]
}

/// Drops the start of a character that ends later.
pub fn without_cut_end(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len())]
}
