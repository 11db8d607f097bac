//! `spile.toml` as typed settings.
