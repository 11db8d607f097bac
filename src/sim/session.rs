//! A logged-on user: runs the calls of one connection and writes the records of their replies.

use super::functions::Call;
use super::interface::{self, Parameter, Shape};
use super::layout::Layout;
use super::read_table::{self, Read};
use super::reply::{Failure, Outputs, write_dialect, write_value};
use super::request::{NO_DELTAS, Request};
use super::rows::Rows;
use super::system::{Fault, System};
use super::{CLIENT, LONG_PASSWORD, PASSWORD, SYSTEM_ID, USER};
use crate::rfc::password;
use crate::rfc::record::{self, BLANK, tag};

/// The bit of the caller's capabilities that is believed to allow compression.
const COMPRESSION: u8 = 0x02;

/// The records of a reply, and whether the conversation ends with it.
pub struct Reply {
    pub records: Vec<u8>,
    pub ends: bool,
}

pub struct Session<'a> {
    system: &'a System,
    id: Vec<u8>,
    compress: bool,
    /// Whether the tables that the caller sent come back as changes.
    pub deltas: bool,
}

impl<'a> Session<'a> {
    /// A session for a caller whose credentials have been checked.
    pub fn open(system: &'a System, id: &[u8], compress: bool, deltas: bool) -> Self {
        system.count(|stats| {
            stats.open_connections += 1;
            stats.peak_connections = stats.peak_connections.max(stats.open_connections);
        });
        Self { system, id: id.into(), compress, deltas }
    }

    /// Checks the credentials and runs the call that comes with them. A caller who `is_known` from SNC or HTTP may
    /// leave out user and password.
    pub fn log_on(system: &'a System, request: &Request, is_known: bool) -> (Option<Self>, Reply) {
        let text = |tag| request.decode(request.record(tag).unwrap_or_default());
        let given = request.record(tag::PASSWORD).and_then(password::unscramble).unwrap_or_default();
        let is_given = |password: &str| given == password.as_bytes() || given == record::utf16(password);
        let accepted = text(tag::CLIENT) == CLIENT
            && (text(tag::USER).eq_ignore_ascii_case(USER) || is_known && text(tag::USER).is_empty())
            && (is_given(PASSWORD) || is_given(LONG_PASSWORD) || is_known && given.is_empty());
        let mut records = greeting(system, accepted);
        record::write(&mut records, tag::REPLY, &[]);
        if !accepted {
            record::write(&mut records, tag::ERROR_TEXT, b"Name or password is incorrect (repeat logon)");
            record::write(&mut records, tag::END, &[]);
            return (None, Reply { records, ends: true });
        }
        let capabilities = request.record(tag::CAPABILITIES).and_then(<[u8]>::last).copied().unwrap_or(0);
        let compress = capabilities & COMPRESSION != 0 && !system.options.no_compression;
        let id = request.record(tag::SESSION).unwrap_or(&[0; 16]);
        let session = Self::open(system, id, compress, request.record(NO_DELTAS).is_none());
        // A user who may not make this first call is logged on all the same.
        if let Err(failure) = session.run(request, None, &mut records) {
            record::write_numbers(&mut records, tag::STATUS, &[0]);
            failure.write(&mut records);
        }
        record::write(&mut records, tag::END, &[]);
        (Some(session), Reply { records, ends: false })
    }

    pub fn call(&self, request: &Request, read: Option<&Read>, fault: Option<&Fault>) -> Reply {
        let mut records = Vec::new();
        record::write(&mut records, tag::REPLY, &[]);
        let failure = match fault {
            Some(Fault::Dump(id)) => Some(Failure::dump(id, format!("Runtime error {id} has occurred."))),
            _ => self.run(request, read, &mut records).err(),
        };
        failure.iter().for_each(|failure| failure.write(&mut records));
        record::write(&mut records, tag::END, &[]);
        let ends = matches!(failure, Some(Failure::Dump { .. }));
        self.system.count(|stats| stats.short_dumps += u64::from(ends));
        Reply { records, ends }
    }

    /// Writes nothing if the call fails.
    fn run(&self, request: &Request, read: Option<&Read>, out: &mut Vec<u8>) -> Result<(), Failure> {
        let (system, function) = (self.system, &request.function);
        let Some(parameters) = interface::of(function, system) else {
            return Err(Failure::dump("CALL_FUNCTION_NOT_FOUND", format!("Function module \"{function}\" not found.")));
        };
        if system.options.denied_functions.iter().any(|name| name.eq_ignore_ascii_case(function)) {
            return Err(Failure::dump(
                "RFC_NO_AUTHORITY",
                format!("No RFC authorization for function module {function}."),
            ));
        }
        let outputs = match read {
            Some(read) => read_table::run(system, read, self.compress)?,
            None => Call { system, request, compress: self.compress, outputs: Outputs::default() }.run()?,
        };
        self.write_outputs(request, &parameters, outputs, out);
        Ok(())
    }

    fn write_outputs(&self, request: &Request, parameters: &[Parameter], mut outputs: Outputs, out: &mut Vec<u8>) {
        let options = &self.system.options;
        let numbered =
            || request.tables.iter().filter(|_| self.deltas).filter_map(|table| Some((table, table.number?)));
        let wanted = |class| {
            parameters.iter().filter(move |parameter| {
                parameter.class == class && request.wanted.iter().any(|name| name == parameter.name)
            })
        };
        numbered().for_each(|(_, number)| record::write_numbers(out, tag::DELTA_BEGIN, &[number]));
        record::write(out, tag::SUCCESS, &[]);
        record::write(out, tag::SESSION, &self.id);
        record::write_numbers(out, tag::STATUS, &[0]);
        record::write(out, tag::PARAMETERS, &[]);
        wanted("E").for_each(|parameter| record::write_text(out, tag::WANTED, parameter.name));
        wanted("E").for_each(|parameter| self.write_export(parameter, &mut outputs, out));
        for (parameter, number) in wanted("T").zip(100..) {
            let Shape::Structure(structure) = &parameter.shape else { continue };
            if numbered().any(|(sent, _)| sent.name == parameter.name) {
                continue;
            }
            record::write_text(out, tag::TABLE_NAME, parameter.name);
            if self.deltas {
                record::write_numbers(out, tag::TABLE_NUMBER, &[number]);
            }
            let as_sent = || {
                let mut rows = Rows::of(&Layout::of(&structure.fields), self.compress);
                request.rows(parameter.name).for_each(|row| rows.push(row));
                rows
            };
            outputs.tables.remove(parameter.name).unwrap_or_else(as_sent).write(out, options);
        }
        record::write_text(out, tag::PROGRAM, &format!("{:40}", "SAPLSDTX"));
        for (sent, number) in numbered() {
            if let Some(rows) = outputs.tables.remove(&sent.name) {
                rows.write_delta(out, sent, number, options);
            }
            record::write_numbers(out, tag::DELTA_END, &[number]);
        }
        // The server's time for the call.
        record::write(out, 0x0667, &0f64.to_le_bytes());
    }

    fn write_export(&self, parameter: &Parameter, outputs: &mut Outputs, out: &mut Vec<u8>) {
        let name = parameter.name;
        let mut value = match parameter.shape {
            Shape::Elementary("h", _) => {
                let items = outputs.xml.take_if(|(set, _)| *set == name).map(|(_, items)| items).unwrap_or_default();
                record::write(out, tag::XML_BRACKET, &[]);
                record::write(out, tag::XML_CHUNK, format!("<{name}>").as_bytes());
                let rest = items + &format!("</{name}>");
                rest.as_bytes().chunks(16_384).for_each(|chunk| record::write(out, tag::XML_CHUNK, chunk));
                return record::write(out, tag::XML_BRACKET, &[]);
            }
            Shape::Elementary("C", bytes) => BLANK.repeat(bytes / 2),
            Shape::Elementary(_, bytes) => vec![0; bytes],
            Shape::Structure(ref structure) => Layout::of(&structure.fields).initial(),
        };
        value.iter_mut().zip(outputs.values.remove(name).unwrap_or_default()).for_each(|(place, byte)| *place = byte);
        write_value(out, name, &value);
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.system.count(|stats| stats.open_connections -= 1);
    }
}

/// The records in which the server introduces itself. A refusal has single-byte text.
fn greeting(system: &System, accepted: bool) -> Vec<u8> {
    let mut out = Vec::new();
    write_dialect(&mut out, accepted);
    record::write(&mut out, 0x0161, &[0]);
    let (release, user) = (format!("{:4}", system.release()), format!("{USER:12}"));
    let texts = [
        (0x0016, "1100"),
        (0x0450, SYSTEM_ID),
        (tag::ADDRESS, "127.0.0.1      "),
        (0x0018, "127.0.0.1"),
        (tag::HOST, "sim_SIM_00"),
        (tag::PARTNER_TYPE, "3"),
        (tag::KERNEL_RELEASE, "793 "),
        (tag::RELEASE, &release),
        (tag::DESTINATION, "<unknown>"),
        (tag::PROGRAM, "SAPMSSY1"),
    ];
    if accepted {
        let logon = [(0x0150, user.as_str()), (0x0151, CLIENT), (0x0152, "E")];
        texts.into_iter().chain(logon).for_each(|(tag, text)| record::write_text(&mut out, tag, text));
    } else {
        texts.into_iter().for_each(|(tag, text)| record::write(&mut out, tag, text.as_bytes()));
    }
    out
}
