//! Zstandard without its search for matches: Huffman codes alone, in an ordinary frame.
//!
//! The `zstd` crate offers the parameter for this only with a feature that changes the library for all its users.

use std::ptr::NonNull;

use parquet::errors::{ParquetError, Result};
use zstd::zstd_safe::get_error_name;
use zstd::zstd_safe::zstd_sys::ZSTD_cParameter::*;
use zstd::zstd_safe::zstd_sys::{
    ZSTD_CCtx, ZSTD_CCtx_setParameter, ZSTD_compress2, ZSTD_createCCtx, ZSTD_freeCCtx, ZSTD_isError,
};

pub struct Huffman(NonNull<ZSTD_CCtx>);

// SAFETY: a context belongs to no thread, and is used only through `&mut self`.
unsafe impl Send for Huffman {}

impl Huffman {
    pub fn new() -> Self {
        // SAFETY: the function has no conditions.
        let context = NonNull::new(unsafe { ZSTD_createCCtx() }).expect("there is memory for a context");
        // The target length is the step of the search. The last is `ZSTD_c_literalCompressionMode`, which a step turns off.
        let parameters = [
            (ZSTD_c_compressionLevel, 1),
            (ZSTD_c_hashLog, 6),
            (ZSTD_c_targetLength, 4096),
            (ZSTD_c_experimentalParam5, 1),
        ];
        for (parameter, value) in parameters {
            // SAFETY: the context is live. A parameter that is refused leaves it as it was.
            unsafe { ZSTD_CCtx_setParameter(context.as_ptr(), parameter, value) };
        }
        Self(context)
    }

    /// Returns the length of the frame.
    pub fn compress(&mut self, page: &[u8], frame: &mut [u8]) -> Result<usize> {
        // SAFETY: the context is live, and each pointer comes with the length of its slice.
        unsafe {
            match ZSTD_compress2(
                self.0.as_ptr(),
                frame.as_mut_ptr().cast(),
                frame.len(),
                page.as_ptr().cast(),
                page.len(),
            ) {
                code if ZSTD_isError(code) != 0 => Err(ParquetError::General(get_error_name(code).into())),
                length => Ok(length),
            }
        }
    }
}

impl Drop for Huffman {
    fn drop(&mut self) {
        // SAFETY: the context is live, and is not used again.
        unsafe { ZSTD_freeCCtx(self.0.as_ptr()) };
    }
}
