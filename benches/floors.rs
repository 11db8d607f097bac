//! The two costs that no reader avoids, each alone and on one thread: inflating SAP's replies, and writing Parquet.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use spile::lake::{ParquetOptions, ParquetWriter};
use spile::rfc::{Destination, Pool, Request};
use spile::sim::{Options, Simulator};
use spile::{Config, Spile};

/// Nanoseconds a row, in the fastest of several runs.
fn fastest(rows: usize, mut run: impl FnMut() -> Result<(), Box<dyn Error>>) -> Result<f64, Box<dyn Error>> {
    let mut best = f64::MAX;
    for _ in 0..7 {
        let start = Instant::now();
        run()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok(best * 1e9 / rows as f64)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let simulator = Simulator::start(Options { scale: 100_000, ..Options::default() })?;
    let config = Config::parse(&simulator.config_toml(), None)?;
    let context = Spile::new(&config).context()?;
    let pool = Pool::new(Destination::of(&config.systems["sim"])?);

    println!("| Table | Inflate, ns a row | Parquet, ns a row |\n| --- | --- | --- |");
    for table in ["VBAK", "BSEG"] {
        let earlier = simulator.reads().len();
        let batches = context.sql(&format!("SELECT * FROM sim.{table}")).await?.collect().await?;
        let rows = batches.iter().map(|batch| batch.num_rows()).sum();
        let parquet = fastest(rows, || {
            let mut writer = ParquetWriter::new(std::io::sink(), batches[0].schema(), &ParquetOptions::default())?;
            batches.iter().try_for_each(|batch| writer.write(batch))?;
            writer.finish()?;
            Ok(())
        })?;

        // The same calls again, keeping their replies.
        let mut replies = Vec::new();
        for read in simulator.reads().into_iter().skip(earlier).filter(|read| !read.no_data) {
            let request = Request::new(&read.function).text("QUERY_TABLE", table, 30).text("GET_SORTED", "X", 1);
            let request = request.text_table("FIELDS", 103, &read.fields).text_table("OPTIONS", 72, &read.lines);
            replies.push(pool.call(&request.int("ROWCOUNT", read.rowcount).want("DATA")).await?);
        }
        let tables = || replies.iter().filter_map(|reply| reply.table("DATA"));
        let inflate =
            fastest(rows, || Ok(tables().try_for_each(|table| table.for_each_block(|block| _ = black_box(block)))?))?;
        println!("| {table} | {inflate:.0} | {parquet:.0} |");
    }
    Ok(())
}
