//! The order of the files of one recording.

use std::path::{Path, PathBuf};

/// A shell puts `mic10` before `mic2`. Paths in such an order are returned in that of their
/// numbers; any other order is the user's own, and gives `None`.
pub(super) fn renumbered(paths: &[PathBuf]) -> Option<Vec<PathBuf>> {
    let text = |path: &Path| path.to_string_lossy().to_lowercase();
    let is_a_shells = paths.is_sorted_by_key(|path| path.as_os_str())
        || paths.is_sorted_by_key(|path| text(path).replace(|letter: char| !letter.is_alphanumeric(), ""));
    let padded = |path: &PathBuf| {
        let letters: Vec<char> = text(path).chars().collect();
        let runs = letters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_iter);
        runs.map(|run| {
            if run.starts_with(|letter: char| letter.is_ascii_digit()) { format!("{run:0>20}") } else { run }
        })
        .collect::<String>()
    };
    let mut by_number = paths.to_vec();
    by_number.sort_by_cached_key(padded);
    (is_a_shells && by_number != paths).then_some(by_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shells_order_is_put_right() {
        let paths = |names: &str| {
            names.split(' ').map(|name| PathBuf::from(format!("mic{name}.wav"))).collect::<Vec<_>>()
        };
        for globbed in ["1 10 2 9", "10 1 2 9"] {
            assert_eq!(renumbered(&paths(globbed)), Some(paths("1 2 9 10")));
        }
        for meant in ["1 2 9 10", "2 1 10 9", "01 02 10"] {
            assert_eq!(renumbered(&paths(meant)), None);
        }
    }
}
