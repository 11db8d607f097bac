//! The table functions, each of which takes a system's name and further texts.

use std::ops::RangeInclusive;
use std::sync::Arc;

use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;
use futures::future::BoxFuture;

use super::Spile;
use super::provider::{Protocol, SapTable};
use super::settings::Settings;
use crate::abap::ReadOptions;
use crate::source::deltaq::{self, Extraction, FullRead, HierarchyChoice};
use crate::source::{Call, Error, Read, Relation, System, TableRelation, block_on};

type Opened = BoxFuture<'static, Result<Arc<dyn Relation>, Error>>;

#[derive(Clone, Debug)]
struct Function {
    name: &'static str,
    protocol: Protocol,
    example: &'static str,
    /// How many texts follow the system's name. `open` gets an empty one for each that is left out.
    texts: RangeInclusive<usize>,
    open: fn(Arc<System>, Vec<String>, ReadOptions) -> Opened,
}

const FUNCTIONS: &[Function] = &[
    Function {
        name: "sap_table",
        protocol: Protocol::Rfc,
        example: "'VBAK', 'ERDAT GE ''20240101'''",
        texts: 1..=2,
        open: |system, texts, options| {
            Box::pin(async move {
                let table = system.table(&texts[0]).await?;
                let condition = table.parse_condition(&texts[1]).await?;
                Ok(Arc::new(TableRelation { table, options, condition }) as _)
            })
        },
    },
    Function {
        name: "sap_odata",
        protocol: Protocol::OData,
        example: "'API_SALES_ORDER_SRV', 'A_SalesOrder'",
        texts: 2..=3,
        open: |system, texts, options| {
            Box::pin(async move {
                let read = Read::all(system.service(&texts[0]).await?.entities(&texts[1])?, options);
                let condition = Some(texts[2].trim().to_owned()).filter(|condition| !condition.is_empty());
                Ok(Arc::new(Read { condition, ..read }) as _)
            })
        },
    },
    Function {
        name: "sap_deltaq",
        protocol: Protocol::Rfc,
        example: "'0MATERIAL_ATTR'",
        texts: 1..=3,
        open: |system, texts, options| {
            Box::pin(async move {
                let (name, class) = (texts[1].trim_end().to_owned(), texts[2].trim().into());
                let hierarchy = (!name.is_empty()).then(|| HierarchyChoice { name, class, ..Default::default() });
                let settings = deltaq::Settings { hierarchy, ..Default::default() };
                let extraction = Extraction::new(system.datasource(&texts[0]).await?, settings, options)?;
                Ok(Arc::new(FullRead::new(extraction).await?) as _)
            })
        },
    },
    Function {
        name: "sap_call",
        protocol: Protocol::Rfc,
        example: r#"'BAPI_SALESORDER_GETLIST', 'SALES_ORDERS', '{"CUSTOMER_NUMBER": "0000001000"}'"#,
        texts: 2..=3,
        open: |system, texts, options| {
            Box::pin(
                async move { Ok(Arc::new(Call::new(system, &texts[0], &texts[1], &texts[2], options).await?) as _) },
            )
        },
    },
];

pub fn register(state: &mut SessionState, spile: &Spile, settings: &Settings) {
    for function in FUNCTIONS {
        state.register_udtf(
            function.name,
            Arc::new(Bound { function, spile: spile.clone(), settings: settings.clone() }),
        );
    }
}

#[derive(Debug)]
struct Bound {
    function: &'static Function,
    spile: Spile,
    settings: Settings,
}

impl TableFunctionImpl for Bound {
    fn call_with_args(&self, args: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let Function { name, protocol, example, texts: counts, open } = self.function;
        let text = |arg: &Expr| Some(arg.as_literal()?.try_as_str()??.to_string());
        let texts = args.exprs().iter().map(text).collect::<Option<Vec<_>>>();
        let Some(mut texts) = texts.filter(|texts| counts.contains(&texts.len().saturating_sub(1))) else {
            return plan_err!("{name} takes texts: {name}('erp', {example})");
        };
        let system = self.spile.system(&texts.remove(0))?;
        texts.resize(*counts.end(), String::new());
        let (options, origin) = (self.settings.options_for(&system)?, (system.name().into(), *protocol));
        Ok(Arc::new(SapTable::new(block_on(open(system, texts, options))?, origin, self.spile.report())))
    }
}
