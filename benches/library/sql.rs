//! Runs one statement through the library: `cargo run --example sql -- spile.toml "SELECT * FROM demo.t001"`.

use std::error::Error;
use std::path::Path;

use datafusion::prelude::SessionContext;
use spile::{Config, Spile};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, sql] = &arguments[..] else { return Err("give a spile.toml and a statement".into()) };
    let spile = Spile::new(&Config::load(Some(Path::new(file)), None)?);
    let context = SessionContext::new();
    spile.register(&context)?;
    context.sql(sql).await?.show().await?;
    spile.close().await;
    Ok(())
}
