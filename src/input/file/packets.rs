//! The formats that Symphonia reads, which come in packets: FLAC, AIFF, CAF, Ogg, MP4 and MP3.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use symphonia::core::codecs::audio::well_known::{CODEC_ID_FLAC, CODEC_ID_OPUS, CODEC_ID_VORBIS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder};
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, TrackType, well_known::FORMAT_ID_FLAC};
use symphonia::core::io::{MediaSourceStream, ReadBytes, SeekBuffered};
use symphonia::core::packet::Packet;

use super::framing::{Framing, media};
use super::recording::{Decoder, Recording, length_warning};
use super::source::{Source, reading};
use crate::error::{Error, Result, refuse};
use crate::input::{Encoding, Format};

/// Damage of up to this length becomes silence, so that what follows keeps its time.
const LONGEST_FILL_S: f64 = 60.0;
/// A lossy encoder pads the audio, so its length is known only to within this.
const PADDING_S: f64 = 0.2;

pub(super) struct Packets {
    name: String,
    format: Format,
    /// `None` after the last packet.
    reader: Option<Box<dyn FormatReader>>,
    track: u32,
    codec: Box<dyn AudioDecoder>,
    promised: Option<u64>,
    /// The time in the file at which the next packet is due, and the checksum that ended the last.
    due: u64,
    last_bytes: Option<[u8; 2]>,
    /// What comes next: so much silence, and then the bytes of `decoded` from `taken` on.
    silence: u64,
    decoded: Vec<u8>,
    taken: usize,
    delivered: u64,
    damage: Option<Damage>,
    ends_badly: bool,
}

/// Where audio was first lost, and how much was in all.
struct Damage {
    at: u64,
    len: u64,
}

impl Packets {
    pub fn open(name: &str, source: Source, framing: Framing) -> Result<Recording> {
        let stream = MediaSourceStream::new(media(source, framing)?, Default::default());
        let probe = symphonia::default::get_probe();
        let reader = guarded(|| probe.probe(&Hint::new(), stream, Default::default(), Default::default()))
            .map_err(unreadable)?;
        let track = reader.default_track(TrackType::Audio);
        let Some((track, parameters)) =
            track.and_then(|track| Some((track, track.codec_params.as_ref()?.audio()?)))
        else {
            refuse!("it has no audio track; name a recording");
        };
        if parameters.codec == CODEC_ID_OPUS {
            refuse!("Opus is not read, and its compression spoils directions; record WAV or FLAC");
        }
        let codecs = symphonia::default::get_codecs();
        let codec =
            guarded(|| codecs.make_audio_decoder(parameters, &Default::default())).map_err(unreadable)?;
        let format = format_of(codec.codec_params())?;
        // MP4 counts in a time scale of its own.
        let counts_samples = track.time_base.is_none_or(|base| base.denom.get() == format.rate_hz);
        let promised = track.num_frames.filter(|&len| len > 0 && counts_samples);
        let mut packets = Self {
            name: name.to_owned(),
            track: track.id,
            reader: Some(reader),
            format,
            codec,
            promised,
            due: 0,
            last_bytes: None,
            silence: 0,
            decoded: Vec::new(),
            taken: 0,
            delivered: 0,
            damage: None,
            ends_badly: false,
        };
        while packets.decoded.is_empty() {
            if !packets.advance()? {
                refuse!("it has no samples that can be decoded; record or copy it again");
            }
        }
        let remark = packets.is_lossy().then(|| {
            format!("{name} has lossy compression, which spoils directions and can reorder channels; record WAV or FLAC")
        });
        let mut recording = Recording::new(name, format, promised.filter(|_| remark.is_none()), packets);
        recording.remarks.extend(remark);
        Ok(recording)
    }

    /// The library numbers the lossy codecs from Vorbis up to the first lossless one.
    fn is_lossy(&self) -> bool {
        (CODEC_ID_VORBIS..CODEC_ID_FLAC).contains(&self.codec.codec_params().codec)
    }

    fn is_flac(&self) -> bool {
        self.codec.codec_params().codec == CODEC_ID_FLAC
    }

    /// Decodes the next packet, and says whether there was one.
    fn advance(&mut self) -> Result<bool> {
        let Some(reader) = &mut self.reader else { return Ok(false) };
        match guarded(|| reader.next_packet()) {
            Ok(Some(packet)) if packet.track_id == self.track => self.accept(&packet),
            Ok(Some(_)) => {}
            Err(Fault::IoError(error)) if error.raw_os_error().is_some() => {
                return Err(reading(error).about(&self.name));
            }
            end => self.ends_badly = self.close() || end.is_err(),
        }
        Ok(self.reader.is_some())
    }

    /// Says whether a FLAC file has bytes after its last sound frame, which its reader drops unsaid.
    fn close(&mut self) -> bool {
        self.reader.take().filter(|reader| reader.format_info().format == FORMAT_ID_FLAC).is_some_and(
            |reader| {
                let mut stream = reader.into_inner();
                stream.seek_buffered_rev(2);
                stream.read_double_bytes().ok() != self.last_bytes
            },
        )
    }

    fn accept(&mut self, packet: &Packet) {
        // A FLAC frame with a wrong checksum never arrives, but the next one tells its own time.
        let begins = u64::try_from(packet.pts.get()).unwrap_or(0);
        if self.is_flac() && begins > self.due {
            self.lose(begins - self.due);
        }
        (self.due, self.last_bytes) =
            (begins.saturating_add(packet.dur.get()), packet.data.last_chunk().copied());
        self.taken = 0;
        if self.decode(packet).is_none() {
            self.decoded.clear();
            self.lose(packet.dur.get());
        }
    }

    fn decode(&mut self, packet: &Packet) -> Option<()> {
        let Format { channels, encoding, .. } = self.format;
        if self.is_flac() && (channels, self.codec.codec_params().bits_per_sample) == (2, Some(32)) {
            // The difference of two such channels has 33 bits, and Symphonia's samples have 32.
            let mut reader = flac_codec::decode::FlacStreamReader::new(&packet.data[..]);
            let samples = reader.read().ok().filter(|frame| frame.channels == 2)?.samples.iter();
            self.decoded =
                samples.flat_map(|&sample| (sample as f32 / 2_147_483_648.0).to_le_bytes()).collect();
            return Some(());
        }
        let Self { codec, decoded, .. } = self;
        let copied = guarded(|| {
            let audio = codec.decode(packet)?;
            match encoding {
                Encoding::S16 => audio.copy_bytes_to_vec_interleaved_as::<i16>(decoded),
                _ => audio.copy_bytes_to_vec_interleaved_as::<f32>(decoded),
            }
            Ok(audio.spec().channels().count())
        });
        (copied.ok()? == channels).then_some(())
    }

    fn lose(&mut self, len: u64) {
        let damage = self.damage.get_or_insert(Damage { at: self.delivered + self.silence, len: 0 });
        damage.len = damage.len.saturating_add(len);
        self.silence += if len <= self.format.len(LONGEST_FILL_S) { len } else { 0 };
    }
}

impl Decoder for Packets {
    fn read(&mut self, len: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let stride = self.format.stride();
        bytes.clear();
        while bytes.len() < len * stride {
            let (before, room) = (bytes.len(), len * stride - bytes.len());
            if self.silence > 0 {
                let filled = self.silence.min((room / stride) as u64);
                bytes.resize(before + filled as usize * stride, 0);
                self.silence -= filled;
            } else if self.taken < self.decoded.len() {
                bytes.extend(self.decoded[self.taken..].iter().take(room));
                self.taken += bytes.len() - before;
            } else if !self.advance()? {
                break;
            }
            self.delivered += ((bytes.len() - before) / stride) as u64;
        }
        Ok(())
    }

    fn warnings(&self) -> Vec<String> {
        let (name, found_s) = (&self.name, self.format.seconds(self.delivered));
        let damage = self.damage.as_ref().map(|damage| {
            let [at_s, lost_s] = [damage.at, damage.len].map(|len| self.format.seconds(len));
            format!(
                "{name} is damaged, first at {at_s:.2} s: {lost_s:.2} s are lost, and what follows was read"
            )
        });
        let slack_s = if self.is_lossy() { PADDING_S } else { 0.0 };
        let length = match self.promised.map(|len| self.format.seconds(len)) {
            _ if self.reader.is_some() => None,
            Some(promised_s) => {
                ((found_s - promised_s).abs() > slack_s).then(|| length_warning(name, found_s, promised_s))
            }
            None => self.ends_badly.then(|| format!("{name} is cut short or damaged after {found_s:.2} s")),
        };
        damage.into_iter().chain(length).collect()
    }
}

fn format_of(parameters: &AudioCodecParameters) -> Result<Format> {
    let encoding = match parameters.bits_per_sample {
        Some(..=16) => Encoding::S16,
        _ => Encoding::F32,
    };
    let channels = parameters.channels.as_ref().map_or(0, |channels| channels.count());
    Format::new(parameters.sample_rate.unwrap_or(0), channels, encoding).checked()
}

/// Some damaged files make the library panic, which must not end a user's program.
fn guarded<T>(call: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or(Err(Fault::DecodeError("its fields contradict each other")))
}

fn unreadable(fault: Fault) -> Error {
    match fault {
        Fault::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Error::Input("it is cut short, and has no samples that can be decoded; copy it again, or convert it with ffmpeg".into())
        }
        _ => Error::Input(format!("it cannot be decoded ({fault}); convert it to WAV with sox or ffmpeg")),
    }
}
