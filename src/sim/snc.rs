//! The server's side of SNC. The GSS-API library finds its own key, as SAP's does.

use std::path::Path;

use super::{Options, USER};
use crate::config::Protection;
use crate::rfc::gss::{Context, Library};
use crate::rfc::snc::{Channel, Frame, kind};

pub fn channel(library: &Path, options: &Options) -> Result<Channel, String> {
    let level =
        [Protection::Authentication, Protection::Integrity, Protection::Privacy][usize::from(options.snc_qop) - 1];
    Ok(Channel { context: Context::new(Library::load(library)?), mechanism: 0, level })
}

/// The answer to one frame of the handshake.
pub fn accept(channel: &mut Channel, request: &[u8]) -> Result<Vec<u8>, String> {
    let (init, _) =
        Frame::read(request).filter(|(it, _)| it.kind == kind::INIT).ok_or("SNC required for this connection")?;
    let token = &channel.context.accept(init.token)?;
    channel.mechanism = init.mechanism;
    Ok(Frame { kind: kind::ACCEPT, token, extension: &[], data: &[], ..init }.to_bytes())
}

/// The SNC name of the user is `DEMO`, in any realm.
pub fn is_user(channel: &Channel) -> bool {
    channel.context.peer_name().is_ok_and(|name| name.split('@').next() == Some(USER))
}
