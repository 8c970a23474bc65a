//! A schema in the making: a tree that only grows, so that workers can each grow a copy and merge them afterwards.

use deltaic_vector::{DataType, Field};
use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::widen::{widened_for, widest};
use crate::names::Names;
use crate::options::{Format, Options};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Node {
    pub shape: Shape,
    /// A hint or the stored schema has decided its kind. A struct may still gain fields.
    pub is_settled: bool,
    /// It has been NULL, or the element of `[]`. That alone gives it a type, so seeing `{}` as well must not undo it.
    pub was_blank: bool,
    pub tally: Tally,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Shape {
    /// Only NULLs so far.
    #[default]
    Unknown,
    /// A type without parts, or a hinted one whose parts are not to be looked into.
    Plain(DataType),
    Array(Box<Node>),
    Map(Box<Node>, Box<Node>),
    Struct(Box<Record>),
}

/// The columns of a table or the fields of a struct.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub names: Names,
    members: Vec<(Rank, Node)>,
    /// The positions of the members, in the order in which they were met.
    order: Vec<usize>,
    /// A name was turned away for the limit on columns.
    overflowed: bool,
}

/// Where a name came from, in the order in which a schema lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Rank {
    Stored,
    Found,
    Folder,
    /// In a hint, and in no file so far.
    Hinted,
    Rescued,
}

#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub format: Format,
    pub options: &'a Options,
}

impl Node {
    pub fn settled(data_type: &DataType) -> Self {
        Self::of(data_type, true)
    }

    /// A type that a file declares.
    pub fn found(data_type: &DataType) -> Self {
        Self::of(data_type, false)
    }

    fn of(data_type: &DataType, is_settled: bool) -> Self {
        let inner = |data_type: &DataType| Box::new(Self::of(data_type, is_settled));
        let shape = match data_type {
            DataType::Void if !is_settled => Shape::Unknown,
            DataType::Array(element) => Shape::Array(inner(element)),
            DataType::Map(key, value) => Shape::Map(inner(key), inner(value)),
            DataType::Struct(fields) => {
                let mut record = Record::default();
                for field in fields.iter() {
                    let rank = if is_settled { Rank::Stored } else { Rank::Found };
                    record.push(&field.name, rank, Self::of(&field.data_type, is_settled));
                }
                Shape::Struct(Box::new(record))
            }
            plain => Shape::Plain(plain.clone()),
        };
        Self { shape, is_settled, ..Self::default() }
    }

    pub fn is_string(&self) -> bool {
        matches!(self.shape, Shape::Plain(DataType::String))
    }

    /// What is left inside any arrays and maps.
    pub fn innermost(&self) -> &Self {
        match &self.shape {
            Shape::Array(inner) | Shape::Map(_, inner) => inner.innermost(),
            _ => self,
        }
    }

    pub fn record(&self) -> Option<&Record> {
        if let Shape::Struct(record) = &self.innermost().shape { Some(record) } else { None }
    }

    /// The type that the node takes once it has a value of type `found`, if that is a change.
    #[inline]
    pub fn united_with(&self, found: DataType, rules: &Rules) -> Option<DataType> {
        let united = match &self.shape {
            Shape::Unknown => return Some(found),
            Shape::Plain(own) if *own == found => return None,
            Shape::Plain(own) if self.is_settled => widest(own, &found).filter(|_| rules.options.widens()),
            Shape::Plain(own) => rules.unite(own, &found),
            _ => (!self.is_settled && !rules.format.is_typed()).then_some(DataType::String),
        };
        united.filter(|united| !matches!(&self.shape, Shape::Plain(own) if own == united))
    }

    /// The type that a settled node widens to for a number that it cannot hold, in the mode that widens.
    pub fn widened_for(&self, number: &str, rules: &Rules) -> Option<DataType> {
        match &self.shape {
            Shape::Plain(own) if rules.options.widens() => widened_for(own, number),
            _ => None,
        }
    }

    /// Makes it an array of what it was. XML does not tell one element from an array of one.
    pub fn repeat(&mut self) {
        if !matches!(self.shape, Shape::Array(_)) {
            self.shape = Shape::Array(Box::new(std::mem::take(self)));
        }
    }

    /// Makes it a struct, with the values so far in the field `name`. An XML element may have members only at times.
    pub fn nest(&mut self, name: &str) {
        if matches!(self.shape, Shape::Unknown | Shape::Plain(_)) {
            let (mut record, values) = (Record::default(), std::mem::take(self));
            if matches!(values.shape, Shape::Plain(_)) {
                record.push(name, Rank::Found, values);
            }
            self.shape = Shape::Struct(Box::new(record));
        }
    }

    /// Takes in what later files hold.
    pub fn merge(&mut self, mut later: Self, rules: &Rules) {
        if rules.format == Format::Xml && !self.is_settled {
            match (&self.shape, &later.shape) {
                (Shape::Array(_), _) | (_, Shape::Array(_)) => {
                    [&mut *self, &mut later].into_iter().for_each(Self::repeat)
                }
                (Shape::Struct(_), _) | (_, Shape::Struct(_)) => {
                    [&mut *self, &mut later].into_iter().for_each(|node| node.nest(&rules.options.xml.value_tag));
                }
                _ => {}
            }
        }
        if matches!(later.shape, Shape::Map(..)) {
            self.take_hints_as_map();
        }
        self.tally.merge(later.tally);
        self.was_blank |= later.was_blank;
        let found = match (&mut self.shape, later.shape) {
            (_, Shape::Unknown) => return,
            (Shape::Unknown, shape) => return self.shape = shape,
            (Shape::Struct(own), Shape::Struct(later)) => return own.merge(*later, rules),
            (Shape::Array(own), Shape::Array(later)) => return own.merge(*later, rules),
            (Shape::Map(own_key, own), Shape::Map(later_key, later)) => {
                own_key.merge(*later_key, rules);
                return own.merge(*later, rules);
            }
            (_, Shape::Plain(found)) => found,
            _ => DataType::String,
        };
        if let Some(united) = self.united_with(found, rules) {
            self.shape = Shape::Plain(united);
        }
    }

    /// `None` for what holds nothing, such as an object that is always empty.
    pub fn data_type(&self, rules: &Rules) -> Option<DataType> {
        let found = match &self.shape {
            Shape::Unknown => None,
            Shape::Plain(data_type) => Some(data_type.clone()),
            Shape::Array(element) => element.data_type(rules).map(DataType::array),
            Shape::Map(key, value) => Some(DataType::map(key.data_type(rules)?, value.data_type(rules)?)),
            Shape::Struct(record) => {
                let fields = record.fields(rules);
                (self.is_settled || !fields.is_empty()).then(|| DataType::Struct(fields.into()))
            }
        };
        let drops_blanks = rules.format == Format::Json && rules.options.json.drop_field_if_all_null;
        let is_blank = self.was_blank || matches!(self.shape, Shape::Unknown);
        found.or((is_blank && !drops_blanks).then_some(DataType::String))
    }

    /// The hints `m.key` and `m.value` stand for fields of a struct, until a file declares `m` as a map.
    fn take_hints_as_map(&mut self) {
        let Shape::Struct(record) = &mut self.shape else { return };
        let positions = ["key", "value"].map(|name| record.names.find(name).position());
        let is_only_hinted = record.members.iter().all(|(rank, _)| *rank == Rank::Hinted);
        if is_only_hinted && positions.iter().flatten().count() == record.members.len() {
            let [key, value] =
                positions.map(|at| Box::new(at.map(|at| std::mem::take(record.node(at))).unwrap_or_default()));
            self.shape = Shape::Map(key, value);
        }
    }

    /// Sets the type at `path` below this node, making the structs and arrays on the way.
    fn hint(&mut self, path: &[String], data_type: &DataType) {
        self.is_settled = true;
        let Some((step, rest)) = path.split_first() else { return self.shape = Shape::Plain(data_type.clone()) };
        if let Shape::Plain(own) = &self.shape {
            *self = Self::settled(&own.clone());
        }
        match (&mut self.shape, step.to_ascii_lowercase().as_str()) {
            (Shape::Struct(record), _) => record.hint(path, data_type),
            (Shape::Array(inner), "element") | (Shape::Map(inner, _), "key") | (Shape::Map(_, inner), "value") => {
                inner.hint(rest, data_type);
            }
            (shape, step) => {
                *shape = if step == "element" { Shape::Array(Box::default()) } else { Shape::Struct(Box::default()) };
                self.hint(path, data_type);
            }
        }
    }
}

impl Record {
    /// The node of that name in any letter case, added with `rank` if there is none.
    pub fn entry(&mut self, name: &str, rank: Rank) -> &mut (Rank, Node) {
        let position = self.names.find(name).position().unwrap_or_else(|| self.push(name, rank, Node::default()));
        &mut self.members[position]
    }

    /// Notes that a file has this name. `None` if there is no room for it.
    pub fn see(&mut self, name: &str, rules: &Rules) -> Option<usize> {
        let position = match self.names.find(name).position() {
            Some(position) => position,
            None if self.members.len() >= rules.options.limits.columns => {
                self.overflowed = true;
                return None;
            }
            None => self.push(name, Rank::Found, Node::default()),
        };
        if !self.is_seen(position) {
            // It takes its place among the names that files have, which is after those met so far.
            self.members[position].0 = Rank::Found;
            self.order.retain(|&other| other != position);
            self.order.push(position);
        }
        Some(position)
    }

    #[inline]
    pub fn is_seen(&self, position: usize) -> bool {
        self.members[position].0 != Rank::Hinted
    }

    #[inline]
    pub fn node(&mut self, position: usize) -> &mut Node {
        &mut self.members[position].1
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.order.iter().map(|&position| (self.names.name(position), &self.members[position].1))
    }

    pub fn hint(&mut self, path: &[String], data_type: &DataType) {
        if let Some((name, rest)) = path.split_first() {
            self.entry(name, Rank::Hinted).1.hint(rest, data_type);
        }
    }

    pub fn merge(&mut self, mut later: Self, rules: &Rules) {
        self.overflowed |= later.overflowed;
        for position in later.order {
            let (rank, node) = &mut later.members[position];
            if *rank != Rank::Hinted
                && let Some(own) = self.see(later.names.name(position), rules)
            {
                self.node(own).merge(std::mem::take(node), rules);
            }
        }
    }

    /// JSON objects and XML elements have no fixed order, so what they add is sorted by code point.
    pub fn fields(&self, rules: &Rules) -> Vec<Field> {
        let mut order = self.order.clone();
        order.sort_by_key(|&position| match self.members[position].0 {
            Rank::Found if matches!(rules.format, Format::Json | Format::Xml) => {
                (Rank::Found, self.names.name(position))
            }
            rank => (rank, ""),
        });
        let field = |at: usize| Some(Field::new(self.names.name(at), self.members[at].1.data_type(rules)?));
        order.into_iter().filter_map(field).collect()
    }

    /// Its fields at every depth, but for those that only hold others.
    pub fn width(&self) -> usize {
        self.members.iter().map(|(_, node)| node.record().map_or(1, Self::width).max(1)).sum()
    }

    /// The path of the innermost struct that has more fields than `limit`; empty for the table itself.
    pub fn overflow(&self, limit: usize) -> Option<Vec<&str>> {
        let inner = self.nodes().find_map(|(name, node)| Some([vec![name], node.record()?.overflow(limit)?].concat()));
        inner.or_else(|| (self.overflowed || self.width() > limit).then(Vec::new))
    }

    fn push(&mut self, name: &str, rank: Rank, node: Node) -> usize {
        self.order.push(self.members.len());
        self.members.push((rank, node));
        self.names.push(name)
    }
}

impl Rules<'_> {
    /// The type for values of two different types. `None` keeps the first, and the other values are rescued.
    fn unite(&self, a: &DataType, b: &DataType) -> Option<DataType> {
        use DataType::{BigInt, Date, Decimal, Double, Int, Timestamp, TimestampNtz};
        let spelling = &self.options.text.spelling;
        match (a, b) {
            (TimestampNtz, Timestamp) if self.format.is_typed() => Some(Timestamp),
            _ if self.format.is_typed() => widest(a, b),
            (Int | BigInt | Decimal { .. } | Double, Int | BigInt | Decimal { .. } | Double) => {
                widest(a, b).or(Some(Double))
            }
            (Date, Timestamp) | (Timestamp, Date)
                if spelling.date_format.is_none() && spelling.timestamp_format.is_none() =>
            {
                Some(Timestamp)
            }
            _ => Some(DataType::String),
        }
    }
}
