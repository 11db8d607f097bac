//! A limit on what queries hold in memory.

use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::{FairSpillPool, MemoryPool};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;

/// What each partition of a plan should have, since each sorts on its own.
const PARTITION_BYTES: usize = 256 << 20;

/// The share of a partition that is allowed for each spilled run that it merges.
const RUN_BYTES: usize = 32 << 20;

/// Clones share the limit.
#[derive(Clone)]
pub(super) struct MemoryLimit {
    bytes: usize,
    pool: Arc<dyn MemoryPool>,
}

impl MemoryLimit {
    pub fn new(bytes: u64) -> Self {
        let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
        Self { bytes, pool: Arc::new(FairSpillPool::new(bytes)) }
    }

    /// Has plans use steps that can spill, in pieces that fit.
    pub fn fit(&self, options: &mut ConfigOptions, runtime: RuntimeEnvBuilder) -> RuntimeEnvBuilder {
        // A hash join can't spill, and DataFusion plans no other with a single partition.
        options.optimizer.prefer_hash_join = false;
        let execution = &mut options.execution;
        execution.target_partitions = execution.target_partitions.min(self.bytes / PARTITION_BYTES).max(2);
        let reserve = &mut execution.sort_spill_reservation_bytes;
        *reserve = (self.bytes / 32 / execution.target_partitions).min(*reserve);
        // A merge of spilled runs holds batches of each, and SAP's rows are wide. Left alone, it would take as many runs
        // as fit, and leave nothing to the other side of a join.
        let runs = (self.bytes / execution.target_partitions / RUN_BYTES).max(3);
        options.set("datafusion.execution.batch_size", "1024").expect("it is a setting of DataFusion");
        runtime.with_memory_pool(self.pool.clone()).with_max_spill_merge_fan_in(runs)
    }
}
