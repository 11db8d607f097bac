//! The plan node that reads from SAP.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::filter_pushdown::{ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation};
use datafusion::physical_plan::metrics::{
    Count, ExecutionPlanMetricsSet, Metric, MetricBuilder, MetricType, MetricValue, MetricsSet,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, SendableRecordBatchStream,
    StatisticsArgs, apply_expression_roots,
};
use futures::stream::{self, StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::translate::translate;
use crate::source::filter::Filter;
use crate::source::{Batches, Query, Relation, Report};

#[derive(Clone)]
pub struct SapScanExec {
    relation: Arc<dyn Relation>,
    table_schema: SchemaRef,
    query: Query,
    /// Filters that a join fills in once it has read its other side.
    late_filters: Vec<Arc<dyn PhysicalExpr>>,
    report: Arc<Report>,
    properties: Arc<PlanProperties>,
    /// The partitions of the running read that have not been asked for yet.
    unclaimed: Arc<Mutex<Vec<Option<Batches>>>>,
    /// What that read asked SAP for.
    sent: Arc<Mutex<Option<Query>>>,
    metrics: ExecutionPlanMetricsSet,
}

impl SapScanExec {
    pub fn new(
        relation: Arc<dyn Relation>,
        table_schema: SchemaRef,
        query: Query,
        report: Arc<Report>,
    ) -> Result<Self> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(table_schema.project(&query.columns)?.into()),
            Partitioning::UnknownPartitioning(relation.partitions(&query)),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Self {
            relation,
            table_schema,
            query,
            late_filters: Vec::new(),
            report,
            properties: properties.into(),
            unclaimed: Arc::default(),
            sent: Arc::default(),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    fn late_filter(&self) -> Filter {
        Filter::all(self.late_filters.iter().map(|filter| translate(filter, &self.table_schema)))
    }

    /// What SAP is asked for, as things stand.
    fn current_query(&self) -> Query {
        Query { filter: Filter::all([self.query.filter.clone(), self.late_filter()]), ..self.query.clone() }
    }

    /// The batches of a partition. The first partition to be polled starts the read, when a join's filter is complete.
    /// One that is asked for a second time belongs to a new execution of the plan.
    fn claim(&self, partition: usize) -> Batches {
        let mut unclaimed = self.unclaimed.lock();
        if let Some(batches) = unclaimed.get_mut(partition).and_then(Option::take) {
            return batches;
        }
        for hint in self.relation.hints(&self.late_filter()) {
            self.report.notice(hint);
        }
        *unclaimed = self.relation.start(self.sent.lock().insert(self.current_query())).into_iter().map(Some).collect();
        unclaimed[partition].take().expect("a new read has every partition")
    }
}

impl ExecutionPlan for SapScanExec {
    fn name(&self) -> &str {
        "SapScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(&self.late_filters, visit)
    }

    /// A join that starts over no longer updates its filters.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { late_filters: Vec::new(), unclaimed: Arc::default(), ..Self::clone(&self) }))
    }

    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        pushed: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let filters = pushed.parent_filters.iter().map(|pushed| pushed.filter.clone());
        let late: Vec<_> = filters.filter(|filter| filter.is::<DynamicFilterPhysicalExpr>()).collect();
        // SAP returns a superset, so no filter is reported as applied.
        let result = FilterPushdownPropagation::all_unsupported(pushed);
        if late.is_empty() || !self.relation.takes_filters() || self.query.limit.is_some() {
            return Ok(result);
        }
        Ok(result.with_updated_node(Arc::new(Self {
            late_filters: [&self.late_filters[..], &late].concat(),
            ..self.clone()
        })))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        if let Some(rows) = self.query.table_rows {
            // A filter of any kind is taken to leave a fifth of the rows.
            let share = if self.relation.has_condition() || self.query.filter != Filter::TRUE { 5 } else { 1 };
            let partitions = args.partition().map_or(1, |_| self.relation.partitions(&self.query));
            let most = self.query.limit.or(self.relation.most_rows(&self.query.filter)).unwrap_or(usize::MAX);
            let rows = (rows as usize).min(most).div_ceil(share * partitions);
            statistics.num_rows = Precision::Inexact(rows);
            // Without this the planner has no size for the result of a join, and can't order the next one.
            // SAP's keys are text. On a date or number, it would make the planner expect one row from a test for equality.
            for (column, field) in statistics.column_statistics.iter_mut().zip(self.schema().fields()) {
                if field.data_type().is_string() {
                    column.distinct_count = Precision::Inexact(rows);
                }
            }
        }
        Ok(statistics.into())
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (plan, rows) = (self.clone(), MetricBuilder::new(&self.metrics).output_rows(partition));
        let batches = stream::once(async move { plan.claim(partition) }).flatten();
        let batches = batches.inspect_ok(move |batch| rows.add(batch.num_rows())).err_into();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let mut metrics = self.metrics.clone_inner();
        for (name, value) in self.query.tally.counts() {
            let count = Count::new();
            count.add(value as usize);
            let metric = Metric::new(MetricValue::Count { name: name.into(), count }, None);
            metrics.push(Arc::new(metric.with_type(MetricType::Summary)));
        }
        Some(metrics)
    }
}

impl DisplayAs for SapScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let sent = self.sent.lock().clone();
        let is_pending = sent.is_none() && !self.late_filters.is_empty();
        let query = sent.unwrap_or_else(|| self.current_query());
        let mut sizes = vec![format!("columns={}", query.columns.len())];
        sizes.extend(query.limit.map(|limit| format!("limit={limit}")));
        sizes.extend(query.table_rows.map(|rows| format!("estimated_rows={rows}")));
        let mut parts = self.relation.explain(&query);
        let after_name = parts.len().min(1);
        parts.splice(after_name..after_name, sizes);
        parts.extend(is_pending.then(|| "dynamic_filter=added at run time".into()));
        match format {
            DisplayFormatType::TreeRender => f.write_str(&parts.join("\n")),
            _ => write!(f, "SapScanExec: {}", parts.join(", ")),
        }
    }
}

impl fmt::Debug for SapScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Verbose, f)
    }
}
