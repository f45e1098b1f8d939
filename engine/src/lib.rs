//! Record batches, pipeline files and the threaded dataflow that runs them. Nothing here opens a socket.
#![warn(missing_docs)]

pub mod batch;
pub mod operator;
pub mod pipeline;
pub mod run;

pub use anyhow::{Error, Result};
pub use async_trait::async_trait;

/// A record's position in its partition.
pub type Offset = i64;
