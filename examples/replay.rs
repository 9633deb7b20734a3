//! Prints the sources and the events of a recording as JSON.
//!
//! `cargo run --example replay assets/demo/scene.flac respeaker-4mic-hat`

use pinna::{Array, Input, PipelineOptions, Session};
use serde_json::json;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (path, preset) = arguments.next().zip(arguments.next()).ok_or("give a recording and a preset")?;

    let mut session =
        Session::new(Input::recording(path)?, &Array::preset(&preset)?, &PipelineOptions::default())?;
    while let Some(hop) = session.next_hop()? {
        println!("{}", json!({"t": hop.time_s(), "sources": hop.sources(), "events": hop.events()}));
    }
    Ok(())
}
