//! The settings that change Spark's answers, and that we lack.

pub(super) const OVERWRITE_MODE: &str = "spark.sql.sources.partitionOverwriteMode";
/// Its value is a name, so letter case counts.
const CORRUPT_COLUMN: &str = "spark.sql.columnNameOfCorruptRecord";

/// By how their keys start.
const FAMILIES: [&str; 3] = ["spark.sql.legacy.", "spark.sql.decimalOperations.", "spark.sql.parser."];

/// Each with Spark's default, which is how we behave.
const SINGLE: [(&str, &str); 31] = [
    ("spark.databricks.delta.schema.autoMerge.enabled", "false"),
    ("spark.sql.ansi.doubleQuotedIdentifiers", "false"),
    ("spark.sql.ansi.enforceReservedKeywords", "false"),
    ("spark.sql.ansi.relationPrecedence", "false"),
    ("spark.sql.binaryOutputStyle", ""),
    ("spark.sql.caseSensitive", "false"),
    ("spark.sql.charAsVarchar", "false"),
    ("spark.sql.chunkBase64String.enabled", "true"),
    (CORRUPT_COLUMN, "_corrupt_record"),
    ("spark.sql.files.ignoreCorruptFiles", "false"),
    ("spark.sql.files.ignoreMissingFiles", "false"),
    ("spark.sql.files.ignoredPathSegmentRegex", "^[._]"),
    ("spark.sql.function.concatBinaryAsString", "false"),
    ("spark.sql.function.eltOutputAsString", "false"),
    ("spark.sql.groupByAliases", "true"),
    ("spark.sql.groupByOrdinal", "true"),
    ("spark.sql.jsonGenerator.ignoreNullFields", "true"),
    ("spark.sql.lateralColumnAlias.enableImplicitResolution", "true"),
    ("spark.sql.mapKeyDedupPolicy", "EXCEPTION"),
    ("spark.sql.orderByOrdinal", "true"),
    ("spark.sql.parquet.binaryAsString", "false"),
    ("spark.sql.parquet.fieldId.read.enabled", "false"),
    ("spark.sql.parquet.inferTimestampNTZ.enabled", "true"),
    ("spark.sql.parquet.int96TimestampConversion", "false"),
    ("spark.sql.retainGroupColumns", "true"),
    ("spark.sql.sources.partitionColumnTypeInference.enabled", "true"),
    (OVERWRITE_MODE, "STATIC"),
    ("spark.sql.storeAssignmentPolicy", "ANSI"),
    ("spark.sql.streaming.multipleWatermarkPolicy", "min"),
    ("spark.sql.timestampType", "TIMESTAMP_LTZ"),
    ("spark.sql.variable.substitute", "true"),
];

/// Whether Spark would answer otherwise than we do, with `key` set to `value`.
pub(super) fn would_differ(key: &str, value: &str) -> bool {
    let starts_with = |start: &&str| key.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    let is_default =
        |own, default: &str| default == value || own != CORRUPT_COLUMN && default.eq_ignore_ascii_case(value);
    FAMILIES.iter().any(starts_with)
        || SINGLE.iter().any(|&(own, default)| own.eq_ignore_ascii_case(key) && !is_default(own, default))
}
