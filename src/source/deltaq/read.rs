//! Sends a request, and passes its packets on in order until SAP's counts say that all have come.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc::{self, Sender};

use super::packet::Message;
use super::progress::{Info, OBSOLETE, Progress};
use super::waiting::{Packet, Waiting};
use super::{Mode, Prepared, Ticket};
use crate::source::system::with_retries;
use crate::source::{Batches, Error, spawn};

/// The class and number of SAP's message for a timestamp that is not its own.
const OTHER_TIMESTAMP: [&str; 2] = ["R3", "016"];

impl Prepared {
    /// Sends the request. The batches come in packet and row order, and end without an error only if they were all.
    /// Dropping them does not stop SAP's job: the next registration takes its packets and drops them.
    pub fn send(self, ticket: Ticket, mode: Mode) -> Batches {
        let (sender, mut receiver) = mpsc::channel(1);
        let task = spawn(async move { self.run(&ticket, mode, sender).await });
        let packets = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
        let packets = packets.chain(stream::once(task).map_ok(|()| Vec::new()));
        packets.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten().boxed()
    }

    async fn run(self, ticket: &Ticket, mode: Mode, out: Sender<Vec<RecordBatch>>) -> Result<(), Error> {
        let partner = self.extraction.datasource.partner.clone();
        let result = match &self.extraction.settings.hierarchy {
            None => self.receive(ticket, mode, Some(&out)).await,
            Some(choice) => self
                .receive(ticket, mode, None)
                .await
                .and_then(|all| Ok(vec![(0, self.extraction.shaped(choice, &self.reader, all)?)])),
        };
        if Arc::strong_count(&self.inbox) == 1 {
            self.inbox.server.settle().await;
        }
        drop(self);
        // Until SAP has processed the request, a later run may send it again under this transaction id.
        if result.is_ok() || partner.has_logged(&ticket.request).await.unwrap_or(false) {
            partner.system.pool.confirm(&ticket.transaction).await.ok();
        }
        out.send(result?.into_iter().map(|(_, batch)| batch).collect()).await.ok();
        Ok(())
    }

    /// Passes each packet to `out`, or else returns them all.
    async fn receive(
        &self,
        ticket: &Ticket,
        mode: Mode,
        out: Option<&Sender<Vec<RecordBatch>>>,
    ) -> Result<Packet, Error> {
        let (extraction, id) = (&self.extraction, &ticket.request);
        let (partner, settings) = (&extraction.datasource.partner, &extraction.settings);
        let failed = |problem| Error::DeltaQ(format!("{}, request {id}: {problem}", extraction.datasource.name));
        let request = extraction.request(&self.request_segments, id, mode, &self.timestamp)?;
        let mut messages = self.inbox.listen(id, self.reader.clone());
        let submit = || partner.system.pool.submit(&ticket.transaction, &request);
        with_retries(submit).await.map_err(|error| partner.system.failed(error))?;

        let (mut progress, mut waiting, mut all) =
            (Progress::new(settings.accept_gaps), Waiting::default(), Vec::new());
        while !progress.is_complete().map_err(failed)? {
            match tokio::time::timeout(settings.timeout, messages.recv())
                .await
                .ok()
                .flatten()
                .transpose()
                .map_err(failed)?
            {
                Some(Message::Info(info)) if info.is_failure() => return Err(self.refusal(&info, id, failed)),
                Some(Message::Info(info)) => progress.add_info(info),
                Some(Message::Packet(number, segments)) => {
                    let rows = segments.iter().map(|(rows, _)| *rows as u64).sum();
                    if progress.add_packet(number, rows).map_err(failed)? {
                        let mut packet = Vec::new();
                        for (place, (rows, stored)) in segments.into_iter().enumerate().filter(|(_, it)| it.0 > 0) {
                            let batches = self.reader.segments[place].1.batches(stored, rows, id, number)?;
                            packet.extend(batches.into_iter().map(|batch| (place, batch)));
                        }
                        waiting.packets.insert(number, packet);
                        extraction.tally.add("packets", 1);
                        partner.system.report.add_rows(rows);
                    }
                }
                // An extractor may work for hours before its first packet.
                None if partner.is_working_on(id).await.unwrap_or(false) => {}
                None => return Err(failed(self.silence(&progress, id))),
            }
            while let Some(number) = progress.release().map_err(failed)? {
                let packet = waiting.take(number)?;
                match out {
                    Some(out) => _ = out.send(packet.into_iter().map(|(_, batch)| batch).collect()).await,
                    None => all.extend(packet),
                }
            }
            if out.is_some() {
                waiting.spill()?;
            }
        }
        Ok(all)
    }

    fn refusal(&self, info: &Info, id: &str, failed: impl Fn(String) -> Error) -> Error {
        let texts = info.messages.iter().map(|[class, number, text]| format!("{text} [{class} {number}]"));
        let texts = Some(Vec::from_iter(texts).join("; ")).filter(|it| !it.is_empty()).unwrap_or("no message".into());
        if info.state == OBSOLETE {
            self.extraction.obsolete(&texts)
        } else if info.messages.iter().any(|message| message[..2] == OTHER_TIMESTAMP) {
            failed(format!("SAP refused it: {texts}; run `spile activate JOB`, or turn automatic_synchronization on"))
        } else {
            failed(format!("the extraction failed in SAP: {texts}; see the log of the job BI{id} in SM37"))
        }
    }

    fn silence(&self, progress: &Progress, id: &str) -> String {
        let (missing, seconds) = (progress.missing(), self.extraction.settings.timeout.as_secs_f32());
        let system = self.extraction.datasource.partner.system.name();
        let cause = match self.inbox.unknown_function() {
            Some(function) => format!(
                "SAP called {function}, which Spile does not serve; if that brings packets, set it as deltaq_profile.packet_function"
            ),
            None => format!(
                "look for waiting calls in SM58 and for another program under the same program id in SMGW, and run \
                 `spile check {system}`"
            ),
        };
        format!("{missing} after a timeout of {seconds} s, and no job BI{id} is running; {cause}")
    }
}
