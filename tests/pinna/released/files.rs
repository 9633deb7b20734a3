//! Files of format 1 open whole, and today's log has all that theirs had.

use serde_json::Value;

use super::stored;
use crate::program::{Sandbox, lines};

/// Whether `new` has every field of `old`, with a value of the same type.
fn has_the_fields_of(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            let mut of_a_replay = old.iter().filter(|(name, _)| *name != "utc");
            of_a_replay.all(|(name, old)| new.get(name).is_some_and(|new| has_the_fields_of(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| has_the_fields_of(new, old))
        }
        _ => std::mem::discriminant(new) == std::mem::discriminant(old),
    }
}

#[test]
fn the_stored_recording_array_and_model_give_the_stored_log() {
    let mut sandbox = Sandbox::new();
    for name in ["recording-1.wav", "array-1.toml", "model-1.safetensors"] {
        sandbox = sandbox.with(name, std::fs::read(stored(name)).unwrap());
    }
    let run = sandbox.succeed(
        "replay recording-1.wav --array array-1.toml --model model-1.safetensors --headless --backend cpu --log -",
    );
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    let (new, old) = (lines(&run.text()), lines(&std::fs::read_to_string(stored("log-1.jsonl")).unwrap()));

    let (start, end) = (&new[0], new.last().unwrap());
    assert!(has_the_fields_of(start, &old[0]) && start["format"] == 1, "{start}");
    assert!(["array", "model", "sample_rate_hz", "channels"].iter().all(|name| {
        let (new, old) = (&start[name], &old[0][name]);
        old.as_object().map_or(new == old, |fields| fields.iter().all(|(name, old)| new[name] == *old))
    }));
    assert!(end["event"] == "end" && end["t"] == old.last().unwrap()["t"], "{end}");

    let [new, old] =
        [new, old].map(|log| Vec::from_iter(log.into_iter().filter(|line| line.get("sources").is_some())));
    assert!(new.len() == old.len() && old.last().unwrap()["sources"][0]["id"] == 1);
    for (new, old) in new.iter().zip(&old) {
        assert!(has_the_fields_of(new, old) && new["t"] == old["t"], "{new} was {old}");
        for (new, old) in new["sources"].as_array().unwrap().iter().zip(old["sources"].as_array().unwrap()) {
            let is_as_before =
                |name| (new[name].as_f64().unwrap() - old[name].as_f64().unwrap()).abs() <= 0.1;
            assert!(["id", "azimuth_deg", "elevation_deg"].map(is_as_before) == [true; 3], "{new} was {old}");
        }
    }
}
