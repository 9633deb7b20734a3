//! Geometries as other programs and spreadsheets keep them, so that nobody retypes one.

mod odas;
mod table;

use super::{Array, Mic};
use crate::error::{Error, Result, refuse};

/// `None` if `text` is in none of these formats, and so should be an array file of our own.
pub(super) fn parse(text: &str) -> Option<Result<Array>> {
    let has_line = |test: &dyn Fn(&str) -> bool| text.lines().any(|line| test(line.trim_start()));
    if text.trim_start().starts_with('<') {
        Some(acoular(text))
    } else if odas::is_odas(text) {
        Some(odas::parse(text))
    } else if has_line(&|line| {
        line.starts_with("[[")
            || !line.starts_with(['#', '%']) && !line.starts_with("sep=") && line.contains('=')
    }) {
        None
    } else {
        Some(table::parse(text))
    }
}

/// One `<pos x=… y=… z=…/>` for each channel, in metres.
fn acoular(text: &str) -> Result<Array> {
    // The parser recurses, and an Acoular file has one element for each microphone and one around them.
    if text.matches('<').count() > 256 {
        refuse!("this XML has far more elements than an array of 32 microphones");
    }
    let document = roxmltree::Document::parse(text)
        .map_err(|error| Error::Input(format!("this is not valid XML: {error}")))?;
    let mic = |(channel, pos): (usize, roxmltree::Node)| match ["x", "y", "z"]
        .map(|axis| pos.attribute(axis)?.trim().parse().ok())
    {
        [Some(x), Some(y), Some(z)] => Ok(Mic::new(channel, [x, y, z])),
        _ => refuse!("<pos> number {} needs numbers for x, y and z", channel + 1),
    };
    Array::new(
        document
            .descendants()
            .filter(|node| node.has_tag_name("pos"))
            .enumerate()
            .map(mic)
            .collect::<Result<Vec<_>>>()?,
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::array::file::from_bytes;

    const PLACES_M: [[f32; 3]; 3] = [[-0.032, 0.0, 0.0], [0.0, -0.032, 0.0], [0.032, 0.0, 0.01]];
    const ODAS: &str = "# mu = (9, 9, 9)\nraw: { fS = 48000; nChannels = 6; }\nmapping: { map: (2, 3, 5); }\n\
        general: { samplerate: { mu = 16000; }; speedofsound: { mu = 331.0; sigma2 = 25.0; }; /* mics */\n\
        mics = ( { mu = ( -0.032, +0.000, +0.000 ); sigma2 = ( +1E-6, 0.0, 0.0 ); }, // first\n\
        { mu = ( 0, -0.032, 0 ); }, { mu = ( 0.032, 0, 0.01 ); } ); };";
    const IN_ORDER: [&str; 7] = [
        "<?xml version='1.0'?><MicArray name='a'><pos Name='1' x='\t-0.032' y='0' z='0'/>\n\
         <pos x='0' y='-0.032' z='0'/><!-- <pos/> --><pos x='0.032' y='0' z='1e-2'/></MicArray>",
        "-0.032 0 0\n0  -0.032 0\n\n0.032 0 0.01",
        "\u{feff}My array\r\nx,y,z\r\n-0.032,0,0\r\n0,\u{2212}0.032,0\r\n\"0.032\",0,0.01,\r\n,,\r\n",
        "sep=;\nArray 2;;;\nMic;X;Y;Z\n1;-0,032;0;0\n2;0;-0,032;0\n3;0,032;0;0,01\n",
        "z (mm)\ty (mm)\tx (mm)\n0\t0\t-32\n0\t-32\t0\n10\t0\t32",
        "# by hand\nleft, -0.032, 0, 0\nfront, 0, -0.032, 0  # low\nright, 0.032, 0, 0.01",
        "\u{feff}[[mic]]\r\nposition_m = [-0.032, 0, 0]\r\n[[mic]]\r\nposition_m = [0, -0.032, 0]\r\n[[mic]]\r\nposition_m = [0.032, 0, 0.01]",
    ];

    fn on(channels: [usize; 3]) -> Vec<Mic> {
        channels.into_iter().zip(PLACES_M).map(|(channel, at)| Mic::new(channel, at)).collect()
    }

    #[test]
    fn every_form_gives_the_same_microphones_also_as_utf_16() {
        for text in IN_ORDER {
            let wide: Vec<u8> =
                "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
            for bytes in [text.as_bytes(), &wide] {
                assert_eq!(
                    from_bytes(bytes).unwrap_or_else(|error| panic!("{text}: {error}")).mics(),
                    on([0, 1, 2])
                );
            }
        }
    }

    #[test]
    fn channel_maps_are_kept() {
        let odas = from_bytes(ODAS.as_bytes()).unwrap();
        assert_eq!(
            (odas.mics(), odas.channels, odas.sample_rate_hz),
            (&on([1, 2, 4])[..], Some(6), Some(48000))
        );
        assert_eq!(odas.speed_of_sound_m_s(), 331.0);
        assert_eq!(
            from_bytes(b"channel x y z\n4 -0.032 0 0\n1 0 -0.032 0\n2 0.032 0 0.01").unwrap().mics(),
            on([4, 1, 2])
        );
    }

    #[test]
    fn an_odas_file_says_which_way_the_array_faces_and_where_to_listen() {
        let mic = |at| format!("{{ mu = ({at}); direction = (0, 0, -1); angle = (80, 90); }}");
        let mics = format!("mics = ({});", ["0.1, 0, 0", "0, 0.1, 0", "0, 0, 0"].map(mic).join(", "));
        let filters = "spatialfilters = ({ angle = (40, 50); direction = (0, 1, -1); });";
        for text in [format!("{mics} {filters}"), format!("{filters} {mics}")] {
            let array = from_bytes(text.as_bytes()).unwrap();
            let angles_deg = array.spatial_filters.iter().map(|cone| cone.angles_deg().map(f32::round));
            assert!(angles_deg.eq([[0.0, -90.0, 90.0], [90.0, -45.0, 50.0]]));
            assert_eq!(array.axes().bearing(glam::Vec3::Z).elevation_deg.map(f32::round), Some(-90.0));
        }
    }

    #[test]
    fn what_is_ambiguous_or_broken_is_refused_with_the_place() {
        let message = |text: &str| from_bytes(text.as_bytes()).unwrap_err().to_string();
        assert!(message("0 0 0\n0.1 O 0\n0.2 0 0").starts_with("line 2"));
        assert!(message("mic,x,y,z\n1,#DIV/0!,0,0\n2,0.1,0,0\n3,0.2,0,0").starts_with("line 2"));
        assert!(message("0,0,0\n0,1,0,0,0").starts_with("line 2"));
        assert!(message("3 0 0 0\n1 0.1 0 0").contains("channel x y z"));
        assert!(message(&ODAS.replace("(2, 3, 5)", "(2, 3)")).contains("2 channels for 3"));
        assert!(message("rotaton_deg = 4").ends_with("did you mean `rotation_deg`?"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Default::default() })]

        #[test]
        fn a_damaged_file_gives_an_array_or_an_error(form in 0..8usize, edits in prop::collection::vec((0..400usize, any::<u8>()), 1..6)) {
            let mut bytes = IN_ORDER.get(form).unwrap_or(&ODAS).as_bytes().to_vec();
            for (at, byte) in edits {
                let at = at % bytes.len();
                bytes[at] = byte;
            }
            prop_assert!(from_bytes(&bytes).map_or(true, |array| array.mics().len() >= 2));
        }
    }
}
