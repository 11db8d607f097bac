//! Reads a data file as rows of its table.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, StringArray, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Field;
use bytes::Bytes;
use datafusion::scalar::ScalarValue;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryFutureExt, stream};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, RowSelection};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};

use super::folder::{Folder, key};
use super::record::DataFile;
use super::{refuse, types};
use crate::lake::writer::CREATOR;
use crate::lake::{Error, Layout, Result};

pub const BATCH_ROWS: usize = 8192;
/// A file's last bytes, which mostly hold its whole footer.
const FOOTER_BYTES: usize = 256 << 10;

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

struct Remote {
    store: Arc<dyn ObjectStore>,
    path: Path,
    size: u64,
}

impl AsyncFileReader for Remote {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        self.store.get_range(&self.path, range).err_into().boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>, ParquetError>> {
        async move { Ok(self.store.get_ranges(&self.path, &ranges).await?) }.boxed()
    }

    fn get_metadata(
        &mut self,
        _: Option<&ArrowReaderOptions>,
    ) -> BoxFuture<'_, Result<Arc<ParquetMetaData>, ParquetError>> {
        let (reader, size) = (ParquetMetaDataReader::new().with_prefetch_hint(Some(FOOTER_BYTES)), self.size);
        reader.load_and_finish(self, size).map_ok(Arc::new).boxed()
    }
}

async fn open(folder: &Folder, file: &DataFile) -> Result<ParquetRecordBatchStreamBuilder<Remote>> {
    let remote = Remote { store: folder.store.clone(), path: key(file.location())?, size: file.size };
    Ok(ParquetRecordBatchStreamBuilder::new(remote).await?)
}

pub async fn count(folder: &Folder, file: &DataFile) -> Result<u64> {
    Ok(open(folder, file).await?.metadata().file_metadata().num_rows() as u64)
}

pub fn partition_value(text: &Option<String>, field: &Field) -> Result<ScalarValue> {
    let text: ArrayRef = Arc::new(StringArray::from(vec![text.as_deref()]));
    ScalarValue::try_from_array(&types::convert(&text, field)?, 0).map_err(|error| Error::External(error.into()))
}

/// The given columns of `layout`, for all rows or those chosen. A column that the file predates is null.
pub async fn batches(
    folder: &Folder,
    file: &DataFile,
    layout: &Layout,
    columns: &[usize],
    chosen: Option<&BooleanBuffer>,
) -> Result<Batches> {
    let mut reader = open(folder, file).await?.with_batch_size(BATCH_ROWS);
    if reader.metadata().file_metadata().num_rows() as u64 != file.rows {
        refuse!("{} of {} does not have the {} rows that were committed", file.path, folder.name, file.rows);
    }
    let schema = Arc::new(layout.schema.project(columns)?);
    let (mut constants, mut stored) = (Vec::new(), Vec::new());
    for (column, field) in columns.iter().zip(schema.fields()) {
        let value = layout.partition_by.iter().position(|other| other == column).and_then(|at| file.partition.get(at));
        let constant = match value {
            Some(text) => Some(partition_value(text, field)?),
            None => only_value(&reader, field.name()),
        };
        stored.extend(reader.schema().index_of(field.name()).ok().filter(|_| constant.is_none()));
        // Batch after batch shares this array, by which the writer knows it for constant.
        let array = constant.map(|value| value.to_array_of_size(BATCH_ROWS.min(file.rows as usize)));
        let array = array.transpose().map_err(|error| Error::External(error.into()))?;
        constants.push(array.map(|array| types::convert(&array, field)).transpose()?);
    }
    if let Some(chosen) = chosen.filter(|chosen| chosen.count_set_bits() < chosen.len()) {
        reader = reader.with_row_selection(RowSelection::from_filters(&[BooleanArray::from(chosen.clone())]));
    }
    let mask = ProjectionMask::roots(reader.parquet_schema(), stored);
    let conform = move |batch: RecordBatch| {
        let rows = batch.num_rows();
        let column = |(field, constant): (&Arc<Field>, &Option<ArrayRef>)| match (
            constant,
            batch.column_by_name(field.name()),
        ) {
            (Some(constant), _) => Ok(constant.slice(0, rows)),
            (None, Some(array)) => types::convert(array, field),
            (None, None) => Ok(new_null_array(field.data_type(), rows)),
        };
        let columns = schema.fields().iter().zip(&constants).map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
    };
    Ok(ahead(reader.with_projection(mask).build()?.map(move |batch| conform(batch?)).boxed()))
}

/// The value of a column that has the same in every row, as most of SAP's have. Other writers' bounds may be rounded.
fn only_value(reader: &ParquetRecordBatchStreamBuilder<Remote>, name: &str) -> Option<ScalarValue> {
    let (file, groups) = (reader.metadata().file_metadata(), reader.metadata().row_groups());
    let column = StatisticsConverter::try_new(name, reader.schema(), file.schema_descr()).ok()?;
    let data_type = column.arrow_field().data_type();
    if !file.created_by()?.starts_with(CREATOR) || data_type.is_floating() || data_type.is_nested() {
        return None;
    }
    let has_value = |group: &RowGroupMetaData| {
        let statistics = group.column(column.parquet_column_index()?).statistics()?;
        let value = statistics.min_bytes_opt().filter(|_| statistics.null_count_opt() == Some(0))?;
        (statistics.max_bytes_opt() == Some(value)).then(|| value.to_vec())
    };
    let first = has_value(groups.first()?)?;
    groups.iter().all(|group| has_value(group).as_ref() == Some(&first)).then_some(())?;
    ScalarValue::try_from_array(&column.row_group_mins(&groups[..1]).ok()?, 0).ok().filter(|value| !value.is_null())
}

/// Decodes each batch in another task, while the caller works on the one before.
fn ahead(batches: Batches) -> Batches {
    let next = |batches: Batches| tokio::spawn(batches.into_future());
    let batches = stream::try_unfold(next(batches), move |task| async move {
        let (batch, rest) = task.await.map_err(|error| Error::External(error.into()))?;
        Ok(batch.transpose()?.map(|batch| (batch, next(rest))))
    });
    batches.boxed()
}

/// Like [`batches`], with every column.
pub async fn rows(
    folder: &Folder,
    file: &DataFile,
    layout: &Layout,
    chosen: Option<&BooleanBuffer>,
) -> Result<Batches> {
    batches(folder, file, layout, &(0..layout.schema.fields().len()).collect::<Vec<_>>(), chosen).await
}
