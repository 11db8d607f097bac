//! The fuzzers' targets on their seeds, on seeded mutations of them, and on what the fuzzers have found.

#[path = "../fuzz/src/targets/mod.rs"]
mod targets;

use std::panic::catch_unwind;

use fastrand::Rng;
use spile::abap::DateRules;
use spile::decode::{ColumnSpec, FixedDecoder, Slot};
use spile::rfc::record::utf16;

const MUTATIONS: usize = 1_000;

fn mutated(seeds: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut input = seeds[random.usize(..seeds.len())].clone();
    for _ in 0..random.usize(1..4) {
        let (start, other) = (random.usize(..=input.len()), &seeds[random.usize(..seeds.len())]);
        let (from, length) = (random.usize(..other.len()), random.usize(1..12));
        let (removed, added) = match random.u8(..5) {
            0 => (1, vec![random.u8(..)]),
            1 => (1, vec![*random.choice(b"\0\xff 09-.'\"<").unwrap()]),
            2 => (length, Vec::new()),
            3 => (0, other[from..].iter().copied().take(length).collect()),
            _ => (length, other[from..].iter().copied().take(length).collect()),
        };
        input.splice(start..input.len().min(start + removed), added);
    }
    input
}

#[test]
fn every_parser_accepts_its_seeds_and_survives_their_mutations() {
    for target in targets::ALL {
        let (name, seeds, mut random) = (target.name, (target.seeds)(), Rng::with_seed(9));
        let accepts = |input: &[u8]| {
            catch_unwind(|| (target.body)(input)).unwrap_or_else(|_| panic!("{name}: {}", input.escape_ascii()))
        };
        seeds.iter().for_each(|seed| assert!(accepts(seed), "{name} refuses {}", seed.escape_ascii()));
        let accepted = (0..MUTATIONS).filter(|_| accepts(&mutated(&seeds, &mut random))).count();
        assert!((10..MUTATIONS - 10).contains(&accepted), "{name} accepts {accepted}");
    }
}

#[test]
fn a_formatted_date_that_stays_text_is_a_fault_in_every_row_that_has_it() {
    let (date, _) = targets::fields().into_iter().find(|(field, _)| field.name == "DATS").unwrap();
    let spec = ColumnSpec { as_key: true, ..ColumnSpec::new(&date, DateRules::default()) };
    let mut decoder = FixedDecoder::new(20, 4, [(Slot { start: 0, width: 10 }, spec)]);
    for row in ["20240131  ", "31.01.2024", "31.01.2024", "20240131  "] {
        decoder.push(&utf16(row));
    }
    assert_eq!(Vec::from_iter(decoder.finish()[0].faults.iter().map(|fault| fault.row)), [1, 2]);
}
