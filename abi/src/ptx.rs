//! The PTX that follows a cubin, from which the driver makes code for a GPU that the cubin does not run on.
//!
//! An object has one piece, and a linked image has those of all its objects. Each is deflated, and ends in its
//! length and [`MAGIC`]. Tools that read the cubin never look past its sections.

use anyhow::{Result, anyhow};

const MAGIC: &[u8; 8] = b"BerthPTX";
/// Higher ones cost more time than they save space.
const LEVEL: u8 = 3;

/// What to append to the cubin of this text.
pub fn piece(text: &[u8]) -> Vec<u8> {
    let packed = miniz_oxide::deflate::compress_to_vec(text, LEVEL);
    [&packed[..], &(packed.len() as u64).to_le_bytes(), MAGIC].concat()
}

/// The rest, and the last piece's deflated text.
fn split_last(image: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, length) = image.strip_suffix(MAGIC)?.split_last_chunk()?;
    rest.split_at_checked(rest.len().checked_sub(u64::from_le_bytes(*length) as usize)?)
}

/// The cubin, and its pieces.
pub fn split(image: &[u8]) -> (&[u8], &[u8]) {
    let mut cubin = image;
    while let Some((rest, _)) = split_last(cubin) {
        cubin = rest;
    }
    image.split_at(cubin.len())
}

/// The text of each piece, in order.
pub fn texts(mut image: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut texts = Vec::new();
    while let Some((rest, packed)) = split_last(image) {
        let text = miniz_oxide::inflate::decompress_to_vec(packed);
        texts.push(text.map_err(|error| anyhow!("damaged PTX: {error}"))?);
        image = rest;
    }
    texts.reverse();
    Ok(texts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_come_back_in_order() {
        let pieces = [piece(b"first"), piece(b""), piece(b"last BerthPTX")].concat();
        let image = [b"cubin", &pieces[..]].concat();
        assert_eq!(split(&image), (&b"cubin"[..], &pieces[..]));
        assert_eq!(texts(&image).unwrap(), [&b"first"[..], b"", b"last BerthPTX"]);
    }

    #[test]
    fn a_cubin_alone_has_none() {
        for cubin in [&b"cubin"[..], b"too long BerthPTX"] {
            assert_eq!(split(cubin), (cubin, &[][..]));
        }
    }
}
