//! Hierarchies: one request for each.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::job::feed::Reading;
use crate::job::settings::{DeltaqSource, Hierarchies, Write};
use crate::job::shape::Offer;
use crate::job::{Result, Run};
use crate::lake::table::{Absent, Rows};
use crate::source::deltaq::{DataSource, Extraction, HierarchyChoice, Settings};
use crate::source::hierarchy::{HIERARCHY_NAME, Hierarchy};

impl DeltaqSource {
    pub(super) async fn hierarchies(
        &self,
        run: &mut Run,
        source: Arc<DataSource>,
        wanted: &Hierarchies,
        request_id: Option<String>,
    ) -> Result<Reading> {
        let (_, options) = run.system()?;
        if run.job.write != Write::Replace {
            run.identify(run.identity().clone().with_rules(&options))?;
        }
        let extraction = |name: &String| {
            let (name, class) = (name.clone(), self.hierarchy_class.clone());
            let hierarchy = Some(HierarchyChoice { name, class, language: wanted.language, shape: wanted.shape });
            let extraction = Extraction::new(source.clone(), Settings { hierarchy, ..self.settings.clone() }, options)?;
            Ok(Extraction { tally: run.tally.clone(), ..extraction })
        };
        let extractions = wanted.names.iter().map(extraction).collect::<Result<Vec<_>>>()?;
        let schema = extractions[0].schema().await?;
        let (key, needed) = (Hierarchy::key(wanted.shape, &schema), [HIERARCHY_NAME.into()]);
        let offer = Offer { name: &source.name, schema: &schema, key: &key, needed: &needed, rows: Rows::Checked };
        let batches =
            stream::iter(extractions).flat_map(move |it| it.read_in_full(request_id.clone())).err_into().boxed();
        let is_window = run.job.write != Write::Replace && !run.job.deletes;
        Ok(Reading { shape: run.shape(offer).await?, batches, is_window })
    }

    pub(super) async fn load_hierarchies(
        &self,
        run: &mut Run,
        source: Arc<DataSource>,
        wanted: &Hierarchies,
    ) -> Result<()> {
        run.step(format!("the hierarchies {} of {}", wanted.names.join(", "), source.name));
        // Their columns are known only after an activation, and a dry run changes nothing in SAP.
        if run.is_dry {
            return Ok(());
        }
        let Reading { shape, batches, .. } = self.hierarchies(run, source, wanted, self.request_id.clone()).await?;
        let landing = run.begin(&shape, Value::Null).await?;
        landing.write_all(batches).await?;
        run.commit(landing, Absent { all: run.job.deletes, ..Absent::default() }, None).await
    }
}
