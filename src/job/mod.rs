//! Jobs: one run from a source to a target in the lake.

mod catalog;
mod error;
#[doc(hidden)] // Public for the fuzzers.
pub mod expression;
mod feed;
mod identity;
mod jobs;
mod landing;
mod outcome;
mod run;
mod schedule;
pub mod settings;
mod shape;
mod state;
mod status;
mod subscriptions;
mod verify;

pub use error::{Error, Result};
pub use jobs::Jobs;
pub use outcome::{Outcome, Status};
use run::Run;
pub use settings::{Job, Overrides};
pub use status::{Past, Standing};
pub use subscriptions::Subscription;
pub use verify::{Comparison, Strays, Sums};
