use std::process::ExitCode;

#[cfg(not(feature = "python"))] // The library then has it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    spile::cli::main(std::env::args_os().collect()).into()
}
