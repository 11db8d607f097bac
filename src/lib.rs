//! Reads SAP ABAP systems straight into Arrow, SQL and Parquet.
//!
//! [`Spile::register`] adds each configured system to a DataFusion context as a schema:
//!
//! ```
//! # use datafusion::prelude::SessionContext;
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let simulator = spile::sim::Simulator::start(Default::default())?;
//! # let settings = simulator.config_toml().replace("systems.sim", "systems.erp");
//! let config = spile::Config::parse(&settings, None)?; // Or `Config::load`, for spile.toml.
//! let context = SessionContext::new();
//! spile::Spile::new(&config).register(&context)?;
//! let orders = context.sql("SELECT vbeln, erdat, netwr FROM erp.vbak LIMIT 10").await?.collect().await?;
//! # assert_eq!(orders.iter().map(|batch| batch.num_rows()).sum::<usize>(), 10);
//! # assert_eq!(orders[0].column(1).data_type(), &datafusion::arrow::datatypes::DataType::Date32);
//! # Ok(())
//! # }
//! ```

pub mod abap;
#[cfg(feature = "cli")]
pub mod cli;
pub mod config;
pub mod decode;
pub mod http;
pub mod job;
pub mod lake;
pub mod odata;
#[cfg(feature = "python")]
mod python;
pub mod rfc;
#[cfg(feature = "sim")]
pub mod sim;
pub mod source;
pub mod sql;

pub use config::Config;
pub use sql::Spile;
