//! Tables as people write them: each gives its geometry or a refusal, and never another geometry.

use fastrand::Rng;

use super::*;

const PLACES_M: [[f32; 3]; 3] = [[-0.0254, 0.0, 0.0], [0.0, -0.0254, 0.0], [0.0254, 0.0, 0.0127]];

fn is_same(array: &Array, mics: &[Mic]) -> bool {
    let is_near = |(a, b): (&Mic, &Mic)| {
        a.channel == b.channel && glam::Vec3::from(a.position_m).distance(b.position_m.into()) < 1e-6
    };
    array.mics().len() == mics.len() && array.mics().iter().zip(mics).all(is_near)
}

#[test]
fn what_has_one_meaning_is_read() {
    let in_order = [
        "x,y,z\n\u{2013}0.0254,0,0\n0,\u{2014}0.0254,0\n0.0254,0,0.0127",
        "name,x,y,z\nwest; left,-0.0254,0,0\n\"south, low\",0,-0.0254,0\neast\tend,0.0254,0,0.0127",
        "x (in),y (in),z (in)\n-1,0,0\n0,-1,0\n1,0,0.5",
        "# positions in inches\n-1 0 0\n0 -1 0\n1 0 0.5",
        "# converted from inches, for the 51 mm ring\n-0.0254 0 0\n0 -0.0254 0\n0.0254 0 0.0127",
        "x,y,height\n-0.0254,0,0\n0,-0.0254,0\n0.0254,0,0.0127",
        "posZ,posY,posX\n0,0,-0.0254\n0,-0.0254,0\n0.0127,0,0.0254",
        "2026-01-31\n-0.0254 0 0\n0 -0.0254 0\n0.0254 0 0.0127",
        "x y z name\n-0.0254 0 0 Mic 1\n0 -0.0254 0 Mic 2\n0.0254 0 0.0127 Mic 3",
        "x y z (mm)\n-25.4 0 0\n0 -25.4 0\n25.4 0 12.7",
        "x y z in cm\n-2,54 0 0\n0 -2,54 0\n2,54 0 1,27",
        "mic;x;y;z\n;mm;mm;mm\n1;-25,4;0;0\n2;0;-25,4;0\n3;25,4;0;12,7",
        "x,y,z,unit\n-25.4,0,0,mm\n0,-1,0,in\n\"2,54\",0,1.27,cm",
        "name x y z\nMic 1 -0.0254 0 0\nMic 2 0 -0.0254 0\nMic 3 0.0254 0 0.0127",
        "Array 2\nfar left -0.0254 0 0\nfront 0 -0.0254 0\nfar right 0.0254 0 0.0127",
        "\"x\" \"y\" \"z\"\n\"1\" -0.0254 0 0\n\"2\" 0 -0.0254 0\n\"3\" 0.0254 0 0.0127",
        "x,y,z,gain,note\n-0.0254,0,0,1\n0,-0.0254,0,3,new\n0.0254,0,0.0127,2",
        "# y forward, x right, z up\n-0.0254,0,0\n0,-0.0254,0\n#0.5,0,0\n0.0254,0,0.0127",
    ];
    let wired = [
        "# channel x y z\n4.0e+00 -0.0254 0 0\n1.0e+00 0 -0.0254 0\n2.0e+00 0.0254 0 0.0127",
        "mic,chan,x,y,z\n3,4,-0.0254,0,0\n1,1.0,0,-0.0254,0\n2,2,0.0254,0,0.0127",
    ];
    for (tables, channels) in [(&in_order[..], [0, 1, 2]), (&wired, [4, 1, 2])] {
        let mics: Vec<Mic> =
            channels.into_iter().zip(PLACES_M).map(|(channel, at)| Mic::new(channel, at)).collect();
        for table in tables {
            let array = parse(table).unwrap_or_else(|error| panic!("{table}: {error}"));
            assert!(is_same(&array, &mics), "{table}: {:?}", array.mics());
        }
    }
}

#[test]
fn what_has_two_meanings_or_none_is_refused_with_its_line_and_cause() {
    for (table, line, cause) in [
        ("x,y,z\n-0.1,0,0\n#N/A,-0.1,0\n0.1,0,0", 3, "x is `#n/a`"),
        ("#DIV/0!,0,0\n0,0.1,0\n0.1,0,0", 1, "x is `#div/0!`"),
        ("x,y,z\n-0.1,,\n0,-0.1,0\n0.1,0,0", 2, "lacks a number"),
        ("left,-0.1\nfront,0,-0.1\nright,0.1,0", 1, "lacks a number"),
        ("name,x,y\nleft,,\nfront,0,-0.1\nright,0.1,0", 2, "lacks a number"),
        ("mic,x,y\n1,0,0\n3,0.1,0\n2,0,0.1", 4, "out of turn"),
        ("M2 0 0\nM1 0.1 0\nM3 0 0.1", 2, "out of turn"),
        ("input,x,y,z\n2,0,0,0\n3,0.1,0,0", 2, "out of turn"),
        ("x,y,up\n0,0,0\n0.1,0,0.05", 1, "could be z"),
        ("1,-0.1,0\n2,0.1,0", 1, "the row's number"),
        ("x [px],y [px]\n0,0\n1,0", 1, "unit of `x[px]`"),
        ("x,y\n-0,032,0\n0,032,0", 2, "decimal comma"),
        ("x (mm)\ty (mm)\n1,000\t0\n0\t0", 2, "thousands"),
        ("x 0 0.1 0\ny 0 0 0.1", 1, "turn the table"),
        ("old x,old y,new x,new y\n0,0,0,0\n0.1,0,0.2,0", 1, "the same column"),
        ("x (mm);y (mm)\n1.032;0\n0,5;0", 2, "thousands"),
        ("mic,x,y\nleft,0,0\nright,0.1,0.1\nTotal,0.1,0.1", 4, "no microphone"),
        ("radius,angle\n0.05,0\n0.05,1.57", 1, "not both `x` and `y`"),
        ("Mic 1: -0.1, 0, 0\nMic 2: 0, 0.1, 0", 1, "share a cell"),
        ("name\tx\ty\na\t3cm\t3cm\nb\t0\t0\nc\t0\t0.1", 2, "lacks a number"),
        ("ch x y\n0.5 0 0\n1 0.1 0", 2, "whole number"),
    ] {
        let message = parse(table).map(drop).expect_err(table).to_string();
        assert!(
            message.starts_with(&format!("line {line}")) && message.contains(cause),
            "{table}: {message}"
        );
    }
}

/// A random geometry, and its cells in a random spelling. The rows of microphones come last.
fn spell(rng: &mut Rng) -> (Vec<Mic>, Vec<Vec<String>>, &'static str) {
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let (delimiter, unit) = (pick(&[",", ", ", ";", "\t", " ", "   "]), pick(&["", "m", "cm", "mm", "in"]));
    let (point, minus) =
        (pick(if delimiter.contains(',') { &["."] } else { &[".", ","] }), pick(&["-", "\u{2013}"]));
    let (label, channel) = (pick(&["", "{}", "M{}", "Mic {}"]), pick(&["", "", "channel", "Ch", "chan"]));
    let (comment, z) = (pick(&["", "# "]), pick(&["", "z", "Z", "height"]));

    let mut axes: Vec<usize> = (0..if z.is_empty() { 2 } else { 3 }).collect();
    let has_header = !unit.is_empty() || !channel.is_empty() || rng.bool();
    let (mut channels, mut table) = (Vec::from_iter(0..12), Vec::new());
    if has_header {
        rng.shuffle(&mut axes);
        let mut titles: Vec<String> = axes.iter().map(|&axis| ["x", "Y", z][axis].to_owned()).collect();
        let first_with_unit = if unit.is_empty() { axes.len() } else { rng.usize(..axes.len()) };
        titles[first_with_unit..].iter_mut().for_each(|title| *title += &format!(" ({unit})"));
        let labels = [if label.is_empty() { "" } else { "mic" }, channel]
            .into_iter()
            .filter(|title| !title.is_empty());
        table.push(labels.map(String::from).chain(titles).collect::<Vec<_>>());
        table[0][0].insert_str(0, comment);
    }
    if !channel.is_empty() {
        rng.shuffle(&mut channels);
    }
    let mut mics = Vec::new();
    for (place, &own_channel) in channels.iter().enumerate().take(rng.usize(2..9)) {
        // No two are in one place, and no whole numbers could be taken for the rows' numbers.
        let at_m = [
            0.0211 * place as f64 - 0.0503,
            0.2 * rng.f64() - 0.1,
            0.05 * f64::from(rng.u8(..axes.len() as u8 - 1)),
        ];
        let written = |&axis: &usize| {
            format!("{:.7}", at_m[axis] * Unit::named(unit).map_or(1.0, |unit| unit.0))
                .replace('.', point)
                .replace('-', minus)
        };
        let labels =
            [(label, label.replace("{}", &(place + 1).to_string())), (channel, own_channel.to_string())];
        let labels = labels.into_iter().filter(|(form, _)| !form.is_empty()).map(|(_, cell)| cell);
        table.push(labels.chain(axes.iter().map(written)).collect());
        mics.push(Mic::new(own_channel, at_m.map(|part| part as f32)));
    }
    (mics, table, delimiter)
}

fn text(table: &[Vec<String>], delimiter: &str) -> String {
    table.iter().map(|cells| cells.join(delimiter) + "\n").collect()
}

#[test]
fn a_random_geometry_in_a_random_spelling_is_read() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let (mics, table, delimiter) = spell(&mut rng);
        let text = text(&table, delimiter);
        match parse(&text) {
            Ok(array) => assert!(is_same(&array, &mics), "{text}{:?}", array.mics()),
            Err(error) => {
                assert!(error.to_string().contains("could be x or the row's number"), "{text}{error}")
            }
        }
    }
}

#[test]
fn one_with_spoilt_cells_or_swapped_rows_never_gives_another_geometry() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..6000 {
        let (mut mics, mut table, delimiter) = spell(&mut rng);
        let first = table.len() - mics.len();
        let row = &mut table[first + rng.usize(..2)];
        if row[0].starts_with('M') && rng.bool() {
            table.swap(first, first + 1);
            mics.swap(0, 1);
        } else {
            for _ in 0..rng.usize(1..3) {
                let column = row.len() - 1 - rng.usize(..2);
                row[column] = ["", "#N/A", "#REF!", "nan", "?", "O.1", "3cm"][rng.usize(..7)].to_owned();
            }
            // A row with nothing left in it is a blank line.
            if !row.concat().contains(char::is_numeric) {
                continue;
            }
        }
        let text = text(&table, delimiter);
        assert!(parse(&text).ok().is_none_or(|array| is_same(&array, &mics)), "{text}");
    }
}
