//! Hierarchies: one request for each.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use crate::job::feed::Reading;
use crate::job::settings::{DeltaqSource, Hierarchies, Write};
use crate::job::{Result, Run};
use crate::source::deltaq::{DataSource, Extraction, HierarchyChoice, Settings};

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

        let batches =
            stream::iter(extractions).flat_map(move |it| it.read_in_full(request_id.clone())).err_into().boxed();
        wanted.reading(run, &source.name, &schema, batches).await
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
        let reading = self.hierarchies(run, source, wanted, self.request_id.clone()).await?;
        wanted.land(run, reading).await
    }
}
