//! Feeds a pipeline from its own audio, here 16-bit samples on standard input, and draws the direction map.
//!
//! `arecord -D hw:ArrayUAC10 -f S16_LE -c 6 -r 16000 -t raw | cargo run --example blocks respeaker-usb-v2`

use std::io::Read;

use pinna::{Array, Pipeline, PipelineOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let array = Array::preset(&std::env::args().nth(1).ok_or("give a preset")?)?;
    let (rate_hz, channels) =
        (array.sample_rate_hz().unwrap_or(16_000), array.channels().ok_or("no channel count")?);
    let mut options = PipelineOptions::default();
    options.maps = true;
    let mut pipeline = Pipeline::new(&array, rate_hz, channels, &options)?;

    let mut bytes = vec![0; 2 * channels * 160];
    while std::io::stdin().read_exact(&mut bytes).is_ok() {
        let samples: Vec<f32> =
            bytes.as_chunks().0.iter().map(|&pair| i16::from_le_bytes(pair).into()).collect();
        let mut block = &samples[..];
        while let Some(hop) = pipeline.next_hop(&mut block)? {
            let presences = hop.map().into_iter().flat_map(|map| map.cnn());
            let row: String =
                presences.map(|presence| [' ', '.', 'o', '#'][(presence * 3.9) as usize]).collect();
            println!("{:7.2} s |{row}|", hop.time_s());
        }
    }
    Ok(())
}
