//! The readers on generated files, whole and damaged.

use std::io::{self, Cursor, Read, Seek, Write};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::error::Error;
use crate::input::Encoding;

const ENCODINGS: [Encoding; 6] =
    [Encoding::U8, Encoding::S16, Encoding::S24, Encoding::S32, Encoding::F32, Encoding::F64];

fn chunk(name: &[u8], size: u32, body: &[u8]) -> Vec<u8> {
    [name, &size.to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

/// With chunks of `junk` bytes before and after the samples. RF64 and BW64 keep the length in `ds64`.
fn wav(magic: &[u8], format: Format, extensible: bool, junk: usize, data: &[u8]) -> Vec<u8> {
    let tag = if matches!(format.encoding, Encoding::F32 | Encoding::F64) { 3 } else { 1 };
    let (channels, stride, bits) =
        (format.channels as u16, format.stride() as u16, 8 * format.encoding.bytes() as u16);
    let (low, high) = (format.rate_hz as u16, (format.rate_hz >> 16) as u16);
    let mut fields = vec![if extensible { 0xFFFE } else { tag }, channels, low, high, 0, 0, stride, bits];
    if extensible {
        fields.extend([22, bits, 0, 0, tag, 0, 0, 0, 0, 0, 0, 0]);
    }
    let (size, sizes) = match magic {
        b"RIFF" => (data.len() as u32, Vec::new()),
        _ => (u32::MAX, chunk(b"ds64", 24, bytemuck::cast_slice(&[0, data.len() as u64, 0]))),
    };
    let described = chunk(b"fmt ", 2 * fields.len() as u32, bytemuck::cast_slice(&fields));
    let junk = chunk(b"JUNK", junk as u32, &vec![7; junk]);
    [magic, b"\xFF\xFF\xFF\xFFWAVE", &sizes, &junk, &described, &chunk(b"data", size, data), &junk].concat()
}

/// Gives at most so many bytes at a time, as a pipe does.
struct Trickle(Cursor<Vec<u8>>, usize);

impl Read for Trickle {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(self.1 as u64).read(bytes)
    }
}

/// Its format, samples and warnings. With `trickle` it comes through a pipe.
fn read(file: &[u8], trickle: Option<usize>, block_len: usize) -> Result<(Format, Vec<u8>, Vec<String>)> {
    let source = match trickle {
        Some(bytes) => Source::Stream(Box::new(Trickle(Cursor::new(file.to_vec()), bytes))),
        None => {
            let mut on_disk = tempfile::tempfile().unwrap();
            on_disk.write_all(file).and_then(|()| on_disk.rewind()).unwrap();
            Source::File(on_disk)
        }
    };
    let mut recording = Recording::recognise("it", source, None)?;
    let (mut all, mut block) = (Vec::new(), vec![0]);
    while !block.is_empty() {
        recording.read(block_len, &mut block)?;
        assert!(block.len() <= block_len * recording.format.stride());
        assert!(block.len().is_multiple_of(recording.format.stride()));
        all.extend(&block);
    }
    Ok((recording.format, all, recording.warnings()))
}

/// The first frames of the demo.
fn short_flac() -> Vec<u8> {
    include_bytes!("../../../assets/demo/scene.flac")[..60_000].to_vec()
}

prop_compose! {
    /// Its format, its samples, the file, and where the samples begin in that.
    fn any_wav()(
        magic in prop::sample::select(&[b"RIFF", b"RF64", b"BW64"][..]),
        (rate_hz, channels, encoding) in (8000..=192_000u32, 1..=64usize, prop::sample::select(&ENCODINGS[..])),
        (extensible, junk, len) in (any::<bool>(), 0..100usize, 2..40usize),
    ) -> (Format, Vec<u8>, Vec<u8>, usize) {
        let format = Format::new(rate_hz, channels, encoding);
        // Bytes below 64 make no NaN.
        let data: Vec<u8> = (0..len * format.stride()).map(|index| (index % 61) as u8).collect();
        let file = wav(magic, format, extensible, junk, &data);
        let data_at = file.windows(4).position(|name| name == b"data").unwrap() + 8;
        (format, data, file, data_at)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_wav_file_gives_its_samples_however_it_arrives(
        (format, data, file, _) in any_wav(),
        trickle in prop::option::of(1..700usize),
        block_len in 1..50usize,
    ) {
        prop_assert_eq!(read(&file, trickle, block_len).unwrap(), (format, data, Vec::new()));
    }

    #[test]
    fn one_that_is_cut_anywhere_gives_its_whole_samples_or_is_refused((format, data, file, data_at) in any_wav(), share in 0.0..1.0f64) {
        let kept = (share * (data_at + data.len()) as f64) as usize;
        let whole = kept.saturating_sub(data_at) / format.stride() * format.stride();
        match read(&file[..kept], None, 16) {
            Ok((_, samples, warnings)) => prop_assert!(whole > 0 && samples == data[..whole] && warnings.len() == 1),
            Err(error) => prop_assert!(whole == 0 && matches!(error, Error::Input(_)), "{}", error),
        }
    }

    #[test]
    fn samples_beyond_the_length_in_the_header_are_read_with_a_warning(
        (format, data, mut file, data_at) in any_wav(),
        trickle in prop::option::of(1..700usize),
    ) {
        // The bytes above 127 spell no chunk's name.
        let more: Vec<u8> = (0..16 * format.stride()).map(|index| 0x80 + (index % 61) as u8).collect();
        file.splice(data_at + data.len().., more.clone());
        let (_, samples, warnings) = read(&file, trickle, 16).unwrap();
        prop_assert!(samples == [data, more].concat() && warnings.len() == 1 && warnings[0].contains("is longer"));
    }

    #[test]
    fn a_flipped_bit_costs_a_flac_file_one_frame_and_no_time(share in 0.3..1.0f64, has_length: bool) {
        let mut file = short_flac();
        if !has_length {
            file[22..26].fill(0);
        }
        let (format, whole, _) = read(&file, None, 4096).unwrap();
        let at = (share * file.len() as f64) as usize;
        file[at] ^= 1;
        let (_, samples, warnings) = read(&file, None, 4096).unwrap();
        let changed = whole.iter().zip(&samples).filter(|(a, b)| a != b).count() + whole.len() - samples.len();
        prop_assert!(changed <= 4096 * format.stride());
        prop_assert!(changed == 0 || warnings.iter().any(|warning| warning.contains("damaged")), "{:?}", warnings);
    }

    #[test]
    fn a_header_that_lies_costs_no_memory((_, _, wav, _) in any_wav(), as_flac: bool, edits in prop::collection::vec((0..200usize, any::<u8>()), 1..6)) {
        let mut file = if as_flac { short_flac() } else { wav };
        for (at, byte) in edits {
            let at = at % file.len();
            file[at] = byte;
        }
        let taken = allocation_counter::measure(|| assert!(matches!(read(&file, None, 64), Ok(_) | Err(Error::Input(_)))));
        prop_assert!(taken.bytes_max < 4 << 20, "{} bytes", taken.bytes_max);
    }
}
