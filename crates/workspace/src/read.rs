//! A file as the model sees it: a page of numbered lines, an image, or a folder's entries.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs_io::DecodeReaderBytesBuilder;
use imagesize::ImageType;
use lathe_protocol::{FileVersion, Image};

use crate::versions::Stamp;
use crate::{FileError, MAX_EDITABLE_BYTES, Problem, Workspace};

const PAGE_LINES: u64 = 2000;
const PAGE_BYTES: usize = 50 * 1024;
const LINE_BYTES: u64 = 16 * 1024;
const FOLDER_ENTRIES: usize = 500;
/// Anthropic's limits, the strictest: 5 MiB once encoded, and 8,000 pixels a side.
const IMAGE_BYTES: u64 = (5 << 20) / 4 * 3;
const IMAGE_PIXELS: usize = 8000;
const IMAGE_EXTENSIONS: &[&str] = &["png", "jpg", "jpeg", "gif", "webp"];

#[derive(Clone, Copy, Debug, Default)]
pub struct PageRange {
    /// The first line, counted from 1.
    pub offset: Option<u64>,
    pub limit: Option<u64>,
}

#[derive(Debug, Default)]
pub struct Page {
    pub text: String,
    pub image: Option<Image>,
    pub version: Option<FileVersion>,
}

impl Workspace {
    /// `path` is resolved. Memory does not grow with the file.
    pub fn read(&self, path: &Path, range: PageRange, takes_images: bool) -> Result<Page, FileError> {
        self.read_page(path, range, takes_images).map_err(|problem| self.error(path, problem))
    }

    fn read_page(&self, path: &Path, range: PageRange, takes_images: bool) -> Result<Page, Problem> {
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            return Ok(Page { text: list(path)?, ..Page::default() });
        }
        if !metadata.is_file() {
            return Err(Problem::NotAFile);
        }
        let mut file = Hashing { file: File::open(path)?, hasher: blake3::Hasher::new() };
        let editable = metadata.len() <= MAX_EDITABLE_BYTES;
        let mut page = match media_type(&mut file.file, path)? {
            Some(_) if !takes_images => return Err(Problem::Image("an image, which this model cannot see".into())),
            Some(media_type) => read_image(&mut file, media_type, metadata.len())?,
            None => Page { text: read_lines(&mut file, range, editable)?, ..Page::default() },
        };
        page.version =
            editable.then(|| self.versions.record(path, Some(file.hasher.finalize()), Some(Stamp::of(&metadata))));
        Ok(page)
    }
}

/// Hashes exactly the bytes that were shown, whatever happens to the file meanwhile.
struct Hashing {
    file: File,
    hasher: blake3::Hasher,
}

impl Read for Hashing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}

/// The content decides, since a provider rejects the whole request for one false image.
fn media_type(file: &mut File, path: &Path) -> Result<Option<&'static str>, Problem> {
    let mut header = Vec::new();
    file.take(32).read_to_end(&mut header)?;
    file.rewind()?;
    match imagesize::image_type(&header) {
        Ok(ImageType::Png) => Ok(Some("image/png")),
        Ok(ImageType::Jpeg) => Ok(Some("image/jpeg")),
        Ok(ImageType::Gif) => Ok(Some("image/gif")),
        Ok(ImageType::Webp) => Ok(Some("image/webp")),
        _ if path
            .extension()
            .is_some_and(|end| IMAGE_EXTENSIONS.iter().any(|image| end.eq_ignore_ascii_case(image))) =>
        {
            let start = String::from_utf8_lossy(&header);
            Err(Problem::Image(format!("not an image, in spite of its name; it starts with {start:?}")))
        }
        _ => Ok(None),
    }
}

fn read_image(file: &mut impl Read, media_type: &str, length: u64) -> Result<Page, Problem> {
    let too_large = || Problem::Image("the image is over 3.75 MiB or 8,000 pixels a side; read a smaller copy".into());
    if length > IMAGE_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let size = imagesize::blob_size(&bytes).map_err(|_| Problem::Image("the image is damaged".into()))?;
    if size.width.max(size.height) > IMAGE_PIXELS {
        return Err(too_large());
    }
    let image = Image { media_type: media_type.into(), base64: BASE64_STANDARD.encode(bytes) };
    Ok(Page { text: format!("An image of {}x{} pixels.", size.width, size.height), image: Some(image), version: None })
}

fn read_lines(file: &mut impl Read, range: PageRange, to_the_end: bool) -> Result<String, Problem> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut reader = BufReader::with_capacity(64 * 1024, decoded);
    let first = range.offset.unwrap_or(1).max(1);
    let last = first.saturating_add(range.limit.filter(|limit| *limit > 0).unwrap_or(PAGE_LINES) - 1);
    let mut passed = 0;
    while passed + 1 < first && reader.skip_until(b'\n')? > 0 {
        passed += 1;
    }
    let (mut text, mut line) = (String::new(), Vec::new());
    while passed < last && text.len() < PAGE_BYTES && reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)? > 0
    {
        if line.contains(&0) && passed < first + 10 {
            return Err(Problem::Binary);
        }
        passed += 1;
        let content = line.strip_suffix(b"\n").map(|content| content.strip_suffix(b"\r").unwrap_or(content));
        let _ = write!(text, "{passed}\t{}", String::from_utf8_lossy(content.unwrap_or(&line)));
        if content.is_none()
            && let rest @ 2.. = reader.skip_until(b'\n')?
        {
            let _ = write!(text, " [… {rest} more bytes on this line; search_files or run_command can show them]");
        }
        text.push('\n');
        line.clear();
    }
    if text.is_empty() {
        return if passed == 0 {
            Ok("The file is empty.".into())
        } else {
            Err(Problem::PastTheEnd { offset: first, lines: passed })
        };
    }
    if !reader.fill_buf()?.is_empty() {
        let mut lines = passed;
        while to_the_end && reader.skip_until(b'\n')? > 0 {
            lines += 1;
        }
        let of = if to_the_end { format!(" of {lines}") } else { String::new() };
        let _ = write!(text, "[Lines {first}-{passed}{of}. To go on, use offset {}.]", passed + 1);
    }
    Ok(text)
}

fn list(folder: &Path) -> io::Result<String> {
    let name = |entry: fs::DirEntry| {
        let slash = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
        format!("{}{slash}", entry.file_name().display())
    };
    let mut names: Vec<_> = fs::read_dir(folder)?.flatten().take(FOLDER_ENTRIES + 1).map(name).collect();
    let more = names.split_off(FOLDER_ENTRIES.min(names.len()));
    names.sort();
    let more = if more.is_empty() { "" } else { "\n[There are more; use search_files with a glob.]" };
    Ok(format!("A folder with:\n{}{more}", if names.is_empty() { "nothing".into() } else { names.join("\n") }))
}
