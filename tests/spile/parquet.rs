//! The Parquet writer, read back by the stock reader, pyarrow and DuckDB.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{SortOptions, cast, concat_batches, nullif, sort, take};
use arrow::datatypes::{DataType, Field, Int32Type, Schema, TimeUnit};
use bytes::Bytes;
use fastrand::Rng;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{Compression, Encoding};
use spile::lake::{ParquetOptions, ParquetWriter};

type Reader = ParquetRecordBatchReaderBuilder<Bytes>;

fn write(batches: &[RecordBatch], options: &ParquetOptions) -> Bytes {
    let mut file = Vec::new();
    let mut writer = ParquetWriter::new(&mut file, batches[0].schema(), options).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap();
    drop(writer);
    file.into()
}

/// Asserts that the stock reader finds the same rows, and that every chunk's statistics describe it.
fn round_trip(batches: &[RecordBatch], options: &ParquetOptions) -> Reader {
    let file = write(batches, options);
    let expected = concat_batches(&batches[0].schema(), batches).unwrap();
    let reader = Reader::try_new(file.clone()).unwrap();
    assert_eq!(reader.schema().fields(), expected.schema().fields());
    let read: Vec<_> = Reader::try_new(file).unwrap().build().unwrap().map(Result::unwrap).collect();
    let read = concat_batches(&expected.schema(), &read).unwrap();
    for (column, field) in expected.schema().fields().iter().enumerate() {
        assert!(read.column(column) == expected.column(column), "values of {field}");
        if !field.data_type().is_nested() {
            check_statistics(&reader, field, expected.column(column));
        }
    }
    reader
}

fn check_statistics(reader: &Reader, field: &Field, column: &ArrayRef) {
    let converter = StatisticsConverter::try_new(field.name(), reader.schema(), reader.parquet_schema()).unwrap();
    let groups = reader.metadata().row_groups();
    let (least, greatest) = (converter.row_group_mins(groups).unwrap(), converter.row_group_maxes(groups).unwrap());
    let nulls = converter.with_missing_null_counts_as_zero(false).row_group_null_counts(groups).unwrap();
    let mut start = 0;
    for (number, group) in groups.iter().enumerate() {
        let values = column.slice(start, group.num_rows() as usize);
        start += values.len();
        assert_eq!(nulls.iter().nth(number).unwrap(), Some(values.null_count() as u64), "nulls of {field}");
        let sorted = sort(&values, Some(SortOptions { descending: false, nulls_first: false })).unwrap();
        let last = (values.len() - values.null_count()).saturating_sub(1);
        if !field.name().starts_with("unbounded") {
            assert_eq!(&least.slice(number, 1), &sorted.slice(0, 1), "least of {field}");
            assert_eq!(&greatest.slice(number, 1), &sorted.slice(last, 1), "greatest of {field}");
        }
    }
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true))).unwrap()
}

fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

fn decimals(values: impl IntoIterator<Item = i128>, precision: u8) -> ArrayRef {
    array(
        Decimal128Array::from_iter_values(values).with_precision_and_scale(precision, precision.min(2) as i8).unwrap(),
    )
}

/// For each type, `count` values to draw from, the extremes first.
fn pools(rng: &mut Rng, count: usize) -> Vec<ArrayRef> {
    let mut numbers = |least: i128, greatest: i128| -> Vec<i128> {
        let random = std::iter::repeat_with(|| rng.i128(least..=greatest) >> rng.u32(..greatest.ilog2()));
        [least, greatest, 0, -1].into_iter().chain(random).take(count).collect()
    };
    let mut integers =
        |bits: u32| array(Int64Array::from_iter_values(numbers(-1 << bits, (1 << bits) - 1).iter().map(|&n| n as i64)));
    let to = |array: &ArrayRef, data_type| cast(array, &data_type).unwrap();
    let (long, int) = (integers(63), to(&integers(31), DataType::Int32));
    let mut pools = vec![
        to(&integers(15), DataType::Int16),
        to(&int, DataType::Date32),
        to(&int, DataType::Time32(TimeUnit::Millisecond)),
        to(&long, DataType::Time64(TimeUnit::Nanosecond)),
        to(&long, DataType::Timestamp(TimeUnit::Microsecond, None)),
        array(Float64Array::from_iter_values(
            long.as_primitive::<arrow::datatypes::Int64Type>().values().iter().map(|&n| n as f64 + 0.5),
        )),
        to(&int, DataType::Boolean),
        array(ListArray::from_iter_primitive::<Int32Type, _, _>((0..count as i32).map(|n| Some((0..n % 4).map(Some))))),
        array(StructArray::try_from(vec![("long", long.clone()), ("int", int.clone())]).unwrap()),
        long,
        int,
    ];
    for precision in [1, 9, 10, 18, 19, 23, 38] {
        let greatest = 10_i128.pow(precision.into()) - 1;
        pools.push(decimals(numbers(-greatest, greatest), precision));
    }
    // Few letters, so that values share beginnings, and lengths on both sides of those that fit in a key.
    let mut text = || (0..rng.usize(..14)).map(|_| rng.choice(['\0', 'a', 'ß', '語']).unwrap()).collect::<String>();
    let texts = array(StringArray::from_iter_values((0..count).map(|_| text())));
    pools.extend(
        [DataType::Utf8View, DataType::LargeUtf8, DataType::Binary, DataType::BinaryView].map(|t| to(&texts, t)),
    );
    pools.push(texts);
    for width in [1, 15, 16] {
        let values = (0..count).map(|_| (0..width).map(|_| rng.choice([0, 0x7f, 0xff]).unwrap()).collect::<Vec<u8>>());
        pools.push(array(FixedSizeBinaryArray::try_from_iter(values).unwrap()));
    }
    pools
}

/// Stretches of runs, of noise and of nulls.
fn draw(rng: &mut Rng, pool: &ArrayRef, rows: usize, nullable: bool) -> ArrayRef {
    let mut picks = Vec::new();
    while picks.len() < rows {
        let length = 1 + (rng.usize(..rows) >> rng.u32(..8));
        let variety = 1 + (rng.u32(..pool.len() as u32) >> rng.u32(..8));
        let (kind, constant) = (rng.u8(..if nullable { 4 } else { 2 }), rng.u32(..variety));
        picks.extend((0..length).map(|_| match kind {
            0 => Some(constant),
            1 => Some(rng.u32(..variety)),
            2 => rng.bool().then(|| rng.u32(..variety)),
            _ => None,
        }));
    }
    take(pool, &UInt32Array::from(picks).slice(0, rows), None).unwrap()
}

#[test]
fn random_tables_come_back_with_right_statistics() {
    let compressions = [Compression::UNCOMPRESSED, Compression::SNAPPY, ParquetOptions::default().compression];
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let rows = 1 + rng.usize(..1500);
        let columns = pools(rng, 600).into_iter().enumerate().map(|(number, pool)| {
            let nullable = rng.bool();
            (format!("c{number}"), draw(rng, &pool, rows, nullable), nullable)
        });
        let table = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
        let mut cuts: Vec<_> = (0..rng.usize(..20)).map(|_| rng.usize(..rows)).chain([0, rows]).collect();
        cuts.sort_unstable();
        let batches: Vec<_> = cuts.windows(2).map(|cut| table.slice(cut[0], cut[1] - cut[0])).collect();
        let options = ParquetOptions {
            compression: compressions[seed as usize % 3],
            row_group_rows: 100 + rng.usize(..3000),
            ..Default::default()
        };
        round_trip(&batches, &options);
    }
}

#[test]
fn columns_that_outgrow_their_dictionary_go_on_as_plain() {
    let rows = 0..150_000;
    let keys = array(StringArray::from_iter_values(rows.clone().map(|row| format!("{row:010}"))));
    let table = batch([
        ("unique", nullif(&keys, &rows.clone().map(|row| Some(row % 1000 == 7)).collect()).unwrap()),
        ("pairs", array(Int32Array::from_iter_values(rows.clone().map(|row| row / 2)))),
        ("then_zero", decimals(rows.clone().map(|row| if row < 20_000 { -i128::from(row) } else { 0 }), 23)),
        ("codes", array(Int32Array::from_iter_values(rows.map(|row| row % 300)))),
    ]);
    let reader = round_trip(&[table], &ParquetOptions::default());
    let plain = reader.metadata().row_group(0).columns().iter();
    let plain: Vec<_> = plain.map(|chunk| chunk.page_encoding_stats_mask().unwrap().is_set(Encoding::PLAIN)).collect();
    assert_eq!(plain, [true, true, true, false]);
}

#[test]
fn codes_and_rarely_filled_text_of_every_length_come_back() {
    for length in 1..20 {
        let rng = &mut Rng::with_seed(length as u64);
        let mut column = |one_in: u8| {
            let mut cell = || if rng.u8(..one_in) == 0 { format!("{:0length$}", rng.u8(..10)) } else { String::new() };
            array(StringArray::from_iter_values((0..500).map(|_| cell())))
        };
        let table = batch([("code", column(1)), ("half", column(2)), ("rare", column(30))]);
        round_trip(&[table.slice(3, 200), table.slice(203, 297)], &ParquetOptions::default());
    }
}

#[test]
fn shared_buffers_pass_for_constant_only_where_they_are() {
    let table = batch([
        ("text", array(StringArray::from(vec!["a", "a", "a", "a", "b", "aa", "", "a"]))),
        ("number", array(Int32Array::from(vec![1, 1, 1, 1, 2, 1, 1, 1]))),
        ("raw", array(FixedSizeBinaryArray::try_from_iter(b"11112111".chunks(1)).unwrap())),
    ]);
    let slices = [(0, 4), (0, 4), (0, 3), (0, 5), (0, 4), (1, 4), (7, 1), (5, 3)];
    round_trip(&slices.map(|(start, rows)| table.slice(start, rows)), &ParquetOptions::default());
}

#[test]
fn long_values_and_nan_come_back_without_bounds() {
    let texts = array(StringArray::from_iter_values(["é", "a", "é", "z"].map(|letter| letter.repeat(400_000))));
    let floats = array(Float64Array::from(vec![1.0, f64::NAN, -0.0, f64::INFINITY]));
    let reader = round_trip(&[batch([("unbounded", texts), ("unbounded2", floats)])], &ParquetOptions::default());
    for chunk in reader.metadata().row_group(0).columns() {
        assert_eq!(chunk.statistics().unwrap().max_bytes_opt(), None);
    }
}

#[test]
fn row_groups_end_at_their_size_in_bytes() {
    let mut rng = Rng::with_seed(1);
    let noise = batch([("noise", array(Int64Array::from_iter_values((0..200_000).map(|_| rng.i64(..)))))]);
    let file = write(&[noise], &ParquetOptions { row_group_bytes: 500_000, ..Default::default() });
    let reader = Reader::try_new(file).unwrap();
    assert_eq!(reader.metadata().num_row_groups(), 4);
    assert!(reader.metadata().row_groups().iter().all(|group| group.compressed_size() < 600_000));
}

#[test]
fn a_file_without_rows_keeps_the_schema_and_its_metadata() {
    let field =
        Field::new("erdat", DataType::Date32, true).with_metadata([("text".into(), "Created on".into())].into());
    let reader = round_trip(&[RecordBatch::new_empty(Arc::new(Schema::new(vec![field])))], &ParquetOptions::default());
    assert_eq!(reader.schema().field(0).metadata()["text"], "Created on");
}

#[test]
fn values_that_the_schema_cannot_hold_are_errors() {
    let failure = |field: Field, column: ArrayRef| {
        let mut writer =
            ParquetWriter::new(Vec::new(), Arc::new(Schema::new(vec![field])), &Default::default()).unwrap();
        writer.write(&batch([("x", column)])).and_then(|()| writer.finish()).unwrap_err().to_string()
    };
    let amount = |nullable| Field::new("netwr", DataType::Decimal128(9, 2), nullable);
    assert!(failure(amount(true), decimals([1 << 40], 9)).contains("netwr has a value of over 9 digits"));
    assert!(failure(amount(true), decimals([1], 10)).contains("netwr is Decimal128(9, 2), not Decimal128(10, 2)"));
    assert!(failure(amount(false), new_null_array(amount(true).data_type(), 1)).contains("netwr is NOT NULL"));
}

#[test]
#[ignore = "needs Python with pyarrow and duckdb"]
fn pyarrow_and_duckdb_read_the_types_and_values_and_filter_by_statistics() {
    let rows = || 0..30_000;
    let table = batch([
        ("key", array(StringArray::from_iter_values(rows().map(|row| format!("{row:010}"))))),
        (
            "name",
            array(StringViewArray::from_iter(rows().map(|n| (n % 7 > 0).then(|| "Müller".repeat(n as usize % 5))))),
        ),
        ("blank", array(StringArray::from_iter_values(rows().map(|_| "")))),
        ("nothing", new_null_array(&DataType::Utf8, rows().len())),
        ("day", array(Date32Array::from_iter_values(rows().map(|row| 19_723 + row / 100)))),
        ("clock", array(Time32MillisecondArray::from_iter_values(rows().map(|row| row * 1000)))),
        ("small", array(Int16Array::from_iter_values(rows().map(|row| (row % 256) as i16)))),
        ("rate", decimals(rows().map(|row| i128::from(row % 3) - 1), 5)),
        ("amount", decimals(rows().map(|row| i128::from(row - 15_000) * 101), 15)),
        ("wide", decimals(rows().map(|row| i128::from(row - 15_000) * 10_i128.pow(18)), 23)),
        ("ratio", array(Float64Array::from_iter_values(rows().map(|row| f64::from(row - 15_000) / 4.0)))),
        ("guid", array(FixedSizeBinaryArray::try_from_iter(rows().map(|row| (row as u128).to_be_bytes())).unwrap())),
        ("stamp", array(TimestampMicrosecondArray::from_iter_values(rows().map(i64::from)))),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let mut arguments = vec!["tests/peers/read_parquet.py".to_string()];
    for (name, compression) in [("zstd", ParquetOptions::default().compression), ("snappy", Compression::SNAPPY)] {
        let options = ParquetOptions { compression, row_group_rows: 12_000, ..Default::default() };
        std::fs::write(folder.path().join(name), write(std::slice::from_ref(&table), &options)).unwrap();
        arguments.push(folder.path().join(name).display().to_string());
    }
    crate::peers::python(&arguments);
}
