//! A GSS-API version 2 library (RFC 2744), loaded at run time.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use parking_lot::Mutex;

const CONTINUE_NEEDED: u32 = 1;
const INITIATE: c_int = 1;
/// Mutual authentication, detection of replays and of gaps, confidentiality and integrity.
const WANTED: u32 = 0x3e;
const MUTUAL: u32 = 0x02;

/// A name, a credential or a context of the library.
type Handle = *mut c_void;
type Oid = *const c_void;

#[repr(C)]
struct Buffer {
    length: usize,
    value: *const u8,
}

impl Buffer {
    const EMPTY: Self = Self { length: 0, value: null() };

    fn of(bytes: &[u8]) -> Self {
        Self { length: bytes.len(), value: bytes.as_ptr() }
    }
}

/// Declares the functions that are used. Each also takes a place for the minor status, and returns the major.
macro_rules! library {
    ($($name:ident($($argument:ty),*);)*) => {
        pub struct Library {
            $($name: unsafe extern "C" fn(*mut u32, $($argument),*) -> u32,)*
            _loaded: libloading::Library,
        }

        impl Library {
            fn open(path: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: the user names this file as a GSS-API library, and the signatures are those of RFC 2744.
                unsafe {
                    let loaded = libloading::Library::new(path)?;
                    Ok(Self { $($name: *loaded.get(stringify!($name))?,)* _loaded: loaded })
                }
            }
        }
    };
}

library! {
    gss_import_name(&Buffer, Oid, &mut Handle);
    gss_canonicalize_name(Handle, Oid, &mut Handle);
    gss_export_name(Handle, &mut Buffer);
    gss_display_name(Handle, &mut Buffer, *mut Oid);
    gss_acquire_cred(Handle, u32, Oid, c_int, &mut Handle, *mut Oid, *mut u32);
    gss_init_sec_context(Handle, &mut Handle, Handle, Oid, u32, u32, Handle, *const Buffer, &mut Oid, &mut Buffer, &mut u32, *mut u32);
    gss_accept_sec_context(&mut Handle, Handle, &Buffer, Handle, &mut Handle, *mut Oid, &mut Buffer, *mut u32, *mut u32, *mut Handle);
    gss_wrap(Handle, c_int, u32, &Buffer, &mut c_int, &mut Buffer);
    gss_unwrap(Handle, &Buffer, &mut Buffer, &mut c_int, *mut u32);
    gss_get_mic(Handle, u32, &Buffer, &mut Buffer);
    gss_verify_mic(Handle, &Buffer, &Buffer, *mut u32);
    gss_display_status(u32, c_int, Oid, &mut u32, &mut Buffer);
    gss_release_buffer(&mut Buffer);
    gss_release_name(&mut Handle);
    gss_release_cred(&mut Handle);
    gss_delete_sec_context(&mut Handle, *mut Buffer);
}

/// Calls a function of the library. Gives whether it wants to go on, or its own words for what went wrong.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*)) => {{
        let mut minor = 0;
        // SAFETY: handles are null or the library's own, and buffers outlive the call.
        let major = unsafe { ($library.$name)(&mut minor, $($argument),*) };
        if major > CONTINUE_NEEDED { Err($library.explain(major, minor)) } else { Ok(major == CONTINUE_NEEDED) }
    }};
}

impl Library {
    /// A library stays loaded, since it may have left threads or exit handlers behind.
    pub fn load(path: &Path) -> Result<&'static Self, String> {
        static LOADED: LazyLock<Mutex<HashMap<PathBuf, &'static Library>>> = LazyLock::new(Mutex::default);
        let mut loaded = LOADED.lock();
        if !loaded.contains_key(path) {
            let library = Self::open(path).map_err(|error| {
                let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
                format!("cannot load {} as a GSS-API library: {cause}", path.display())
            })?;
            loaded.insert(path.into(), Box::leak(Box::new(library)));
        }
        Ok(loaded[path])
    }

    /// Copies and frees a buffer that the library has filled.
    fn take(&self, mut buffer: Buffer) -> Vec<u8> {
        if buffer.value.is_null() {
            return Vec::new();
        }
        // SAFETY: the library has put `length` bytes there, and nothing uses them after their release.
        unsafe {
            let bytes = std::slice::from_raw_parts(buffer.value, buffer.length).to_vec();
            (self.gss_release_buffer)(&mut 0, &mut buffer);
            bytes
        }
    }

    /// The mechanism's own status says more than the general one, where there is one.
    fn explain(&self, major: u32, minor: u32) -> String {
        let text = |(status, kind)| {
            let mut text = Buffer::EMPTY;
            // SAFETY: as for any call.
            unsafe { (self.gss_display_status)(&mut 0, status, kind, null(), &mut 0, &mut text) };
            String::from_utf8_lossy(&self.take(text)).trim_matches(['\0', ' ', '\n']).to_owned()
        };
        [(major, 1), (minor, 2)].into_iter().filter(|&(status, _)| status != 0).map(text).collect::<Vec<_>>().join(": ")
    }
}

/// One side of a security context.
pub struct Context {
    library: &'static Library,
    handle: Handle,
    credential: Handle,
    peer: Handle,
    mechanism: Oid,
    complete: bool,
}

// SAFETY: the handles are this context's alone, and GSS-API ties none to a thread.
unsafe impl Send for Context {}

impl Context {
    /// The side that accepts, with the library's default credentials.
    pub fn new(library: &'static Library) -> Self {
        let none = null_mut();
        Self { library, handle: none, credential: none, peer: none, mechanism: null(), complete: false }
    }

    /// The side that initiates. Names are in the library's own syntax.
    pub fn towards(library: &'static Library, peer: &str, own_name: Option<&str>) -> Result<Self, String> {
        let (mut this, mut own) = (Self::new(library), null_mut());
        call!(library, gss_import_name(&Buffer::of(peer.as_bytes()), null(), &mut this.peer))?;
        if let Some(name) = own_name {
            call!(library, gss_import_name(&Buffer::of(name.as_bytes()), null(), &mut own))?;
            let credential = &mut this.credential;
            let acquired =
                call!(library, gss_acquire_cred(own, 0, null(), INITIATE, credential, null_mut(), null_mut()));
            call!(library, gss_release_name(&mut own))?;
            acquired?;
        }
        Ok(this)
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Takes the acceptor's token, at first none, and gives the next for it. May wait for a key server.
    pub fn initiate(&mut self, token: Option<&[u8]>) -> Result<Vec<u8>, String> {
        let (input, mut output, mut flags) = (token.map(Buffer::of), Buffer::EMPTY, 0);
        let input = input.as_ref().map_or(null(), std::ptr::from_ref);
        let Self { library, handle, credential, peer, mechanism, .. } = self;
        let goes_on = call!(
            library,
            gss_init_sec_context(
                *credential,
                handle,
                *peer,
                null(),
                WANTED,
                0,
                null_mut(),
                input,
                mechanism,
                &mut output,
                &mut flags,
                null_mut()
            )
        );
        let output = library.take(output);
        self.complete = !goes_on?;
        if self.complete && flags & MUTUAL == 0 { Err("the server has not proved its name".into()) } else { Ok(output) }
    }

    /// Takes the initiator's token, and gives the answer.
    pub fn accept(&mut self, token: &[u8]) -> Result<Vec<u8>, String> {
        let (input, mut output) = (Buffer::of(token), Buffer::EMPTY);
        let Self { library, handle, credential, peer, .. } = self;
        let goes_on = call!(
            library,
            gss_accept_sec_context(
                handle,
                *credential,
                &input,
                null_mut(),
                peer,
                null_mut(),
                &mut output,
                null_mut(),
                null_mut(),
                null_mut()
            )
        );
        let output = library.take(output);
        self.complete = !goes_on?;
        Ok(output)
    }

    pub fn peer_name(&self) -> Result<String, String> {
        let mut text = Buffer::EMPTY;
        call!(self.library, gss_display_name(self.peer, &mut text, null_mut()))?;
        Ok(String::from_utf8_lossy(&self.library.take(text)).into())
    }

    /// The acceptor's name in the form of RFC 2743, section 3.2, which includes the mechanism.
    pub fn exported_peer_name(&self) -> Result<Vec<u8>, String> {
        let (mut name, mut output) = (null_mut(), Buffer::EMPTY);
        call!(self.library, gss_canonicalize_name(self.peer, self.mechanism, &mut name))?;
        let exported = call!(self.library, gss_export_name(name, &mut output));
        call!(self.library, gss_release_name(&mut name))?;
        exported.map(|_| self.library.take(output))
    }

    pub fn seal(&mut self, data: &[u8]) -> Result<Vec<u8>, String> {
        let (mut output, mut encrypted) = (Buffer::EMPTY, 0);
        call!(self.library, gss_wrap(self.handle, 1, 0, &Buffer::of(data), &mut encrypted, &mut output))?;
        Some(self.library.take(output)).filter(|_| encrypted != 0).ok_or_else(|| "the library does not encrypt".into())
    }

    pub fn unseal(&mut self, token: &[u8]) -> Result<Vec<u8>, String> {
        let (mut output, mut encrypted) = (Buffer::EMPTY, 0);
        let done =
            call!(self.library, gss_unwrap(self.handle, &Buffer::of(token), &mut output, &mut encrypted, null_mut()));
        let data = self.library.take(output);
        done.and_then(|_| if encrypted != 0 { Ok(data) } else { Err("a message came without encryption".into()) })
    }

    pub fn sign(&mut self, data: &[u8]) -> Result<Vec<u8>, String> {
        let mut output = Buffer::EMPTY;
        call!(self.library, gss_get_mic(self.handle, 0, &Buffer::of(data), &mut output))?;
        Ok(self.library.take(output))
    }

    pub fn verify(&mut self, data: &[u8], token: &[u8]) -> Result<(), String> {
        call!(self.library, gss_verify_mic(self.handle, &Buffer::of(data), &Buffer::of(token), null_mut())).map(drop)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // A handle that was never set is null, which these refuse or ignore.
        let _ = call!(self.library, gss_delete_sec_context(&mut self.handle, null_mut()));
        let _ = call!(self.library, gss_release_cred(&mut self.credential));
        let _ = call!(self.library, gss_release_name(&mut self.peer));
    }
}
