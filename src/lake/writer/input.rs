//! Reads the values out of Arrow arrays, and sees through the constant ones.

use std::io::Write;
use std::ops::Range;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BooleanArray, GenericByteArray, GenericByteViewArray, MAX_INLINE_VIEW_LEN,
};
use arrow::compute::filter;
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType, DataType, ToByteSlice};
use parquet::basic::Type;
use parquet::errors::Result;
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::ColumnDescPtr;

use super::codec::Codec;
use super::column::{Column, Habits, Rows};
use super::value::{Bytes, Integer, SHORT, Short, Source, Value, WideDecimal};

/// Arrays with more text than this are encoded in parts, to keep pages and dictionaries small.
const STEP_BYTES: usize = 1 << 20;

/// Whether [`FlatColumn`] can write the type.
pub fn is_flat(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Int16 | Int32 | Int64 | Float64 | Decimal128(..))
        || matches!(data_type, Date32 | Time32(_) | Time64(_) | Timestamp(..))
        || matches!(data_type, Utf8 | Utf8View | Binary | BinaryView | FixedSizeBinary(1..))
}

pub struct FlatColumn {
    column: Column,
    /// The last array that was found to be constant. Holding it keeps its addresses from being used for other values.
    constant: Option<ArrayData>,
}

impl FlatColumn {
    pub fn new(descriptor: ColumnDescPtr, habits: Habits) -> Self {
        Self { column: Column::new(descriptor, habits), constant: None }
    }

    pub fn memory(&self) -> usize {
        self.column.memory()
    }

    pub fn dictionary_memory(&self) -> usize {
        self.column.dictionary_memory()
    }

    pub fn append_to<W: Write + Send>(
        self,
        group: &mut SerializedRowGroupWriter<W>,
        codec: &mut Codec,
    ) -> Result<Habits> {
        self.column.append_to(group, codec)
    }

    /// Takes at most 65,536 rows.
    pub fn write(&mut self, array: &ArrayRef, codec: &mut Codec) -> Result<()> {
        let half = (array.len() > 1 && text_size(array) > STEP_BYTES).then_some(array.len() / 2);
        // Nulls are not looked up, so they would have one short part follow the other.
        let sample = self.column.rows_to_judge().filter(|&rows| 2 * rows <= array.len() && array.null_count() == 0);
        if let Some(first) = sample.or(half) {
            self.write(&array.slice(0, first), codec)?;
            return self.write(&array.slice(first, array.len() - first), codec);
        }
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let values = match nulls {
            Some(nulls) => &filter(array, &BooleanArray::from(nulls.inner().clone()))?,
            None => array,
        };
        let data = values.to_data();
        let constant = self.constant.as_ref().is_some_and(|known| starts(known, &data));
        let mut feed =
            Feed { column: &mut self.column, rows: Rows { count: array.len(), nulls, constant, filled: None }, codec };
        feed.array(values, &data)?;
        if !constant && feed.rows.constant {
            self.constant = Some(data);
        }
        Ok(())
    }
}

/// Whether `data` is the start of `known`, in the very same memory.
fn starts(known: &ArrayData, data: &ArrayData) -> bool {
    let same = known.buffers().iter().map(|b| b.as_ptr()).eq(data.buffers().iter().map(|b| b.as_ptr()));
    same && data.offset() == known.offset() && data.len() <= known.len()
}

fn text_size(array: &ArrayRef) -> usize {
    let span = |offsets: &[i32]| (offsets[offsets.len() - 1] - offsets[0]) as usize;
    fn lengths<T: ByteViewType>(array: &GenericByteViewArray<T>) -> usize {
        if array.data_buffers().is_empty() { 0 } else { array.lengths().map(|length| length as usize).sum() }
    }
    match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().offsets()),
        DataType::Binary => span(array.as_binary::<i32>().offsets()),
        DataType::Utf8View => lengths(array.as_string_view()),
        DataType::BinaryView => lengths(array.as_binary_view()),
        DataType::FixedSizeBinary(width) => array.len() * width.as_usize(),
        _ => 0,
    }
}

/// Whether `bytes` is one value of `width` bytes over and over: a single `memcmp`, which stops at a difference.
pub fn repeats(bytes: &[u8], width: usize) -> bool {
    bytes.len() <= width || bytes[width..] == bytes[..bytes.len() - width]
}

/// Hands the values of one array without nulls to a column.
struct Feed<'a> {
    column: &'a mut Column,
    rows: Rows<'a>,
    codec: &'a mut Codec,
}

impl Feed<'_> {
    fn array(&mut self, array: &ArrayRef, data: &ArrayData) -> Result<()> {
        let length = self.column.descriptor.type_length() as usize;
        match (array.data_type(), self.column.descriptor.physical_type()) {
            (DataType::Utf8, _) => self.bytes(array.as_string::<i32>()),
            (DataType::Binary, _) => self.bytes(array.as_binary::<i32>()),
            (DataType::Utf8View, _) => self.views(array.as_string_view()),
            (DataType::BinaryView, _) => self.views(array.as_binary_view()),
            (DataType::FixedSizeBinary(_), _) => {
                self.equal_lengths::<false>(&array.as_fixed_size_binary().value_data()[..data.len() * length], length)
            }
            (DataType::Decimal128(..), Type::INT32) => self.numbers(data, Integer::<4>),
            (DataType::Decimal128(..), Type::INT64) => self.numbers(data, Integer::<8>),
            (DataType::Decimal128(..), _) => self.numbers(data, |value| WideDecimal { value, length }),
            (DataType::Float64, _) => self.numbers(data, |value: f64| value),
            (DataType::Int16, _) => self.numbers(data, |value: i16| Integer::<4>(value.into())),
            (_, Type::INT32) => self.numbers(data, |value: i32| Integer::<4>(value.into())),
            _ => self.numbers(data, |value: i64| Integer::<8>(value.into())),
        }
    }

    #[inline(never)]
    fn push<V: Value>(&mut self, is_constant: impl FnOnce() -> bool, value: impl Source<V>) -> Result<()> {
        self.rows.constant = self.rows.constant || is_constant();
        self.column.push(self.rows, value, self.codec)
    }

    fn numbers<N: ArrowNativeType, V: Value>(
        &mut self,
        data: &ArrayData,
        convert: impl Fn(N) -> V + Copy,
    ) -> Result<()> {
        let numbers = &data.buffer::<N>(0)[..data.len()];
        self.push(|| repeats(numbers.to_byte_slice(), size_of::<N>()), move |row| convert(numbers[row]))
    }

    fn equal_lengths<const SIZED: bool>(&mut self, bytes: &[u8], length: usize) -> Result<()> {
        let is_constant = || repeats(bytes, length);
        match length {
            ..=8 => self.push(is_constant, move |row| Short::<SIZED>::within::<8>(bytes, row * length, length)),
            9..=SHORT => self.push(is_constant, move |row| Short::<SIZED>::within::<16>(bytes, row * length, length)),
            _ => self.push(is_constant, move |row| Bytes::<SIZED>::within(bytes, row * length, length)),
        }
    }

    fn bytes<T: ByteArrayType<Offset = i32>>(&mut self, array: &GenericByteArray<T>) -> Result<()> {
        let (offsets, buffer) = (array.value_offsets(), array.value_data());
        let all = &buffer[offsets[0] as usize..offsets[array.len()] as usize];
        let (starts, ends) = (&offsets[..array.len()], &offsets[1..]);
        let length = move |row: usize| (ends[row] - starts[row]) as usize;
        if all.is_empty() || self.rows.constant {
            return self.equal_lengths::<true>(all, all.len() / array.len().max(1));
        }
        // The bits that any length has, and that all have.
        let lengths = starts.iter().zip(ends).map(|(start, end)| end - start);
        let (any, every) = lengths.fold((0, -1), |(any, every), length| (any | length, every & length));
        if any == every {
            return self.equal_lengths::<true>(all, any as usize);
        }
        // `any` is under twice the longest length.
        let sparse = all.len() * 3 < array.len() * any as usize;
        let filled = if sparse { filled(array.len(), |rows| offsets[rows.start] == offsets[rows.end]) } else { None };
        let mut feed = self.with_filled(filled.as_deref());
        if any as usize <= SHORT {
            feed.push(
                || false,
                #[inline(always)]
                move |row| Short::<true>::within::<16>(buffer, starts[row] as usize, length(row)),
            )
        } else {
            feed.push(
                || false,
                #[inline(always)]
                move |row| Bytes::<true>::within(buffer, starts[row] as usize, length(row)),
            )
        }
    }

    fn with_filled<'a>(&'a mut self, filled: Option<&'a [u16]>) -> Feed<'a> {
        Feed { column: self.column, rows: Rows { filled, ..self.rows }, codec: self.codec }
    }

    fn views<T: ByteViewType>(&mut self, array: &GenericByteViewArray<T>) -> Result<()> {
        let views = &array.views()[..];
        let value = move |row: usize| match views[row] as u32 {
            length @ ..=MAX_INLINE_VIEW_LEN => Bytes::<true>::Short(Short::starting(views[row] >> 32, length as usize)),
            length => Bytes::within(array.value(row).as_ref(), 0, length as usize),
        };
        self.push(|| repeats(views.to_byte_slice(), size_of::<u128>()), value)
    }
}

/// The first empty row, if there is one, and then all the rows that are not empty.
fn filled(count: usize, is_empty: impl Fn(Range<usize>) -> bool) -> Option<Vec<u16>> {
    const BLOCK: usize = 16;
    let first = (0..count).find(|&row| is_empty(row..row + 1))?;
    let mut rows = vec![first as u16; count + 1];
    let mut found = 1;
    for block in (0..count).step_by(BLOCK).map(|start| start..count.min(start + BLOCK)) {
        if !is_empty(block.clone()) {
            // Without a branch, which the processor could not predict.
            for row in block {
                rows[found] = row as u16;
                found += usize::from(!is_empty(row..row + 1));
            }
        }
    }
    rows.truncate(found);
    Some(rows)
}
