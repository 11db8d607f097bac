//! One registration at the gateway: the connection on which calls come in.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::call;
use crate::config::Registration;
use crate::rfc::conversation::{gateway_text, hello_answer, message, walk_to_end};
use crate::rfc::dial::{dial, next_message, own_address, within};
use crate::rfc::frame::{self, HEADER_LEN, Header, NI_PING, function};
use crate::rfc::record::Malformed;
use crate::rfc::{RfcError, handshake};

/// A registration is not acknowledged. A gateway that neither refuses it nor answers a ping for this long has taken it.
const GRACE: Duration = Duration::from_secs(1);
const MAX_CALL: usize = 1 << 30;
const READ_SIZE: usize = 64 << 10;
/// Byte 2 of each frame on a registered connection.
const PROTOCOL: u8 = 0x07;

pub(super) struct Link {
    stream: BufReader<TcpStream>,
    /// A message that came while the registration was being tested.
    early: Option<Vec<u8>>,
    /// The header of the last frame of the call in hand.
    caller: Header,
}

impl Link {
    pub async fn register(registration: &Registration) -> Result<Self, RfcError> {
        let Registration { gateway, route, program_id } = registration;
        let failed =
            |reason| RfcError::Registration { address: gateway.to_string(), program_id: program_id.clone(), reason };
        let register = async {
            let stream = dial(gateway, route).await.map_err(|error| match error {
                RfcError::Connect { reason, .. } => failed(reason),
                other => other,
            })?;
            let stream = BufReader::with_capacity(READ_SIZE, stream);
            let mut link = Self { stream, early: None, caller: Header::default() };
            link.introduce(program_id).await.map(|()| link).map_err(|error| failed(error.to_string()))
        };
        within(handshake::TIMEOUT, async { Ok(register.await) }).await.map_err(failed)?
    }

    async fn introduce(&mut self, program_id: &str) -> io::Result<()> {
        let own_address = own_address(self.stream.get_ref());
        let mut hello = handshake::hello(own_address);
        let fields = &mut hello[4..];
        fields[1] = frame::REGISTER;
        fields[10..19].copy_from_slice(format!("{program_id:\0<9.9}").as_bytes());
        fields[38..46].copy_from_slice(format!("{program_id:8.8}").as_bytes());
        self.stream.write_all(&hello).await?;
        match hello_answer(&self.message().await?) {
            Some((0, _)) => {}
            Some((code, text)) => return Err(refusal(text, code)),
            None => return Err(io::Error::other("what answers there is not an SAP gateway")),
        }
        let names = format!("{:128}{:384}", format!("{own_address}\0"), format!("{program_id}\0"));
        self.stream.write_all(&[message(names.as_bytes()), ready(), message(NI_PING)].concat()).await?;
        if timeout(GRACE, self.stream.fill_buf()).await.is_ok() {
            self.early = Some(self.message().await?);
        }
        Ok(())
    }

    /// Waits for a call. How SAP frames a long one is not published, so frames are joined until the records end.
    pub async fn next_call(&mut self) -> io::Result<Vec<u8>> {
        let (mut payload, mut walked) = (Vec::new(), 0);
        while payload.len() <= MAX_CALL {
            let message = self.message().await?;
            let Some(header) = Header::read(&message) else { continue };
            match header.function {
                function::REGISTERED => (payload, walked) = (Vec::new(), 0),
                function::DEALLOCATE | function::CANCEL => return Err(io::ErrorKind::ConnectionAborted.into()),
                function::SEND_DATA => {
                    let acknowledgement = Header { info: 0x01, info4: 0x02, ..Self::to(&header, function::SEND_DATA) };
                    self.stream.write_all(&framed(acknowledgement, &[])).await?;
                }
                function::ACCEPT_CONVERSATION | function::ASEND_DATA | function::SAP_SEND | function::RECEIVE => {}
                _ => continue,
            }
            if header.function != function::REGISTERED {
                payload.extend_from_slice(&message[HEADER_LEN..]);
            }
            // Records that are beyond repair are refused by their reader.
            if walk_to_end(call::records(&payload), &mut walked) != Err(Malformed::CutOff) {
                self.caller = header;
                return Ok(payload);
            }
        }
        Err(io::ErrorKind::FileTooLarge.into())
    }

    /// Answers the call in hand, ends its conversation, and asks for the next.
    pub async fn answer(&mut self, records: &[u8]) -> io::Result<()> {
        let to = |function| Self::to(&self.caller, function);
        let frames = [
            framed(to(function::ASEND_DATA).with_word(0, records.len() as u32), records),
            framed(to(function::DEALLOCATE), &[]),
            framed(to(function::ACCEPT_END).with_word(0, HEADER_LEN as u32), &[]),
            ready(),
        ];
        self.stream.write_all(&frames.concat()).await
    }

    fn to(caller: &Header, function: u8) -> Header {
        let Header { conversation, connection_index, .. } = *caller;
        Header { function, conversation, connection_index, communication_index: 0xffff, ..Header::default() }
    }

    /// The next message other than a ping. A frame with a return code is an error.
    async fn message(&mut self) -> io::Result<Vec<u8>> {
        if let Some(early) = self.early.take() {
            return Ok(early);
        }
        let bytes = next_message(&mut self.stream, MAX_CALL).await?;
        match Header::read(&bytes).filter(Header::is_failure) {
            Some(header) => Err(refusal(&bytes[HEADER_LEN..], header.sap_return_code.max(header.return_code))),
            None => Ok(bytes),
        }
    }
}

fn refusal(text: &[u8], code: u32) -> io::Error {
    io::Error::other(format!("{} (return code {code})", gateway_text(text)).trim_start().to_owned())
}

/// Says that this connection waits for a call.
fn ready() -> Vec<u8> {
    let header = Header { function: function::ACCEPT, conversation: *b"H0000001", ..Header::default() };
    let header = Header { communication_index: 0xffff, connection_index: 0xffff, ..header };
    framed(header.with_word(0, HEADER_LEN as u32), &[])
}

fn framed(header: Header, payload: &[u8]) -> Vec<u8> {
    let (mut header, mut out) = (header.to_bytes(), Vec::new());
    header[2] = PROTOCOL;
    frame::write_message(&mut out, &[&header, payload]);
    out
}
