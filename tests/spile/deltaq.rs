//! DeltaQ against the simulator.

mod faults;
mod jobs;
mod kills;
mod reading;
mod server;

use std::num::NonZeroUsize;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use futures::TryStreamExt;
use spile::sim::{DeltaqOptions, Options};
use spile::source::deltaq::{Extraction, Settings};

use crate::sap::Sap;

const ORDERS: &str = "2LIS_11_VAHDR";
const MATERIALS: &str = "0MATERIAL_ATTR";
const HIERARCHIES: &str = "0COSTCENTER_0101_HIER";

fn packets_of(rows: usize) -> DeltaqOptions {
    DeltaqOptions { packet_rows: NonZeroUsize::new(rows), ..DeltaqOptions::default() }
}

/// A system of 60 orders.
fn sap(deltaq: DeltaqOptions) -> Sap {
    Sap::new(Options { scale: 60, deltaq, ..Options::default() })
}

fn impatient() -> Settings {
    Settings { timeout: Duration::from_millis(300), ..Settings::default() }
}

async fn extraction(sap: &Sap, name: &str, settings: Settings) -> Extraction {
    let system = sap.spile.system("sim").unwrap();
    Extraction::new(system.datasource(name).await.unwrap(), settings, system.options()).unwrap()
}

/// A full read, as one batch.
async fn read(sap: &Sap, name: &str, settings: Settings) -> Result<RecordBatch, String> {
    let extraction = extraction(sap, name, settings).await;
    let schema = extraction.schema().await.map_err(|error| error.to_string())?;
    let batches: Vec<_> = extraction.read_in_full(None).try_collect().await.map_err(|error| error.to_string())?;
    Ok(datafusion::arrow::compute::concat_batches(&schema, &batches).unwrap())
}
