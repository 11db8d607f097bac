//! The steps of a table read, each alone and on one thread: inflating SAP's replies, turning them into Arrow, and
//! writing Parquet.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use spile::decode::{ColumnSpec, FixedDecoder, Slot, present};
use spile::lake::{ParquetOptions, ParquetWriter};
use spile::rfc::{Destination, Pool, Reply, Request, record};
use spile::sim::{Options, Simulator};
use spile::source::Table;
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

/// Inflates a reply of `RFC_READ_TABLE`, decodes it, and applies the date rules.
fn to_arrow(reply: &Reply, table: &Table) -> Result<(), Box<dyn Error>> {
    let (layout, data) = reply.table("FIELDS").zip(reply.table("DATA")).ok_or("a table is missing")?;
    let (mut columns, rules) = (Vec::new(), table.system().options().dates);
    for row in layout.to_vec()?.chunks(layout.width()) {
        let (start, width) = (record::text(&row[60..72]).parse()?, record::text(&row[72..84]).parse()?);
        let field = &table.fields()[table.column(&record::text(&row[..60]))?];
        columns.push((Slot { start, width }, ColumnSpec::new(field, rules)));
    }
    let mut decoder = FixedDecoder::new(data.width(), data.rows(), columns.clone());
    data.for_each_block(|block| decoder.push(block))?;
    for (stored, (_, spec)) in decoder.finish().iter().zip(columns) {
        assert!(stored.faults.is_empty(), "{} was not decoded", spec.field.name);
        black_box(present(spec.field, &stored.array, &rules, |_, _| ()));
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let simulator = Simulator::start(Options { scale: 100_000, ..Options::default() })?;
    let config = Config::parse(&simulator.config_toml(), None)?;
    let spile = Spile::new(&config);
    let context = spile.context()?;
    let pool = Pool::new(Destination::of(&config.systems["sim"])?);

    println!(
        "| Table | Inflate, ns a row | To Arrow, with that | Ratio | Parquet, ns a row |\n| --- | --- | --- | --- | --- |"
    );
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
            replies.push(pool.call(&request.int("ROWCOUNT", read.rowcount).want("FIELDS").want("DATA")).await?);
        }
        let tables = || replies.iter().filter_map(|reply| reply.table("DATA"));
        let inflate =
            fastest(rows, || Ok(tables().try_for_each(|table| table.for_each_block(|block| _ = black_box(block)))?))?;
        let described = spile.system("sim")?.table(table).await?;
        let arrow = fastest(rows, || replies.iter().try_for_each(|reply| to_arrow(reply, &described)))?;
        println!("| {table} | {inflate:.0} | {arrow:.0} | {:.1} | {parquet:.0} |", arrow / inflate);
    }
    Ok(())
}
