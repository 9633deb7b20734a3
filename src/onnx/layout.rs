//! Which axes of a network's input are the pairs, the banks and the lags.

use super::program::View;
use crate::error::{Result, refuse};
use crate::gcc::FeatureOptions;
use crate::text::count;

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Batch,
    Pairs,
    Banks,
    Lags,
}

const ORDERS: [&[Axis]; 5] = {
    use Axis::*;
    [
        &[Batch, Pairs, Banks, Lags],
        &[Batch, Banks, Lags, Pairs],
        &[Pairs, Banks, Lags],
        &[Banks, Lags, Pairs],
        &[Banks, Lags],
    ]
};

impl View {
    /// The features, which lie as `[pair][bank][lag]`, as an input with the `declared` shape sees them.
    /// An axis has no length if that is left open. The banks and the lags that `options`
    /// leave open are filled in.
    pub(super) fn of_features(
        declared: &[Option<usize>],
        pairs: usize,
        options: &mut FeatureOptions,
    ) -> Result<Self> {
        let given = (options.banks, options.max_lag.map(|_| options.lags()));
        let fit = |order: &[Axis]| {
            let len_of =
                |wanted| order.iter().zip(declared).find(|(axis, _)| **axis == wanted).map(|(_, len)| *len);
            let banks = given.0.or(len_of(Axis::Banks)?).unwrap_or(FeatureOptions::BANKS);
            let lags = given.1.or(len_of(Axis::Lags)?).unwrap_or(options.lags());
            let (shape, strides): (Vec<_>, _) = order
                .iter()
                .map(|axis| match axis {
                    Axis::Batch => (1, 0),
                    Axis::Pairs => (pairs, banks.saturating_mul(lags)),
                    Axis::Banks => (banks, lags),
                    Axis::Lags => (lags, 1),
                })
                .unzip();
            // With three axes, an open first one is a batch, and so holds one pair.
            let has_all_pairs =
                pairs == 1 || len_of(Axis::Pairs).is_some_and(|len| len.is_some() || order.len() == 4);
            let is_as_declared = declared.len() == shape.len()
                && declared
                    .iter()
                    .zip(&shape)
                    .all(|(declared, len)| declared.is_none_or(|declared| declared == *len));
            (has_all_pairs && is_as_declared && lags % 2 == 1).then_some((
                banks,
                lags,
                View { memory: 0, shape, strides },
            ))
        };
        let shown: Vec<_> =
            declared.iter().map(|len| len.map_or("any".into(), |len| len.to_string())).collect();
        let shown = shown.join(", ");
        // The pairs are a convolution's channels, so an axis that has their number goes before an open one.
        let names_pairs = |order: &&[Axis]| {
            order.iter().zip(declared).all(|(axis, len)| *axis != Axis::Pairs || len.is_some())
        };
        let mut fitting: Vec<_> = ORDERS.into_iter().filter(names_pairs).filter_map(fit).collect();
        if fitting.is_empty() {
            fitting.extend(ORDERS.into_iter().filter_map(fit));
        }
        match &fitting[..] {
            [(banks, lags, layout)] => {
                options.banks = Some(*banks);
                options.max_lag.get_or_insert((lags / 2) as f64 * options.lag_step);
                Ok(layout.clone())
            }
            [] => {
                let [banks, lags] = [(given.0, "banks"), (given.1, "lags")]
                    .map(|(len, name)| len.map_or(name.into(), |len| len.to_string()));
                refuse!(
                    "its input has the shape ({shown}), but the array's {} need (1, {pairs}, {banks}, {lags}) or \
                     (1, {banks}, {lags}, {pairs}), with an odd number of lags; give the array and the flags that it was trained with",
                    count(pairs, "pair")
                )
            }
            _ => refuse!(
                "its input has the shape ({shown}), in which the pairs could be first or last; give the banks and the largest \
                 lag, or export it with fixed lengths that tell the axes apart"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 0 stands for an open axis.
    fn find(declared: &[usize], pairs: usize, banks: Option<usize>) -> Result<(Vec<usize>, FeatureOptions)> {
        let declared: Vec<_> = declared.iter().map(|&len| (len > 0).then_some(len)).collect();
        let mut options = FeatureOptions { banks, lag_step: 0.5, ..FeatureOptions::default() };
        View::of_features(&declared, pairs, &mut options).map(|layout| (layout.strides, options))
    }

    #[test]
    fn pairs_are_first_last_or_a_single_one_without_an_axis() {
        for (declared, pairs, strides) in [
            (&[0, 6, 20, 11][..], 6, &[0, 220, 11, 1][..]),
            (&[1, 20, 11, 6], 6, &[0, 11, 1, 220]),
            (&[0, 20, 11, 1], 1, &[0, 11, 1, 220]),
            (&[6, 20, 11], 6, &[220, 11, 1]),
            (&[0, 20, 11], 1, &[220, 11, 1]),
            (&[20, 11], 1, &[11, 1]),
        ] {
            let (found, options) = find(declared, pairs, None).unwrap();
            assert_eq!((&found[..], options.banks, options.max_lag), (strides, Some(20), Some(2.5)));
        }
        assert_eq!(find(&[0, 6, 0, 0], 6, None).unwrap().0, [0, 40 * 241, 241, 1]);
    }

    #[test]
    fn what_does_not_fit_or_could_be_read_two_ways_is_refused() {
        let message = |declared, pairs, banks| find(declared, pairs, banks).unwrap_err().to_string();
        assert!(
            message(&[0, 6, 20, 11], 6, Some(30))
                .contains("(any, 6, 20, 11), but the array's 6 pairs need (1, 6, 30, lags)")
        );
        for declared in [&[0, 6, 20, 12][..], &[0, 3, 20, 11], &[8, 6, 20, 11], &[0, 20, 11], &[20, 11], &[]]
        {
            assert!(message(declared, 6, None).contains("need (1, 6, banks, lags)"));
        }
        assert!(message(&[1, 15, 21, 15], 15, None).contains("first or last"));
        assert_eq!(find(&[1, 15, 21, 15], 15, Some(21)).unwrap().0, [0, 315, 15, 1]);
    }
}
