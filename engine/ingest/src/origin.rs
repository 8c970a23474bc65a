//! What a file's path and the store say about its rows: partition values and `_metadata`.

use std::borrow::Cow;

use arrow_array::{ArrayRef, StructArray};
use deltaic_sql::plan::FileMetadata;
use deltaic_storage::store::FileInfo;
use deltaic_vector::Field;
use percent_encoding::percent_decode_str;

use crate::Result;
use crate::column::Column;
use crate::morsel::Slice;
use crate::notes::Notes;
use crate::rescued::Rescued;
use crate::target::Target;

const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

pub(crate) struct Origin<'a> {
    pub file: &'a FileInfo,
    /// The data columns that folders fill, each with an array of its one value.
    pub folders: Vec<(usize, ArrayRef)>,
    /// The folders whose value does not fit its column, by name.
    misfits: Vec<(String, String)>,
    /// As the rescued column names the file, unless it is not to.
    rescued_path: Option<String>,
}

impl<'a> Origin<'a> {
    /// A folder that does not fit is noted with the file's first slice.
    pub fn new(file: &'a FileInfo, slice: &Slice, target: &Target, notes: &mut Notes) -> Result<Self> {
        let options = &target.options;
        let rescued_path = (options.rescue_file_path && target.has_rescued()).then(|| file.uri());
        let mut origin = Self { file, folders: Vec::new(), misfits: Vec::new(), rescued_path };
        for (key, value) in folder_values(target.listing.below_root(&file.path)) {
            let Some(position) = target.partition_column(&key) else { continue };
            let Field { name, data_type } = &target.data[position];
            let mut column = Column::new(data_type);
            if let Some(value) = value
                && !column.push_text(&value, &options.text.spelling.in_folders(), true)
            {
                if slice.start() == 0 {
                    notes.mismatch(0, name, data_type, &value, target.mismatch_outcome());
                }
                origin.misfits.push((key.into_owned(), value.into_owned()));
            }
            if column.len() == 0 {
                column.push_null();
            }
            // Of two folders with one key, the inner one counts.
            origin.folders.retain(|(filled, _)| *filled != position);
            origin.folders.push((position, column.finish()?));
        }
        Ok(origin)
    }

    pub fn folder_value(&self, column: usize) -> Option<&ArrayRef> {
        self.folders.iter().find(|(filled, _)| *filled == column).map(|(_, value)| value)
    }

    /// Whether every row has something rescued.
    pub fn has_misfits(&self) -> bool {
        !self.misfits.is_empty()
    }

    /// Ends what was rescued of a row with what belongs to its file, and adds it to `column`.
    pub fn push_rescued(&self, rescued: &mut Rescued, column: &mut Column) {
        for (key, value) in &self.misfits {
            rescued.push_string(key, value);
        }
        if let (false, Some(path)) = (rescued.is_empty(), &self.rescued_path) {
            rescued.push_string("_file_path", path);
        }
        rescued.move_to(column);
    }
}

/// The keys and values of the `key=value` folders in a path.
pub(crate) fn folder_values(path: &str) -> impl Iterator<Item = (Cow<'_, str>, Option<Cow<'_, str>>)> {
    let folders = path.rsplit_once('/').map_or("", |(folders, _)| folders);
    let decode = |text| percent_decode_str(text).decode_utf8().unwrap_or(Cow::Borrowed(text));
    let pairs = folders.split('/').filter_map(|folder| folder.split_once('=')).filter(|(key, _)| !key.is_empty());
    pairs.map(move |(key, value)| (decode(key), (!value.is_empty() && value != NULL_FOLDER).then(|| decode(value))))
}

/// A row for each file.
pub(crate) fn metadata(files: &[&FileInfo]) -> StructArray {
    let of = |file: &&FileInfo| FileMetadata { uri: file.uri(), size: file.size, modified: file.modified };
    let columns = FileMetadata::columns(&Vec::from_iter(files.iter().map(of)));
    StructArray::new(FileMetadata::fields().iter().map(Field::to_arrow).collect(), columns, None)
}
