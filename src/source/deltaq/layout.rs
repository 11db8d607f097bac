//! Records of characters, such as IDoc segments, laid out as the system says.

use super::Partner;
use crate::config::Name;
use crate::decode::Slot;
use crate::rfc::{Value, record};
use crate::source::Error;
use crate::source::system::with_retries;

pub const IDOC_FUNCTION: &str = "IDOC_INBOUND_ASYNCHRONOUS";
pub const IDOC_DATA: &str = "IDOC_DATA_REC_40";
const READ_IDOC_TYPE: &str = "IDOCTYPE_READ_COMPLETE";

/// The fields of an IDoc's data record, EDI_DD40.
pub const SEGMENT_NAME: Slot = Slot { start: 0, width: 30 };
pub const IDOC_NUMBER: Slot = Slot { start: 33, width: 16 };
pub const SEGMENT: Slot = Slot { start: 63, width: 1000 };

/// The bytes of a field. A record that ends early has fewer.
pub fn cut(record: &[u8], Slot { start, width }: Slot) -> &[u8] {
    &record[(2 * start).min(record.len())..(2 * (start + width)).min(record.len())]
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub name: String,
    /// A segment may travel under this name, which has its version.
    pub definition: String,
    pub parent: String,
    pub fields: Vec<(String, Slot)>,
}

impl Layout {
    /// Fields of these widths, back to back.
    pub fn packed(name: &str, widths: impl IntoIterator<Item = (String, usize)>) -> Self {
        let place =
            |end: &mut usize, (name, width)| Some((name, Slot { start: std::mem::replace(end, *end + width), width }));
        Self { name: name.into(), fields: widths.into_iter().scan(0, place).collect(), ..Self::default() }
    }

    pub fn slot(&self, field: &str) -> Option<Slot> {
        self.fields.iter().find(|(name, _)| name == field).map(|(_, slot)| *slot)
    }

    /// In characters.
    pub fn width(&self) -> usize {
        self.fields.iter().map(|(_, slot)| slot.start + slot.width).max().unwrap_or(0)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.definition == name
    }

    /// A record with these values. Fields that the layout lacks are left out, and a value is never cut.
    pub fn write(&self, values: &[(&str, &str)]) -> Result<String, Error> {
        let mut units = vec![u16::from(b' '); self.width()];
        for (name, value, slot) in values.iter().filter_map(|(name, value)| Some((name, value, self.slot(name)?))) {
            let (text, Slot { start, width }) = (Vec::from_iter(value.encode_utf16()), slot);
            let place = units[start..start + width].get_mut(..text.len());
            let too_long =
                || Error::Config(format!("{value:?} does not fit the {width} characters of the request's {name}"));
            place.ok_or_else(too_long)?.copy_from_slice(&text);
        }
        Ok(String::from_utf16_lossy(&units))
    }
}

/// A layout that has the fields which are needed of it.
#[derive(Clone, Debug)]
pub struct Matched<const N: usize> {
    pub layout: Layout,
    pub slots: [Slot; N],
}

impl<const N: usize> Matched<N> {
    pub fn read(&self, record: &[u8]) -> [String; N] {
        self.slots.map(|slot| record::text(cut(record, slot)))
    }
}

impl Partner {
    /// The first of `layouts` that has all `names`. Segments are known by their fields, since their names are not.
    pub(super) fn matched<const N: usize>(
        &self,
        place: &str,
        layouts: &[Layout],
        names: [Name; N],
    ) -> Result<Matched<N>, Error> {
        let lacks =
            |layout: &Layout| Vec::from_iter(names.into_iter().filter(|&name| layout.slot(self.name(name)).is_none()));
        let nearest = layouts.iter().min_by_key(|layout| lacks(layout).len()).cloned().unwrap_or_default();
        match lacks(&nearest).first() {
            Some(&name) => Err(self.mismatch(name, place)),
            None => Ok(Matched {
                slots: names.map(|name| nearest.slot(self.name(name)).expect("none lacks")),
                layout: nearest,
            }),
        }
    }

    /// The fields of a dictionary structure that are characters.
    pub(super) async fn structure(&self, name: &str) -> Result<Layout, Error> {
        let found = self.system.describe(name).await?;
        let slots =
            found.into_iter().flat_map(|found| found.slots).filter(|slot| matches!(slot.code, 'C' | 'N' | 'D' | 'T'));
        let fields = slots.map(|slot| (slot.name, Slot { start: slot.offset / 2, width: slot.length / 2 }));
        Ok(Layout { name: name.into(), fields: fields.collect(), ..Layout::default() })
    }

    /// The segments of an IDoc type, in their order.
    pub(super) async fn segments(&self, idoc_type: &str) -> Result<Vec<Layout>, Error> {
        let (inputs, outputs) = ([("PI_IDOCTYP", idoc_type.into())], ["PT_SEGMENTS", "PT_FIELDS"]);
        let reply = with_retries(|| self.system.pool.invoke(READ_IDOC_TYPE, &inputs, &outputs)).await;
        let reply = reply.map_err(|error| self.system.failed(error))?;
        let [segments, fields] =
            outputs.map(|name| if let Some(Value::Table(rows)) = reply.get(name) { &rows[..] } else { &[] });
        let text = |row: &Value, name| match row.get(name) {
            Some(Value::Text(text)) => text.trim().to_owned(),
            Some(Value::Int(number)) => number.to_string(),
            _ => String::new(),
        };
        let field = |row: &Value| {
            // These count from the start of the data record, and from 1.
            let [first, last] = ["BYTE_FIRST", "BYTE_LAST"].map(|name| text(row, name).parse::<usize>().ok());
            let (start, end) = (first?.checked_sub(SEGMENT.start + 1)?, last?.checked_sub(SEGMENT.start)?);
            (start < end && end <= SEGMENT.width).then(|| (text(row, "FIELDNAME"), Slot { start, width: end - start }))
        };
        let segment = |row: &Value| {
            let name = text(row, "SEGMENTTYP");
            let fields =
                fields.iter().filter(|row| text(row, "SEGMENTTYP") == name).map(field).collect::<Option<_>>()?;
            Some(Layout { name, definition: text(row, "SEGMENTDEF"), parent: text(row, "PARSEG"), fields })
        };
        segments.iter().map(segment).collect::<Option<_>>().ok_or_else(|| {
            Error::DeltaQ(format!(
                "{READ_IDOC_TYPE} places a field of {idoc_type} outside its segment, so nothing was requested"
            ))
        })
    }

    /// The dictionary types of some parameters of a function, all named by the profile.
    pub(super) async fn parameters(
        &self,
        function: Name,
        names: impl IntoIterator<Item = Name>,
    ) -> Result<Vec<String>, Error> {
        let found =
            self.system.interface(self.name(function)).await?.ok_or_else(|| self.mismatch(function, "the system"))?;
        let type_of = |name| found.parameter(self.name(name)).map(|parameter| parameter.type_name.clone());
        names.into_iter().map(|name| type_of(name).ok_or_else(|| self.mismatch(name, self.name(function)))).collect()
    }
}
