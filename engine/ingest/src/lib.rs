//! Auto Loader: finding, inferring and decoding files. `kafka` has a tour of its own, and `avro` is also
//! `from_avro` and `to_avro`.
//!
//! The rule throughout: an option that is set means what it means in Spark. Where it is unset and Spark would misread
//! an ordinary file, we give the clean file's result, or name the cause and the option that settles it.
//!
//! One update of one source goes like this:
//!
//! 1. [`FileSource::new`] checks the options (`options`), and [`FileSource::list`] finds the files (`listing`). Which
//!    of them were read before is the caller's to know.
//! 2. [`FileSource::schema`] gives the declared or the stored schema, or infers one in parallel (`infer`).
//! 3. [`FileSource::scan`] cuts the files into morsels (`morsel`), and any thread may [`FileScan::read`] any of them.
//!    Bytes are decompressed (`bytes`) and become a sliding window of text (`text`). `json`, `csv`, `xml` or `plain`
//!    finds the records in it and decodes them straight into columns (`column`). `rows` decides what becomes of a value
//!    or a record that does not fit, and `notes` counts those for [`FileScan::warnings`]. `parquet` and `avro` give
//!    whole columns instead, which `typed` converts. Last, `target` adds what the path tells (`origin`) and picks the
//!    query's columns.
//! 4. A column that the schema lacks stops the scan with [`Error::NewColumns`]. The caller then asks
//!    [`FileSource::evolve`] for the larger schema, plans again and repeats the batch.

mod avro;
mod bytes;
mod column;
mod csv;
mod error;
mod infer;
mod json;
mod kafka;
mod limits;
mod listing;
mod morsel;
mod names;
mod notes;
mod options;
mod origin;
mod parquet;
mod plain;
mod rescued;
mod rows;
mod scan;
mod schema;
mod source;
mod spelling;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod typed;
mod xml;

pub use avro::avro_function;
pub use error::{Error, Result};
pub use infer::{Findings, Survey, Surveyor};
pub use kafka::{
    KafkaBatch, KafkaClients, KafkaPosition, KafkaScan, KafkaSink, KafkaSource, KafkaWriter, kafka_passwords,
};
pub use scan::FileScan;
pub use schema::FileSchema;
pub use source::FileSource;
