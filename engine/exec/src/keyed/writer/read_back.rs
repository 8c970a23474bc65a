//! Reading a keyed table's own files: to index them, to settle ties, to tell the feed, and to learn what others wrote.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use deltaic_storage::delta::AddFile;
use deltaic_storage::state::Shard;
use deltaic_vector::{BATCH_ROWS, Batch, RowCodec, Rows};
use rayon::prelude::*;
use roaring::RoaringTreemap;

use super::KeyedWriter;
use crate::Result;
use crate::keyed::entry::RowPosition;
use crate::keyed::files::{FileNumber, Origin};
use crate::records::{Record, RecordBuffer, ShardedRecords};

impl KeyedWriter<'_> {
    /// Points the names in `files` at their rows there. What the flow remembers under each name stays, and so do
    /// its other rows, unless they have moved.
    pub fn index_files(
        &mut self,
        files: Vec<AddFile>,
        origin: Origin,
        has_moved: &(dyn Fn(&RowPosition) -> bool + Sync),
    ) -> Result<Vec<FileNumber>> {
        let numbers = self.number_files(files, origin);
        if numbers.is_empty() {
            return Ok(numbers);
        }
        let records = self.records(&numbers, &[])?;

        self.write_layer(records.len(), |stored, edit| {
            let records = records.take(stored.shard())?;
            let records = records.sorted();
            let by_name: Vec<_> = records.chunk_by(|a, b| a.key == b.key).collect();
            let names: Vec<_> = by_name.iter().map(|records| records[0].key).collect();
            for (records, entry) in by_name.iter().zip(stored.look_up(&names, &mut Rows::default())?) {
                let found = records.iter().flat_map(|record| record.tag.first_chunk().copied());
                edit.keep(stored.rows(entry).filter(|old| !has_moved(old)).chain(found.map(RowPosition::from_bytes)));
                edit.end_entry(records[0].key, entry.remembered);
            }
            Ok(())
        })?;
        Ok(numbers)
    }

    pub fn number_files(&mut self, files: Vec<AddFile>, origin: Origin) -> Vec<FileNumber> {
        let numbers: Vec<_> = (self.files.next_number().0..).map(FileNumber).take(files.len()).collect();
        numbers.iter().zip(files).for_each(|(&number, file)| self.files.insert(number, file, origin));
        numbers
    }

    /// For each row of `files`: its name, its position and its values.
    pub(in crate::keyed) fn rows_by_name(&self, files: &[FileNumber]) -> Result<ShardedRecords> {
        self.records(files, &self.layout.value_columns)
    }

    fn records(&self, files: &[FileNumber], value_columns: &[usize]) -> Result<ShardedRecords> {
        let (layout, own) = (&self.layout, self.share.of_shards());
        let columns = [&layout.name_columns, value_columns].concat();
        let read = |files: &[FileNumber]| {
            let (mut buffer, [mut names, mut values]) =
                (RecordBuffer::new(self.draft.memory.reserve()), Default::default());
            for &file in files {
                self.read(file, &columns, None, |batch, positions| {
                    let (name_columns, value_columns) = batch.columns().split_at(layout.name_columns.len());
                    encode(&layout.names, name_columns, batch.rows(), &mut names);
                    encode(&layout.values, value_columns, batch.rows(), &mut values);
                    for ((key, values), position) in names.iter().zip(values.iter()).zip(positions) {
                        let shard = Shard::of(layout.key_of(key));
                        if own.contains(&shard.index()) {
                            buffer.push(shard, Record { key, tag: &position.to_bytes(), values })?;
                        }
                    }
                    Ok(())
                })?;
            }
            Ok(buffer)
        };
        let groups = files.par_chunks(files.len().div_ceil(rayon::current_num_threads()).max(1));
        Ok(ShardedRecords::new(groups.map(read).collect::<Result<_>>()?))
    }

    /// The values of the rows at `positions`.
    pub(in crate::keyed) fn stored_values(
        &self,
        mut positions: Vec<RowPosition>,
    ) -> Result<BTreeMap<RowPosition, Vec<u8>>> {
        positions.sort_unstable();
        let read = |wanted: &[RowPosition]| {
            let rows = wanted.iter().map(|position| u64::from(position.row)).collect();
            let (mut found, mut values) = (Vec::with_capacity(wanted.len()), Rows::default());
            self.read(wanted[0].file, &self.layout.value_columns, Some(&rows), |batch, positions| {
                encode(&self.layout.values, batch.columns(), batch.rows(), &mut values);
                found.extend(positions.iter().copied().zip(values.iter().map(<[u8]>::to_vec)));
                Ok(())
            })?;
            Ok(found)
        };
        let by_file = positions.par_chunk_by(|a, b| a.file == b.file).map(read).collect::<Result<Vec<_>>>()?;
        Ok(by_file.into_iter().flatten().collect())
    }

    /// Visits a file's live rows, or only those among `wanted`, with their positions.
    pub(super) fn read(
        &self,
        number: FileNumber,
        columns: &[usize],
        wanted: Option<&RoaringTreemap>,
        mut visit: impl FnMut(Batch, &[RowPosition]) -> Result<()>,
    ) -> Result<()> {
        let (logged, _) = self.files.get(number).expect("only live files are read");
        let file = self.draft.transaction.open(logged)?;
        for row_group in 0..file.row_groups() {
            let (all, mut rows) = (file.positions(row_group), file.live_rows(row_group));
            if u32::try_from(all.end).is_err() {
                let too_long = "more than 2^32 rows in a keyed table's file";
                return Err(deltaic_storage::Error::unsupported(&*logged.path, too_long).into());
            }
            if let Some(wanted) = wanted {
                rows = &rows & &bits_of(wanted, all.clone());
                if rows.count_set_bits() == 0 {
                    continue;
                }
            }
            let position = |row| RowPosition { file: number, row: all.start as u32 + row as u32 };
            let mut positions = rows.set_indices().map(position);
            for batch in file.read_rows(row_group, columns, &rows, BATCH_ROWS)? {
                let batch = Batch::from(batch?);
                let positions: Vec<_> = positions.by_ref().take(batch.rows()).collect();
                visit(batch, &positions)?;
            }
        }
        Ok(())
    }
}

fn bits_of(rows: &RoaringTreemap, range: Range<u64>) -> BooleanBuffer {
    let (mut bits, mut rows) = (BooleanBufferBuilder::new(0), rows.iter());
    bits.append_n((range.end - range.start) as usize, false);
    rows.advance_to(range.start);
    rows.take_while(|row| *row < range.end).for_each(|row| bits.set_bit((row - range.start) as usize, true));
    bits.finish()
}

fn encode(codec: &RowCodec, columns: &[ArrayRef], rows: usize, out: &mut Rows) {
    out.clear();
    codec.encode(columns, rows, out);
}
