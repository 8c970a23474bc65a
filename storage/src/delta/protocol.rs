//! What a table asks of its readers and writers: what we can honour, and what we ask for.
//!
//! A table starts at reader 1 and writer 2, which every tool opens, and gains a feature in the commit that first
//! needs it. It never loses one.

use arrow_schema::{DataType, Schema};
use serde::{Deserialize, Serialize};

use super::action::Metadata;
use super::properties::{self, Properties};
use super::schema::{Mapping, PHYSICAL_NAME, holds};
use crate::data::is_variant;

/// The reader version that implies column mapping.
const MAPPING_READER: i32 = 2;
/// From these versions on, features are listed by name.
const LISTING_READER: i32 = 3;
const LISTING_WRITER: i32 = 7;

const APPEND_ONLY: &str = "appendOnly";
const INVARIANTS: &str = "invariants";
const CHANGE_FEED: &str = "changeDataFeed";
const COLUMN_MAPPING: &str = "columnMapping";
const DELETION_VECTORS: &str = "deletionVectors";
const TIMESTAMP_NTZ: &str = "timestampNtz";
const CLUSTERING: &str = "clustering";
const DOMAIN_METADATA: &str = "domainMetadata";
const TYPE_WIDENING: &str = "typeWidening";
const VARIANT: &str = "variantType";
/// Ends the name that a feature had before it was final.
const PREVIEW: &str = "-preview";

/// The features that bind readers as well as writers. We can do both.
const READABLE: &[&str] =
    &[COLUMN_MAPPING, DELETION_VECTORS, TIMESTAMP_NTZ, TYPE_WIDENING, VARIANT, "v2Checkpoint", "vacuumProtocolCheck"];

/// With those of `READABLE` and `IMPLIED`, most of which bind a writer only where a property or a column uses them.
const WRITABLE: &[&str] = &[CLUSTERING, DOMAIN_METADATA, "allowColumnDefaults"];

/// Features older than the lists, each with the writer version that implies it.
const IMPLIED: [(&str, i32); 7] = [
    (APPEND_ONLY, 2),
    (INVARIANTS, 2),
    ("checkConstraints", 3),
    (CHANGE_FEED, 4),
    ("generatedColumns", 4),
    (COLUMN_MAPPING, 5),
    ("identityColumns", 6),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: i32,
    pub min_writer_version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<Vec<String>>,
}

impl Default for Protocol {
    fn default() -> Self {
        Self { min_reader_version: 1, min_writer_version: 2, reader_features: None, writer_features: None }
    }
}

impl Protocol {
    /// The error names what we lack.
    pub(super) fn check_readable(&self, metadata: &Metadata) -> Result<(), String> {
        if !(1..=LISTING_READER).contains(&self.min_reader_version) {
            return Err(format!("Delta reader version {}", self.min_reader_version));
        }
        if let Some(feature) = self.reader_features.iter().flatten().find(|name| !READABLE.contains(&final_name(name)))
        {
            return Err(format!("the table feature {feature}"));
        }
        if !metadata.format.provider.eq_ignore_ascii_case("parquet") {
            return Err(format!("the file format {}", metadata.format.provider));
        }
        // Writers differ in which names they give the files of such a table.
        if !self.maps_columns() && Properties(&metadata.configuration).mapping() != Ok(Mapping::None) {
            return Err(format!("column mapping without the table feature {COLUMN_MAPPING}"));
        }
        Ok(())
    }

    /// `metadata` without a mode of column mapping that only its property asks for, which readers must pass over.
    pub(super) fn without_idle_mapping(&self, mut metadata: Metadata) -> Metadata {
        let asks = Properties(&metadata.configuration).mapping() != Ok(Mapping::None);
        if asks && !self.maps_columns() && !metadata.schema_string.contains(PHYSICAL_NAME) {
            metadata.configuration.retain(|key, _| !key.eq_ignore_ascii_case(properties::COLUMN_MAPPING));
        }
        metadata
    }

    fn maps_columns(&self) -> bool {
        self.min_reader_version == MAPPING_READER
            || self.reader_features.iter().flatten().any(|it| it == COLUMN_MAPPING)
    }

    /// The error names what we lack. Rules on single columns are the schema's to report.
    pub(super) fn check_writable(&self, metadata: &Metadata) -> Result<(), String> {
        if !(1..=LISTING_WRITER).contains(&self.min_writer_version) {
            return Err(format!("Delta writer version {}", self.min_writer_version));
        }
        let is_writable = |name: &str| {
            READABLE.contains(&final_name(name))
                || WRITABLE.contains(&name)
                || IMPLIED.iter().any(|(implied, _)| *implied == name)
        };
        if let Some(feature) = self.writer_features.iter().flatten().find(|name| !is_writable(name)) {
            return Err(format!("the table feature {feature}"));
        }
        let unbuilt = metadata.configuration.iter().find_map(|(key, value)| properties::unbuilt_feature(key, value));
        unbuilt.map_or(Ok(()), |feature| Err(feature.to_owned()))
    }

    /// Whether every tool can read and write the table.
    pub fn is_oldest(&self) -> bool {
        *self == Self::default()
    }

    /// The features in force, whether they are listed or a version implies them.
    pub fn features(&self) -> Vec<&str> {
        let mut features: Vec<_> = match self.writer_list() {
            Some(listed) => listed.iter().map(String::as_str).collect(),
            None => {
                IMPLIED.iter().filter(|(_, since)| *since <= self.min_writer_version).map(|(name, _)| *name).collect()
            }
        };
        features.retain(|name| *name != COLUMN_MAPPING || self.maps_columns());
        features
    }

    /// Some writers leave an empty list under a version that has none.
    fn writer_list(&self) -> Option<&Vec<String>> {
        self.writer_features.as_ref().filter(|_| self.min_writer_version >= LISTING_WRITER)
    }

    /// This protocol with whatever a table so defined needs besides, and the features that readers newly need.
    pub(super) fn allowing(&self, schema: &Schema, properties: Properties, is_clustered: bool) -> (Self, Vec<String>) {
        let features = [
            (DELETION_VECTORS, properties.deletion_vectors() == Some(true)),
            (TIMESTAMP_NTZ, holds(schema, |data_type| matches!(data_type, DataType::Timestamp(_, None)))),
            (VARIANT, holds(schema, is_variant)),
            (COLUMN_MAPPING, properties.mapping() != Ok(Mapping::None)),
            (TYPE_WIDENING, properties.widens_types()),
            (CHANGE_FEED, properties.has_change_feed()),
            (DOMAIN_METADATA, is_clustered),
            (CLUSTERING, is_clustered),
            (APPEND_ONLY, properties.is_append_only()),
            (INVARIANTS, schema.fields().iter().any(|field| !field.is_nullable())),
        ];
        let used: Vec<_> = features.into_iter().filter(|(_, is_used)| *is_used).map(|(name, _)| name).collect();
        let in_force: Vec<_> = self.features().into_iter().map(final_name).collect();
        let new: Vec<_> = used.iter().filter(|name| !in_force.contains(name)).collect();
        let protocol = if new.is_empty() { self.clone() } else { self.listing(&used) };
        (protocol, new.into_iter().filter(|name| READABLE.contains(name)).map(|name| (*name).to_owned()).collect())
    }

    /// With its features listed by name, and `used` among them.
    fn listing(&self, used: &[&str]) -> Self {
        let mut features = self.features();
        // Of what writer 2 implies, only what is in use gets listed. A later version was chosen for a reason.
        features.retain(|name| self.writer_list().is_some() || ![APPEND_ONLY, INVARIANTS].contains(name));
        for name in used {
            if !features.iter().any(|listed| final_name(listed) == *name) {
                features.push(name);
            }
        }
        let for_writers: Vec<_> = features.into_iter().map(str::to_owned).collect();
        let for_readers = Vec::from_iter(for_writers.iter().filter(|it| READABLE.contains(&final_name(it))).cloned());
        let lists_for_readers = !for_readers.is_empty() || self.min_reader_version == LISTING_READER;
        Self {
            min_reader_version: if lists_for_readers { LISTING_READER } else { self.min_reader_version },
            min_writer_version: LISTING_WRITER,
            reader_features: lists_for_readers.then_some(for_readers),
            writer_features: Some(for_writers),
        }
    }
}

fn final_name(feature: &str) -> &str {
    feature.strip_suffix(PREVIEW).unwrap_or(feature)
}
