//! libFuzzer on the target that `FUZZ_TARGET` names. With `FUZZ_SEEDS`, it only writes its seeds to that folder.

#![no_main]

mod targets;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use targets::Target;

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let (name, names) = (env::var("FUZZ_TARGET").unwrap_or_default(), targets::ALL.map(|target| target.name));
    let found = targets::ALL.into_iter().find(|target| target.name == name);
    found.unwrap_or_else(|| panic!("set FUZZ_TARGET to one of {names:?}"))
});

libfuzzer_sys::fuzz_target!(
    init: if let Some(folder) = env::var_os("FUZZ_SEEDS") {
        for (number, seed) in (TARGET.seeds)().iter().enumerate() {
            fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).unwrap();
        }
        process::exit(0)
    },
    |input: &[u8]| {
        (TARGET.body)(input);
    }
);
