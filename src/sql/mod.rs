//! SAP as DataFusion tables.
