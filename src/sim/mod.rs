//! A simulated SAP system on real sockets.
