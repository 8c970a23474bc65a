//! Table properties: judging those that a user asks for, and reading those that a table has.

use std::collections::BTreeMap;

use super::schema::Mapping;

pub const DELETION_VECTORS: &str = "delta.enableDeletionVectors";
pub(super) const APPEND_ONLY: &str = "delta.appendOnly";
pub(super) const STATS_COLUMNS: &str = "delta.dataSkippingStatsColumns";
pub const Z_ORDER_COLUMNS: &str = "pipelines.autoOptimize.zOrderCols";
const INDEXED_COLUMNS: &str = "delta.dataSkippingNumIndexedCols";
const CHECKPOINT_INTERVAL: &str = "delta.checkpointInterval";
const STATS_AS_JSON: &str = "delta.checkpoint.writeStatsAsJson";
const STATS_AS_STRUCT: &str = "delta.checkpoint.writeStatsAsStruct";
const FILE_RETENTION: &str = "delta.deletedFileRetentionDuration";
pub(super) const CHANGE_FEED: &str = "delta.enableChangeDataFeed";
const LOG_RETENTION: &str = "delta.logRetentionDuration";
const LOG_CLEANUP: &str = "delta.enableExpiredLogCleanup";
const TARGET_FILE_SIZE: &str = "delta.targetFileSize";
pub const COLUMN_MAPPING: &str = "delta.columnMapping.mode";
pub(super) const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";
pub const TYPE_WIDENING: &str = "delta.enableTypeWidening";

const DAY_MILLIS: i64 = 86_400_000;
const BOOLEAN: Values = Values::OneOf(&["true", "false"]);

/// The `delta.` keys. One that ends in a dot stands for all that start so.
const KNOWN: &[(&str, Values, Effect)] = &[
    (APPEND_ONLY, BOOLEAN, Effect::Stored),
    (DELETION_VECTORS, BOOLEAN, Effect::Stored),
    (CHECKPOINT_INTERVAL, Values::AtLeast(1), Effect::Stored),
    (INDEXED_COLUMNS, Values::AtLeast(-1), Effect::Stored),
    (STATS_COLUMNS, Values::Columns, Effect::Stored),
    (FILE_RETENTION, Values::Interval, Effect::Stored),
    (LOG_RETENTION, Values::Interval, Effect::Stored),
    ("delta.checkpointRetentionDuration", Values::Interval, Effect::Stored),
    (LOG_CLEANUP, BOOLEAN, Effect::Stored),
    (STATS_AS_JSON, BOOLEAN, Effect::Stored),
    (STATS_AS_STRUCT, BOOLEAN, Effect::Stored),
    ("delta.autoOptimize", BOOLEAN, Effect::Stored),
    ("delta.autoOptimize.optimizeWrite", BOOLEAN, Effect::Stored),
    ("delta.autoOptimize.autoCompact", Values::OneOf(&["true", "false", "auto", "legacy"]), Effect::Stored),
    (TARGET_FILE_SIZE, Values::Size, Effect::Stored),
    ("delta.tuneFileSizesForRewrites", BOOLEAN, Effect::Stored),
    ("delta.randomizeFilePrefixes", BOOLEAN, Effect::Stored),
    ("delta.randomPrefixLength", Values::AtLeast(1), Effect::Stored),
    ("delta.isolationLevel", Values::OneOf(&["Serializable", "WriteSerializable"]), Effect::Stored),
    (CHANGE_FEED, BOOLEAN, Effect::Stored),
    (COLUMN_MAPPING, Values::OneOf(&["none", "name", "id"]), Effect::Stored),
    (MAX_COLUMN_ID, Values::Any, Effect::Dropped("the table counts its own columns")),
    (TYPE_WIDENING, BOOLEAN, Effect::Stored),
    ("delta.constraints.", Values::Any, Effect::Refused("a CHECK constraint")),
    (
        "delta.setTransactionRetentionDuration",
        Values::Any,
        Effect::Refused("expiry of `txn` actions (they hold each flow's progress)"),
    ),
    ("delta.enableRowTracking", BOOLEAN, Effect::Dropped("row tracking is not written")),
    ("delta.enableInCommitTimestamps", BOOLEAN, Effect::Dropped("in-commit timestamps are not written")),
    ("delta.checkpointPolicy", Values::OneOf(&["classic", "v2"]), Effect::Dropped("V2 checkpoints are not written")),
    ("delta.enableVariantShredding", BOOLEAN, Effect::Dropped("variants are not shredded")),
    ("delta.enableIcebergCompatV1", BOOLEAN, Effect::Dropped("Iceberg metadata is not written")),
    ("delta.enableIcebergCompatV2", BOOLEAN, Effect::Dropped("Iceberg metadata is not written")),
    ("delta.enableIcebergCompatV3", BOOLEAN, Effect::Dropped("Iceberg metadata is not written")),
    ("delta.universalFormat.enabledFormats", Values::Any, Effect::Dropped("other formats' metadata is not written")),
    (
        "delta.compatibility.symlinkFormatManifest.enabled",
        BOOLEAN,
        Effect::Dropped("symlink manifests are not written"),
    ),
    ("delta.minReaderVersion", Values::AtLeast(1), Effect::Dropped("a table asks for the least version that it needs")),
    ("delta.minWriterVersion", Values::AtLeast(1), Effect::Dropped("a table asks for the least version that it needs")),
    ("delta.feature.", Values::Any, Effect::Dropped("a table asks for a feature when it first needs it")),
];

/// What becomes of a property. One that only switches its feature off is always stored.
enum Effect {
    Stored,
    /// With a warning, for this reason.
    Dropped(&'static str),
    /// Because it asks for this.
    Refused(&'static str),
}

enum Values {
    Any,
    OneOf(&'static [&'static str]),
    AtLeast(i32),
    Interval,
    Size,
    Columns,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CheckedProperties {
    /// With Delta's own spelling of its keys and their values.
    pub stored: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("table property `{key}` {reason}")]
pub struct PropertyError {
    /// As it was given.
    pub key: String,
    pub reason: String,
}

/// Judges the properties that a table is asked to have. Keys outside `delta.` are the user's, and are stored as they are.
pub fn check_properties(asked: &BTreeMap<String, String>) -> Result<CheckedProperties, PropertyError> {
    let mut checked = CheckedProperties::default();
    for (key, value) in asked {
        let refusal = |reason| PropertyError { key: key.clone(), reason };
        let Some((name, values, effect)) = known(key) else {
            if starts_with(key, "delta.") {
                checked.warnings.push(format!("table property `{key}` is not known; it is stored, and has no effect"));
            }
            checked.stored.insert(key.clone(), value.clone());
            continue;
        };
        let value = values.spell(value).map_err(|wanted| refusal(format!("must be {wanted}, not `{value}`")))?;
        match effect {
            Effect::Refused(feature) if !is_off(&value) => {
                return Err(refusal(format!("asks for {feature}, which is not supported; remove it")));
            }
            Effect::Dropped(reason) if !is_off(&value) => {
                checked.warnings.push(format!("table property `{key}` is not stored: {reason}"));
            }
            _ if name.ends_with('.') => {}
            _ => {
                if checked.stored.insert((*name).to_owned(), value.clone()).is_some_and(|earlier| earlier != value) {
                    return Err(refusal("is given twice, with different values".to_owned()));
                }
            }
        }
    }
    Ok(checked)
}

/// The feature that a stored property switches on, if we cannot write a table that has it.
pub(super) fn unbuilt_feature(key: &str, value: &str) -> Option<&'static str> {
    match known(key)? {
        (_, _, Effect::Refused(feature)) if !is_off(value) => Some(feature),
        _ => None,
    }
}

fn known(key: &str) -> Option<&'static (&'static str, Values, Effect)> {
    KNOWN
        .iter()
        .find(|(name, ..)| if name.ends_with('.') { starts_with(key, name) } else { key.eq_ignore_ascii_case(name) })
}

fn starts_with(key: &str, prefix: &str) -> bool {
    key.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

fn is_off(value: &str) -> bool {
    ["false", "none", "classic"].iter().any(|off| value.eq_ignore_ascii_case(off))
}

impl Values {
    /// The value as it is stored, or what it should have been.
    fn spell(&self, value: &str) -> Result<String, String> {
        let value = value.trim();
        let as_given =
            |is_valid: bool, wanted: &str| if is_valid { Ok(value.to_owned()) } else { Err(wanted.to_owned()) };
        match self {
            Self::Any => Ok(value.to_owned()),
            Self::OneOf(words) => match words.iter().find(|word| word.eq_ignore_ascii_case(value)) {
                Some(word) => Ok((*word).to_owned()),
                None => Err(words.join(" or ")),
            },
            Self::AtLeast(least) => {
                let is_valid = value.parse().is_ok_and(|number: i32| number >= *least);
                as_given(is_valid, &format!("a whole number of at least {least}"))
            }
            Self::Interval => {
                as_given(interval_millis(value).is_some(), "an interval in weeks or less, such as `interval 7 days`")
            }
            Self::Size => as_given(size_bytes(value).is_some(), "a size, such as `104857600` or `100mb`"),
            Self::Columns => as_given(column_paths(value).is_some(), "column names with commas between them"),
        }
    }
}

/// A table's stored properties. Another writer's bad value counts as none.
#[derive(Clone, Copy)]
pub(super) struct Properties<'a>(pub &'a BTreeMap<String, String>);

impl<'a> Properties<'a> {
    pub fn deletion_vectors(self) -> Option<bool> {
        self.get(DELETION_VECTORS).map(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn is_append_only(self) -> bool {
        self.is_true(APPEND_ONLY)
    }

    pub fn has_change_feed(self) -> bool {
        self.is_true(CHANGE_FEED)
    }

    pub fn widens_types(self) -> bool {
        self.is_true(TYPE_WIDENING)
    }

    /// The error names a mode that we lack.
    pub fn mapping(self) -> Result<Mapping, String> {
        match self.get(COLUMN_MAPPING).map(str::to_lowercase).as_deref() {
            None | Some("none") => Ok(Mapping::None),
            Some("name") => Ok(Mapping::Name),
            Some("id") => Ok(Mapping::Id),
            Some(other) => Err(format!("the column mapping mode `{other}`")),
        }
    }

    pub fn checkpoint_interval(self) -> u64 {
        self.get(CHECKPOINT_INTERVAL).and_then(|value| value.parse().ok()).filter(|commits| *commits > 0).unwrap_or(10)
    }

    pub fn checkpoints_json(self) -> bool {
        !self.get(STATS_AS_JSON).is_some_and(is_off)
    }

    pub fn checkpoints_structs(self) -> bool {
        self.is_true(STATS_AS_STRUCT)
    }

    pub fn file_retention_millis(self) -> i64 {
        self.get(FILE_RETENTION).and_then(interval_millis).unwrap_or(7 * DAY_MILLIS)
    }

    pub fn log_retention_millis(self) -> Option<i64> {
        let retention = self.get(LOG_RETENTION).and_then(interval_millis).unwrap_or(30 * DAY_MILLIS);
        Some(retention).filter(|_| !self.get(LOG_CLEANUP).is_some_and(is_off))
    }

    pub fn target_file_bytes(self) -> Option<u64> {
        size_bytes(self.get(TARGET_FILE_SIZE)?)
    }

    /// How many of the leading leaves get statistics, unless [`Self::stats_columns`] names them.
    pub fn indexed_columns(self) -> usize {
        let count: i64 = self.get(INDEXED_COLUMNS).and_then(|value| value.parse().ok()).unwrap_or(32);
        count.try_into().unwrap_or(usize::MAX)
    }

    pub fn max_column_id(self) -> i64 {
        self.get(MAX_COLUMN_ID).and_then(|value| value.parse::<i32>().ok()).unwrap_or(0).into()
    }

    pub fn stats_columns(self) -> Option<Vec<Vec<String>>> {
        column_paths(self.get(STATS_COLUMNS)?)
    }

    pub fn z_order_columns(self) -> Option<Vec<Vec<String>>> {
        column_paths(self.get(Z_ORDER_COLUMNS)?)
    }

    fn is_true(self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn get(self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(stored, _)| stored.eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
    }
}

/// `interval 1 week 2 days`, with or without the first word. Months have no fixed length, and Delta refuses them.
fn interval_millis(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let words: Vec<_> = text.strip_prefix("interval").unwrap_or(&text).split_whitespace().collect();
    let (terms @ [_, ..], []) = words.as_chunks() else { return None };
    let micros = terms.iter().try_fold(0_i64, |sum, [count, unit]| {
        let unit_micros = match unit.strip_suffix('s').unwrap_or(unit) {
            "microsecond" => 1,
            "millisecond" => 1000,
            "second" => 1_000_000,
            "minute" => 60_000_000,
            "hour" => 3_600_000_000,
            "day" => DAY_MILLIS * 1000,
            "week" => DAY_MILLIS * 7000,
            _ => return None,
        };
        sum.checked_add(count.parse::<i64>().ok().filter(|count| *count >= 0)?.checked_mul(unit_micros)?)
    })?;
    Some(micros / 1000)
}

fn size_bytes(text: &str) -> Option<u64> {
    let text = text.to_ascii_lowercase();
    let text = text.strip_suffix('b').unwrap_or(&text);
    let unit = ['k', 'm', 'g'].into_iter().zip(1..).find_map(|(unit, power)| Some((text.strip_suffix(unit)?, power)));
    let (number, power) = unit.unwrap_or((text, 0));
    number.trim().parse::<u64>().ok()?.checked_mul(1024_u64.pow(power)).filter(|bytes| *bytes > 0)
}

/// ``a, s.`b c` `` as paths of names.
pub fn column_paths(text: &str) -> Option<Vec<Vec<String>>> {
    let (mut paths, mut path, mut name) = (Vec::new(), Vec::new(), String::new());
    let mut is_quoted = false;
    let mut chars = text.chars().chain((!text.is_empty()).then_some(',')).peekable();
    while let Some(char) = chars.next() {
        match char {
            '`' if is_quoted && chars.next_if_eq(&'`').is_some() => name.push('`'),
            '`' => is_quoted = !is_quoted,
            _ if is_quoted => name.push(char),
            '.' | ',' if name.is_empty() => return None,
            '.' | ',' => {
                path.push(std::mem::take(&mut name));
                if char == ',' {
                    paths.push(std::mem::take(&mut path));
                }
            }
            _ if char.is_whitespace() => {}
            _ => name.push(char),
        }
    }
    (!is_quoted).then_some(paths)
}
