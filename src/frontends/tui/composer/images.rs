//! Images on their way into the draft, from a pasted path or from the clipboard.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::chips::Content;
use super::{News, Reporter};
use crate::base::dirs::{Dirs, variable};
use crate::base::files;
use crate::base::process::descriptors;
use crate::conversation::image;

const PATHS_BYTES: usize = 8 << 10;
const CLIPBOARD_WAIT: Duration = Duration::from_secs(5);

/// Each image file as it was written and as a path, if a paste names such files and says nothing else.
pub fn named_in(paste: &str, dirs: &Dirs) -> Vec<(String, PathBuf)> {
    let path = |word: &str| {
        let path = match word.starts_with("file://") {
            true => reqwest::Url::parse(word).ok()?.to_file_path().ok()?,
            false => dirs.resolve(word),
        };
        let extension = path.extension()?.to_str()?.to_lowercase();
        // A bare name is more likely a word of the prompt.
        let is_path = word.contains(std::path::is_separator) && !word.starts_with("http") && !word.contains('\n');
        (is_path && ["png", "jpg", "jpeg", "gif", "webp"].contains(&&*extension)).then_some(path)
    };
    if paste.len() > PATHS_BYTES {
        return Vec::new();
    }
    let each = shell_words(paste).into_iter().map(|(written, word)| Some((written, path(&word)?)));
    let whole = || Some(vec![(paste.into(), path(paste.trim()).filter(|_| paste.starts_with(['/', '~']))?)]);
    each.collect::<Option<_>>().or_else(whole).unwrap_or_default()
}

/// Terminals quote a dragged file as a shell would. Gives each word as written, blanks included, and as meant.
fn shell_words(text: &str) -> Vec<(String, String)> {
    let mut words: Vec<(String, String)> = Vec::new();
    let mut quote = None;
    let mut is_escaped = false;
    let mut has_ended = false;
    for character in text.chars() {
        if words.is_empty() || (has_ended && !character.is_whitespace()) {
            words.push(Default::default());
            has_ended = false;
        }
        let Some((written, word)) = words.last_mut() else { break };
        written.push(character);
        match character {
            _ if std::mem::take(&mut is_escaped) => word.push(character),
            '\\' if cfg!(unix) && quote.is_none() => is_escaped = true,
            '\'' | '"' if quote.is_none() => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            _ if quote.is_none() && character.is_whitespace() => has_ended = !word.is_empty(),
            _ => word.push(character),
        }
    }
    words
}

/// If there is no image to be had, the chip turns back into what was pasted.
pub fn load_file(label: String, written: String, path: PathBuf, reporter: Reporter) {
    std::thread::spawn(move || {
        let read = files::read_bytes(&path, image::FILE_LIMIT);
        let content = match read.and_then(|bytes| bytes.map(|bytes| image::admit(&bytes)).transpose()) {
            Ok(Some(image)) => Content::Image(image),
            Ok(None) => Content::Text(written),
            Err(error) => {
                let _ = reporter.send(News::Trouble(format!("Cannot attach {}: {error:#}", path.display())));
                Content::Text(written)
            }
        };
        let _ = reporter.send(News::Loaded { label, content });
    });
}

pub fn load_clipboard(label: String, reporter: Reporter) {
    tokio::spawn(async move {
        let content = clipboard().await.unwrap_or_else(|error| {
            let _ = reporter.send(News::Trouble(format!("Cannot paste: {error:#}")));
            Content::Text(String::new())
        });
        let _ = reporter.send(News::Loaded { label, content });
    });
}

/// The image on the clipboard, or else its text.
async fn clipboard() -> Result<Content> {
    let (readers, package): (&[&[&str]], _) = if cfg!(target_os = "macos") {
        (&[&["pngpaste", "-"], &["osascript", "-e", "the clipboard as «class PNGf»"], &["pbpaste"]], "pngpaste")
    } else if cfg!(windows) {
        const IMAGE: &str = "Add-Type -AssemblyName System.Drawing; $png = [IO.MemoryStream]::new(); \
            (Get-Clipboard -Format Image).Save($png, [Drawing.Imaging.ImageFormat]::Png); \
            $png.WriteTo([Console]::OpenStandardOutput())";
        const TEXT: &str = "$text = [Text.Encoding]::UTF8.GetBytes((Get-Clipboard -Raw)); \
            [Console]::OpenStandardOutput().Write($text, 0, $text.Length)";
        (&[&["powershell", "-NoProfile", "-c", IMAGE], &["powershell", "-NoProfile", "-c", TEXT]], "Windows PowerShell")
    } else if variable("WAYLAND_DISPLAY").is_some() {
        (&[&["wl-paste", "--type", "image"], &["wl-paste", "--no-newline"]], "wl-clipboard")
    } else if variable("DISPLAY").is_some() {
        let image: &[&str] = &["xclip", "-selection", "clipboard", "-o", "-t", "image/png"];
        (&[image, &["xclip", "-selection", "clipboard", "-o"]], "xclip")
    } else {
        bail!("there is no display for wl-paste or xclip to ask. Paste the image's path instead");
    };
    let mut missing = 0;
    for (index, reader) in readers.iter().enumerate() {
        let output = tokio::time::timeout(CLIPBOARD_WAIT, output_of(reader)).await;
        let Some(bytes) = output.with_context(|| format!("{} did not answer", reader[0]))?? else {
            missing += 1;
            continue;
        };
        let bytes = from_apple_script(&bytes).unwrap_or(bytes);
        if image::is_image(&bytes) {
            return Ok(Content::Image(tokio::task::spawn_blocking(move || image::admit(&bytes)).await??));
        } else if index + 1 == readers.len() && !bytes.is_empty() && !bytes.contains(&0) {
            return Ok(Content::Text(files::decode(&bytes)));
        }
    }
    ensure!(missing < readers.len(), "{} is missing. Install {package}, or paste the image's path", readers[0][0]);
    bail!("the clipboard holds no text, and no PNG, JPEG, GIF or WebP image")
}

/// `None` if there is no such program, and nothing if it fails.
async fn output_of(reader: &[&str]) -> Result<Option<Vec<u8>>> {
    let mut command = Command::new(reader[0]);
    command.args(&reader[1..]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    if cfg!(target_os = "macos") {
        // `pbpaste` writes in the encoding of the locale.
        command.env("LC_ALL", "en_US.UTF-8");
    }
    let mut child = match descriptors::in_turn(|| command.spawn()) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.with_context(|| format!("{} does not start", reader[0]))?,
    };
    let mut bytes = Vec::new();
    child.stdout.take().expect("it is piped").take(image::FILE_LIMIT + 1).read_to_end(&mut bytes).await?;
    ensure!(bytes.len() as u64 <= image::FILE_LIMIT, "the clipboard holds more than {} MiB", image::FILE_LIMIT >> 20);
    Ok(Some(if child.wait().await?.success() { bytes } else { Vec::new() }))
}

/// AppleScript prints data in hexadecimal.
fn from_apple_script(output: &[u8]) -> Option<Vec<u8>> {
    let digits = output.trim_ascii().strip_prefix("«data PNGf".as_bytes())?.strip_suffix("»".as_bytes())?;
    digits.chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn paths_are_read_as_terminals_write_them() {
        let dirs = Dirs { cwd: "/w".into(), home: "/h".into(), agent: "/a".into() };
        let cases: [(&str, &[&str]); 7] = [
            (r"/p/my\ shot.PNG ", &["/p/my shot.PNG"]),
            (r"'/p/it'\''s.png' ~/b.jpg", &["/p/it's.png", "/h/b.jpg"]),
            ("file:///p/a%20%E7%95%8C.webp\n", &["/p/a 界.webp"]),
            ("/p/Screen Shot.png", &["/p/Screen Shot.png"]),
            ("look at /p/a.png", &[]),
            ("logo.png", &[]),
            ("https://example.com/a.png", &[]),
        ];
        for (paste, paths) in cases {
            let (written, found): (String, Vec<_>) = named_in(paste, &dirs).into_iter().unzip();
            assert_eq!(found, paths.iter().map(PathBuf::from).collect::<Vec<_>>());
            assert!(found.is_empty() || written == paste);
        }
    }

    #[test]
    fn apple_script_data_becomes_bytes() {
        assert_eq!(from_apple_script("«data PNGf89504E47»\n".as_bytes()).unwrap(), b"\x89PNG");
    }
}
