//! The plan node that reads from SAP.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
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
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::translate::translate;
use crate::abap::Condition;
use crate::source::filter::{Filter, Pushdown};
use crate::source::{Error, Report, Scan};

/// Calls that a long IN list may be spread over, when the table's size is not known.
const MOST_CONDITIONS: usize = 250;
/// The characters of a condition that a plan shows.
const LONGEST_SHOWN: usize = 2_000;

type Batches = BoxStream<'static, Result<RecordBatch, Error>>;

/// Reads key ranges in parallel, one partition for each connection.
#[derive(Clone)]
pub struct SapScanExec {
    scan: Scan,
    table_schema: SchemaRef,
    filter: Filter,
    /// Filters that a join fills in once it has read its other side.
    late_filters: Vec<Arc<dyn PhysicalExpr>>,
    table_rows: Option<u64>,
    report: Arc<Report>,
    properties: Arc<PlanProperties>,
    /// The partitions of the running read that have not been asked for yet.
    unclaimed: Arc<Mutex<Vec<Option<Batches>>>>,
    /// What that read asked SAP for.
    sent: Arc<Mutex<Option<Pushdown>>>,
    metrics: ExecutionPlanMetricsSet,
}

impl SapScanExec {
    pub fn new(
        scan: Scan,
        table_schema: SchemaRef,
        filter: Filter,
        table_rows: Option<u64>,
        report: Arc<Report>,
    ) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(scan.schema()),
            Partitioning::UnknownPartitioning(scan.parallelism()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self {
            scan,
            table_schema,
            filter,
            late_filters: Vec::new(),
            table_rows,
            report,
            properties: properties.into(),
            unclaimed: Arc::default(),
            sent: Arc::default(),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    fn late_filter(&self) -> Filter {
        Filter::all(self.late_filters.iter().map(|filter| translate(filter, &self.table_schema)))
    }

    /// What SAP is asked for, as things stand.
    fn pushdown(&self) -> Pushdown {
        let scan = &self.scan;
        if !scan.options.pushdown {
            return Pushdown { conditions: scan.conditions.clone(), left_out: vec!["spile.pushdown is false".into()] };
        }
        // Each list costs the calls of a page, so a list is worth sending while reading everything would take more.
        let pages = self.table_rows.map_or(MOST_CONDITIONS, |rows| (rows as usize).div_ceil(scan.page_rows()));
        let filter = Filter::all([self.filter.clone(), self.late_filter()]);
        let mut pushdown = filter.for_sap(&scan.table, &scan.options, pages.clamp(4, MOST_CONDITIONS));
        for condition in &mut pushdown.conditions {
            *condition = Condition::all(scan.conditions.iter().chain([&*condition]).cloned());
        }
        pushdown
    }

    /// The batches of a partition. The first partition to be polled starts the read, when a join's filter is complete.
    /// One that is asked for a second time belongs to a new execution of the plan.
    fn claim(&self, partition: usize) -> Batches {
        let mut unclaimed = self.unclaimed.lock();
        if let Some(batches) = unclaimed.get_mut(partition).and_then(Option::take) {
            return batches;
        }
        for hint in self.late_filter().hints(self.scan.table.fields(), &self.scan.options) {
            self.report.notice(hint);
        }
        let conditions = self.sent.lock().insert(self.pushdown()).conditions.clone();
        let scan = Scan { conditions, ..self.scan.clone() };
        *unclaimed = scan.start(self.scan.parallelism()).into_iter().map(Some).collect();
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
        if late.is_empty() || !self.scan.options.pushdown || self.scan.limit.is_some() {
            return Ok(result);
        }
        Ok(result.with_updated_node(Arc::new(Self {
            late_filters: [&self.late_filters[..], &late].concat(),
            ..self.clone()
        })))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        if let Some(rows) = self.table_rows {
            // A filter of any kind is taken to leave a fifth of the rows.
            let share = if self.scan.conditions == [Condition::TRUE] && self.filter == Filter::TRUE { 1 } else { 5 };
            let partitions = args.partition().map_or(1, |_| self.scan.parallelism());
            let most = self.scan.limit.or(self.filter.most_rows(self.scan.table.fields())).unwrap_or(usize::MAX);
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
        for (name, value) in self.scan.tally.counts() {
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
        let (table, sent) = (&self.scan.table, self.sent.lock().clone());
        let is_pending = sent.is_none() && !self.late_filters.is_empty();
        let Pushdown { conditions, left_out } = sent.unwrap_or_else(|| self.pushdown());
        let mut parts = vec![
            format!("table={}.{}", table.system().name(), table.name()),
            format!("columns={}", self.scan.columns.len()),
        ];
        parts.extend(self.scan.limit.map(|limit| format!("limit={limit}")));
        parts.extend(self.table_rows.map(|rows| format!("estimated_rows={rows}")));
        match &conditions[..] {
            [only] if *only == Condition::TRUE => {}
            [only] if *only == Condition::FALSE => parts.push("condition=no row can match, so SAP is not asked".into()),
            [first, more @ ..] => {
                let text = first.to_string();
                let cut = text.floor_char_boundary(LONGEST_SHOWN);
                parts.push(format!("condition={}{}", &text[..cut], if cut < text.len() { " …" } else { "" }));
                parts.extend((!more.is_empty()).then(|| format!("more_conditions={}", more.len())));
            }
            [] => {}
        }
        parts.extend(is_pending.then(|| "dynamic_filter=added at run time".into()));
        parts.extend((!left_out.is_empty()).then(|| format!("not_pushed=[{}]", left_out.join("; "))));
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
