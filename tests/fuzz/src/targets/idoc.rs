//! DeltaQ's info IDocs and data packets, by IDoc and by tRFC, and the count of what has come.
//!
//! An input is calls, parted by form feeds. The first line of a call is the header of a packet by tRFC, or empty for
//! IDocs. Each further line is a row.

use std::sync::{Arc, LazyLock};

use spile::rfc::Call;
use spile::rfc::record::{self, tag};
use spile::sim::{Options, Simulator};
use spile::source::deltaq::parsers::{Message, Progress, Reader, reader_of};
use spile::source::deltaq::{Extraction, Mode, Settings, Transfer};
use spile::{Config, Spile};

use super::{assert_valid, padded, widened};

const REQUEST: &str = "REQU_1";

/// For a DataSource of the simulator, by IDoc and by tRFC.
static READERS: LazyLock<[Arc<Reader>; 2]> = LazyLock::new(|| {
    let sim = Simulator::start(Options { scale: 1, ..Options::default() }).unwrap();
    let system = Spile::new(&Config::parse(&sim.config_toml(), None).unwrap()).system("sim").unwrap();
    [Transfer::Idoc, Transfer::Trfc].map(|transfer| {
        super::block_on(async {
            let settings = Settings { transfer: Some(transfer), serialization_info: true, ..Settings::default() };
            let extraction = Extraction::new(system.datasource("ZSALES_ITEM_ADD").await?, settings, system.options())?;
            extraction.prepare(Mode::Full).await.map(reader_of)
        })
        .unwrap()
    })
});

pub fn seeds() -> Vec<Vec<u8>> {
    let layout = &READERS[0].segments[0].1.layout;
    let values =
        [("VBELN", "4711"), ("POSNR", "000010"), ("KWMENG", "1.000"), ("NETWR", "2.50-"), ("ERDAT", "20240229")];
    let (record, header) = (layout.write(&values).unwrap(), format!("{REQUEST:30}000001"));
    let segment = |name: &str, data: &str| format!("\n{name:33}{:030}{data}", 1);
    let info = |number: u8, state: u8| segment("E1SIMIN", &format!("{REQUEST:30}{number:06}{state}{:012}", 2));
    let infos = [info(1, 2), segment("E1SIMPK", "000001000000000002"), info(2, 9), segment("E1SIMMSG", "R3")].concat();
    let by_idoc = segment("RSSDHEADER", &header) + &segment(&layout.name, &record).repeat(2);
    let by_trfc = header + &format!("\n0001{:30}{record}", layout.name).repeat(2);
    [by_idoc, by_trfc].map(|packet| format!("{infos}\x0c{packet}").into()).into()
}

pub fn body(input: &[u8]) -> bool {
    let mut progress = Progress::new(input.len().is_multiple_of(2));
    let mut receive = |text: &[u8]| {
        let (reader, call) = call(text);
        for message in reader.read(&call, REQUEST).expect("it serves the function")? {
            match message {
                Message::Info(info) => progress.add_info(info),
                Message::Packet(number, mut segments) => {
                    let ((rows, stored), columns) = (segments.remove(0), &reader.segments[0].1);
                    if progress.add_packet(number, rows as u64)? && rows > 0 {
                        let batch = &columns.batches(stored, rows, REQUEST, number).map_err(|it| it.to_string())?[0];
                        batch.columns().iter().for_each(|column| assert_valid(column, column.data_type(), rows));
                    }
                }
            }
            while progress.release()?.is_some() {}
        }
        Ok::<_, String>(())
    };
    input.split(|&byte| byte == 0x0c).take(8).try_for_each(&mut receive).is_ok() && progress.is_complete() == Ok(true)
}

fn call(text: &[u8]) -> (&'static Reader, Call) {
    let mut lines = text.split(|&byte| byte == b'\n');
    let (header, rows) = (lines.next().unwrap_or_default(), Vec::from_iter(lines.take(20)));
    let (reader, function, table, width) = match header {
        [] => (&READERS[0], "IDOC_INBOUND_ASYNCHRONOUS", "IDOC_DATA_REC_40", 1063),
        // Rows that are narrower than their layout.
        [.., b'!'] => (&READERS[1], "RSAR_TRFC_DATA_RECEIVED", "I_T_DATA", header.len()),
        _ => (&READERS[1], "RSAR_TRFC_DATA_RECEIVED", "I_T_DATA", 1034),
    };
    let mut out = Vec::new();
    record::write_text(&mut out, tag::FUNCTION, function);
    record::write_text(&mut out, tag::PARAMETER_NAME, "I_S_HEADER");
    record::write(&mut out, tag::PARAMETER_VALUE, &Vec::from_iter(widened(header)));
    record::write_text(&mut out, tag::TABLE_NAME, table);
    record::write_numbers(&mut out, tag::TABLE_SHAPE, &[2 * width as u32, rows.len() as u32]);
    rows.iter().for_each(|row| record::write(&mut out, tag::ROW, &padded(row, width)));
    record::write(&mut out, tag::END, &[]);
    (reader, Call::parse(&out).unwrap())
}
