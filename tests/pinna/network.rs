//! Users' own ONNX networks. `tests/data/networks` says where these come from.

use std::process::Command;

use pinna::{Backend, Event, OnnxNetwork, OnnxOptions, Pipeline, PipelineOptions};
use rten_onnx::onnx::{DataLocation, DataType, GraphProto, ModelProto, StringStringEntryProto};
use serde_json::Value;

use crate::jetson::{counts, on_jetson};
use crate::live::{LIVE, talking_card};
use crate::program::{Run, Sandbox, estimates, lines};
use crate::scene::{Scene, azimuth_gap_deg, preset, wav};

macro_rules! exports {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../data/networks/", $name, ".onnx")).as_slice())),*]
    };
}
const EXPORTS: [(&str, &[u8]); 7] = exports![
    "keras-he",
    "keras-one-pair",
    "torch-he",
    "torch-mixed",
    "keras-gru",
    "torch-map",
    "torch-classes"
];
const SQUARE: &str = "--array respeaker-4mic-hat --headless";
const STEERED: &str = "--fft 1024 --lag-step 0.5 --fmin 500 --fmax 4000";

/// An export after `change`.
fn changed(name: &str, change: impl FnOnce(&mut GraphProto)) -> Vec<u8> {
    let mut model = ModelProto::parse_buf(EXPORTS.iter().find(|(own, _)| *own == name).unwrap().1).unwrap();
    change(model.graph.as_mut().unwrap());
    model.write_buf().unwrap()
}

/// As `filling` in expect.py. An export with no empty tensor stays as its exporter wrote it.
fn filled((name, bytes): (&str, &[u8])) -> Vec<u8> {
    let weight = |index: i64| {
        let mixed = (index as u32).wrapping_mul(0x9E37_79B1);
        (((mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B) >> 16) as f32 - 32768.0) / 524_288.0
    };
    let fill = |graph: &mut GraphProto| {
        for tensor in graph.initializer.iter_mut().filter(|tensor| tensor.dims.iter().product::<i64>() > 5000)
        {
            let weights = (0..tensor.dims.iter().product()).flat_map(|index| weight(index).to_le_bytes());
            tensor.raw_data = Some(Vec::from_iter(weights).into());
        }
    };
    if name.ends_with("-he") { changed(name, fill) } else { bytes.to_vec() }
}

/// It also has `pair.txt`, the array of the first two channels, and `1.wav` and `3.wav`, which are so many of the
/// frames of `expected.json` one after another.
pub fn with_networks() -> Sandbox {
    let mut sandbox =
        EXPORTS.into_iter().fold(Sandbox::new(), |it, export| it.with(export.0, filled(export)));
    let mut samples = Vec::new();
    let mut reader = flac_codec::decode::FlacByteReader::endian(
        &include_bytes!("../../assets/demo/scene.flac")[..],
        flac_codec::byteorder::LittleEndian,
    )
    .unwrap();
    std::io::Read::read_to_end(&mut reader, &mut samples).unwrap();
    for frames in [1, 3] {
        let parts: Vec<_> = samples.chunks(8 * 90_000).take(frames).map(|part| &part[..8 * 4096]).collect();
        sandbox = sandbox.with(&format!("{frames}.wav"), wav(1, 16, 16_000, 4, &parts.concat()));
    }
    sandbox.with("pair.txt", "-0.04 0 0\n0.04 0 0\n")
}

fn outputs(log: &[Value]) -> Vec<(f64, Vec<f64>)> {
    let of_network = log.iter().filter(|line| line["event"] == "network");
    of_network
        .map(|line| (line["t"].as_f64().unwrap(), serde_json::from_value(line["output"].clone()).unwrap()))
        .collect()
}

/// Runs every export that has kernels on so many `frames`, and on the CPU also the one that has none.
pub fn agree_with_onnxruntime(backend: &str, frames: usize, run: impl Fn(&str) -> Run) {
    let expected: Value = serde_json::from_str(include_str!("../data/networks/expected.json")).unwrap();
    for (name, _) in &EXPORTS[..if backend == "cpu" { 5 } else { 4 }] {
        let array =
            if name.ends_with("-pair") || name.ends_with("-gru") { "pair.txt" } else { "respeaker-4mic-hat" };
        let run = run(&format!(
            "replay {frames}.wav --array {array} --headless --log - --network {name} --hop 4096 --backend {backend}"
        ));
        assert_eq!(run.status, 0, "{name}: {}", run.stderr);
        let (log, wanted): (_, Vec<Vec<f64>>) =
            (lines(&run.text()), serde_json::from_value(expected[name].clone()).unwrap());
        assert!(
            log[0]["network"]["backend"] == backend && outputs(&log).len() == frames,
            "{name}: {}",
            run.text()
        );
        for (frame, ((t, found), wanted)) in outputs(&log).iter().zip(&wanted).enumerate() {
            let errors = || found.iter().zip(wanted).map(|(a, b)| (a - b).abs());
            println!("{name} on {backend}: off by {:.1e}", errors().fold(0.0, f64::max));
            assert!(found.len() == wanted.len() && errors().all(|error| error < 1e-5), "{name}: {found:?}");
            assert!((t - 0.256 * (frame + 1) as f64).abs() < 1e-9);
        }
    }
}

#[test]
fn exports_from_keras_and_pytorch_agree_with_onnxruntime() {
    let sandbox = with_networks();
    agree_with_onnxruntime("cpu", 3, |arguments| sandbox.run(arguments));
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_exports_from_keras_and_pytorch_agree_with_onnxruntime() {
    let sandbox = with_networks();
    agree_with_onnxruntime("cuda", 3, |arguments| sandbox.run(arguments));
}

#[test]
fn a_frame_is_one_graph_with_no_copy_and_batch_norm_takes_no_launch() {
    let sandbox = with_networks();
    let counts_with = |flags: &str| {
        counts(&on_jetson(&sandbox, &format!("replay 3.wav {SQUARE} --backend cuda {flags}"), &[]))
    };
    let without = counts_with("");
    // Two make the features, and Keras's also has to put the channels last before its dense layer.
    for (name, launches) in [("torch-he", 7), ("keras-he", 8)] {
        let with = counts_with(&format!("--network {name} --hop 4096"));
        assert_eq!([0, 1, 2].map(|count| with[count] - without[count]), [3, 3 * launches, 0], "{name}");
    }
}

#[test]
fn the_cpu_takes_an_operator_with_no_kernel_and_takes_over_after_a_fault() {
    let sandbox = with_networks();
    let gru = "replay 3.wav --array pair.txt --headless --log - --network keras-gru";
    let run = on_jetson(&sandbox, gru, &[]);
    assert!(
        run.stderr.contains(
            "keras-gru runs on the CPU, since pinna has no CUDA kernel for the operators Loop, Slice"
        ),
        "{}",
        run.stderr
    );
    assert_eq!(outputs(&lines(&run.text())).len(), 5);
    sandbox.refuses(&format!("{gru} --backend cuda"), "no CUDA kernel for the operators Loop");

    let replay = format!("replay 3.wav {SQUARE} --log - --network torch-mixed");
    let [faulted, cpu] = ["auto", "cpu"]
        .map(|backend| on_jetson(&sandbox, &format!("{replay} --backend {backend}"), &[("FAULT_AT", "1")]));
    assert!(
        faulted.status == 0 && faulted.stderr.contains("while running your network"),
        "{}",
        faulted.stderr
    );
    assert_eq!(outputs(&lines(&faulted.text())), outputs(&lines(&cpu.text())));
}

#[test]
fn a_map_or_classes_over_azimuth_give_the_sources_and_steer_the_beam() {
    // These networks want a correlation of 0.85 over all of their banks, which a voice does not fill.
    let scene = Scene::around(&preset("respeaker-4mic-hat"), 5.0).talker(177.0, 10.0, 1.0..5.0);
    let sandbox = with_networks().with("in.wav", scene.wav());
    // Where its azimuths are declared to begin elsewhere, the sources must follow, and so cannot be pinna's own.
    for (flags, azimuth_deg) in [
        ("torch-map --network-output map --network-azimuths -180,10", 177.0),
        ("torch-map --network-output map", 357.0),
        ("torch-map --network-output map --network-azimuths 0,-10 --rotate 40", 43.0),
        ("torch-classes --network-output classes --network-azimuths -90,10,36", 267.0),
        ("torch-classes --network-output classes --network-azimuths -90,10,36 --estimator srp", 177.0),
        ("torch-map", 177.0),
    ] {
        let log = sandbox
            .succeed(&format!("replay in.wav {SQUARE} --log - --beam beam.wav {STEERED} --network {flags}"))
            .text();
        let found: Vec<_> = estimates(&log)
            .into_iter()
            .flat_map(|hop| hop.azimuths_deg.into_iter().map(move |at| (hop.t, at)))
            .collect();
        assert!(
            found.len() > 50
                && found.iter().all(|&(t, at)| t > 1.0 && azimuth_gap_deg(at, azimuth_deg) < 5.0),
            "{flags}: {found:?}"
        );
        let mut beams = lines(&log).into_iter().filter_map(|line| line["beam"][0]["azimuth_deg"].as_f64());
        assert!(
            azimuth_deg != 177.0 || beams.any(|at| azimuth_gap_deg(at as f32, azimuth_deg) < 5.0),
            "{flags}"
        );
    }
}

#[test]
fn its_events_are_the_same_however_the_input_is_cut_and_begin_anew_after_a_reset() {
    let array = preset("respeaker-4mic-hat");
    let scene = Scene::new(&array, 44_100, 4, 0.5).talker(20.0, 0.0, 0.0..0.5);
    let (mut own, mut options) = (OnnxOptions::default(), PipelineOptions::default());
    own.features.hop = Some(441);
    options.locate.backend = Backend::Cpu;
    options.locate.network = Some(OnnxNetwork::load(with_networks().path("torch-mixed"), &own).unwrap());
    let mut pipeline = Pipeline::new(&array, 44_100, 4, &options).unwrap();
    let [whole, cut] = [scene.samples.len(), 4 * 37].map(|block_len| {
        let mut events = Vec::new();
        for mut block in scene.samples.chunks(block_len) {
            while let Some(hop) = pipeline.next_hop(&mut block).unwrap() {
                events.extend(hop.events().iter().map(|event| (hop.time_s(), event.clone())));
            }
        }
        events.extend(pipeline.finish().events().iter().map(|event| (0.5, event.clone())));
        pipeline.reset();
        events.retain(|(hop_s, event)| {
            matches!(event, Event::Network { time_s, .. } if (0.0..0.049).contains(&(hop_s - time_s)))
        });
        events
    });
    assert!(whole == cut && whole.len() == (22_050 - 4096) / 441 + 1, "{}", whole.len());
    options.locate.network = None;
    assert!(pipeline.set_options(&options).unwrap_err().to_string().contains("the network"));
}

#[test]
fn it_runs_live_and_its_lines_keep_the_order_of_time() {
    let sandbox = talking_card().with("mixed.onnx", EXPORTS[3].1);
    let log = lines(&sandbox.succeed(&format!("{LIVE} --duration 1 --log - --network mixed.onnx")).text());
    assert!(outputs(&log).len() == 6 && log.iter().all(|line| line["utc"].is_string()));
    assert!(log.iter().map(|line| line["t"].as_f64()).is_sorted());
    assert_eq!(
        (&log[0]["network"]["features"]["banks"], &log[0]["network"]["features"]["max_lag"]),
        (&20.into(), &15.0.into())
    );
}

#[test]
fn what_cannot_be_used_is_refused_with_what_was_expected() {
    let external = changed("torch-map", |graph| {
        let location =
            StringStringEntryProto { key: Some("location".into()), value: Some("map.onnx.data".into()) };
        (graph.initializer[0].data_location, graph.initializer[0].external_data) =
            (Some(DataLocation::EXTERNAL), vec![location]);
    });
    let two_inputs = changed("torch-map", |graph| graph.input.push(graph.output[0].clone()));
    let doubles = changed("torch-map", |graph| {
        graph.input[0].r#type.as_mut().unwrap().tensor_type.as_mut().unwrap().elem_type =
            Some(DataType::DOUBLE);
    });
    let unknown = changed("torch-map", |graph| graph.node[3].op_type = Some("Mystery".into()));
    let padded = |pads: i64| {
        changed("torch-mixed", |graph| {
            let first = graph.node.iter().position(|node| node.op_type.as_deref() == Some("Conv")).unwrap();
            graph.node.truncate(first + 1);
            graph.output = vec![rten_onnx::onnx::ValueInfoProto {
                name: Some(graph.node[first].output[0].clone()),
                r#type: None,
            }];
            graph.node[first]
                .attribute
                .iter_mut()
                .find(|it| it.name.as_deref() == Some("pads"))
                .unwrap()
                .ints
                .fill(pads);
        })
    };
    let sandbox = with_networks().with("external", external).with("two", two_inputs).with("doubles", doubles);
    let sandbox = sandbox.with("unknown", unknown).with("huge", padded(100_000)).with("wordy", padded(9));
    let sandbox = sandbox.with("cut", &EXPORTS[5].1[..9000]).with("empty", "").with("log.jsonl", "earlier");
    assert!(
        Command::new("truncate").args(["-s", "101M"]).arg(sandbox.path("large")).status().unwrap().success()
    );
    for (flags, cause) in [
        ("1.wav", "1.wav: it is no ONNX file"),
        ("empty", "no ONNX file"),
        ("cut", "cut short"),
        ("absent", "check the path"),
        ("large", "over 100 MB"),
        ("external", "external data, in map.onnx.data"),
        ("two", "it must have one"),
        ("doubles", "the type DOUBLE; export it for float32"),
        ("unknown", "Mystery"),
        ("huge", "the limit is 256 MB"),
        ("wordy", "the limits are 1 and 16384"),
        ("keras-one-pair", "(any, 20, 31), but the array's 6 pairs need (1, 6, banks, lags)"),
        ("torch-he --max-lag 50", "(1, 6, 40, 121), but the array's 6 pairs need (1, 6, banks, 101)"),
        ("torch-he --fft 64", "at most half the FFT"),
        ("torch-map --network-output classes", "end the network with a softmax"),
        (
            "torch-map --network-output map --network-azimuths 0,10,37",
            "36 values, which cannot be 37 azimuths",
        ),
        ("torch-map --network-output map --network-azimuths 0,20", "do not fit a circle"),
        ("torch-map --network-azimuths 0,10", "--network-output"),
        ("torch-map --beam torch-map", "is also an input"),
    ] {
        sandbox.refuses(&format!("replay 3.wav {SQUARE} --log log.jsonl --network {flags}"), cause);
    }
    sandbox.refuses(&format!("replay 3.wav {SQUARE} --banks 20"), "give --network too");
    assert_eq!(sandbox.text("log.jsonl"), "earlier");
}

#[test]
fn a_damaged_export_runs_or_is_refused() {
    let (sandbox, array, mut rng) =
        (Sandbox::new(), preset("respeaker-4mic-hat"), fastrand::Rng::with_seed(5));
    let mut refused = 0;
    for _ in 0..60 {
        let damaged = changed("torch-mixed", |graph| {
            let node = rng.usize(..graph.node.len());
            let node = &mut graph.node[node];
            let mut numbers: Vec<_> =
                node.attribute.iter_mut().flat_map(|it| it.ints.iter_mut().chain(&mut it.i)).collect();
            match rng.choice(&mut numbers) {
                Some(number) => **number = rng.i64(-2..5),
                None => node.input.reverse(),
            }
        });
        std::fs::write(sandbox.path("damaged"), damaged).unwrap();
        let mut options = PipelineOptions::default();
        options.locate.network = OnnxNetwork::load(sandbox.path("damaged"), &OnnxOptions::default()).ok();
        refused += usize::from(Pipeline::new(&array, 16_000, 4, &options).is_err());
    }
    assert!((5..55).contains(&refused), "{refused}");
}
