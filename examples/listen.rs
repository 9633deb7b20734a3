//! Keeps the beam of a live array on the first talker, and writes it as raw floats.
//!
//! `cargo run --example listen respeaker-usb-v2 | aplay -f FLOAT_LE -r 16000`

use std::io::Write;

use pinna::{Array, Event, Input, PipelineOptions, Session, Steer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let array = Array::preset(&std::env::args().nth(1).ok_or("give a preset")?)?;
    let mut options = PipelineOptions::default();
    options.beam_audio = true;
    options.locate.only_speech = true;
    let mut session = Session::new(Input::card(&array, None)?, &array, &options)?;

    let (mut out, mut chosen) = (std::io::stdout().lock(), None);
    while let Some(hop) = session.next_hop()? {
        out.write_all(&Vec::from_iter(hop.beam().iter().flat_map(|sample| sample.to_le_bytes())))?;
        for event in hop.events() {
            eprintln!("{:.1} s: {event}", hop.time_s());
            match *event {
                Event::SourceStarted { id, .. } => chosen = chosen.or(Some(id)),
                Event::SourceForgotten { id, .. } if chosen == Some(id) => chosen = None,
                _ => {}
            }
        }
        session.pipeline_mut().steer(chosen.map_or(Steer::Track, Steer::Source))?;
    }
    Ok(())
}
