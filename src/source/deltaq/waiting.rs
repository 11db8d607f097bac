//! Packets that came before a lower one. Beyond a few they wait in a file without a name, so memory stays flat.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom};

use arrow::array::RecordBatch;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

/// Packets that wait in memory for a lower one. SAP sends a few at a time; only one that it has to repeat is later.
const MOST_WAITING: usize = 4;

/// Batches, each with the place of its segment.
pub type Packet = Vec<(usize, RecordBatch)>;

#[derive(Default)]
pub struct Waiting {
    pub packets: BTreeMap<u64, Packet>,
    file: Option<File>,
    /// Where each starts in the file.
    spilled: BTreeMap<u64, u64>,
}

impl Waiting {
    /// For packets of one segment.
    pub fn spill(&mut self) -> Result<(), ArrowError> {
        while self.packets.len() > MOST_WAITING {
            let (number, packet) = self.packets.pop_last().expect("there are several");
            let Some((_, first)) = packet.first() else { continue };
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            self.spilled.insert(number, file.seek(SeekFrom::End(0))?);
            let mut writer = StreamWriter::try_new_buffered(file, first.schema_ref())?;
            packet.iter().try_for_each(|(_, batch)| writer.write(batch))?;
            writer.finish()?;
        }
        Ok(())
    }

    pub fn take(&mut self, number: u64) -> Result<Packet, ArrowError> {
        let Some((start, file)) = self.spilled.remove(&number).zip(self.file.as_mut()) else {
            return Ok(self.packets.remove(&number).unwrap_or_default());
        };
        file.seek(SeekFrom::Start(start))?;
        StreamReader::try_new(BufReader::new(file), None)?.map(|batch| Ok((0, batch?))).collect()
    }
}
