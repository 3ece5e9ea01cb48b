//! The `[path#TAG]` line that stands above the rows of a file, in results and in patches.

/// The path in a copied `[path#TAG]` header, or else all of `written`.
pub fn untagged(written: &str) -> &str {
    parse_header(written).filter(|(_, tag)| tag.is_some()).map_or(written, |(path, _)| path)
}

/// The path and tag of a `[path#TAG]` line.
pub fn parse_header(line: &str) -> Option<(&str, Option<u16>)> {
    let inside = line.strip_prefix('[')?.strip_suffix(']')?.trim();
    let tagged = inside.rsplit_once('#').filter(|(_, tag)| tag.len() == 4);
    let tagged = tagged.and_then(|(path, tag)| Some((path, Some(u16::from_str_radix(tag, 16).ok()?))));
    Some(tagged.unwrap_or((inside, None)))
}
