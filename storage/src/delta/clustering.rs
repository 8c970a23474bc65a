//! Liquid clustering as the log records it: the keys in a domain, and each file's cube in its tags.

use serde::{Deserialize, Serialize};

use super::action::Domain;
use super::columns::Columns;
use super::properties::Properties;
use super::replay::Contents;
use super::{AddFile, Snapshot};

pub(super) const DOMAIN: &str = "delta.clustering";
const PROVIDER: &str = "liquid";
const CUBE_ID: &str = "ZCUBE_ID";
const CUBE_KEYS: &str = "ZCUBE_ZORDER_BY";

/// A column, or a field of a struct at any depth.
pub type ColumnPath = Vec<String>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Configuration<T> {
    clustering_columns: Vec<T>,
}

/// Spark writes paths, and the protocol's example has names.
#[derive(Deserialize)]
#[serde(untagged)]
enum Key {
    Path(ColumnPath),
    Name(String),
}

/// Files that were laid out together, along one curve.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cube {
    id: String,
    keys: String,
    /// Whether the table has the feature, rather than only a property that asks for this layout.
    is_liquid: bool,
}

impl Snapshot {
    /// The keys of `CLUSTER BY`. `None` if the table never had any.
    pub fn clustering_columns(&self) -> Option<Vec<ColumnPath>> {
        Some(declared_keys(self.contents())?.iter().map(|path| self.columns().logical_path(path)).collect())
    }

    /// What rows are to be laid out by: `CLUSTER BY`, or else `pipelines.autoOptimize.zOrderCols`.
    pub fn layout_keys(&self) -> Vec<ColumnPath> {
        layout_keys(self.clustering_columns(), Properties(self.properties()))
    }

    /// A cube that no file is in yet. `None` for a table without keys.
    pub fn new_cube(&self) -> Option<Cube> {
        let keys = Some(self.layout_keys()).filter(|keys| !keys.is_empty())?;
        Some(Cube {
            id: self.table().environment().ids.next().to_string(),
            keys: spell(&keys),
            is_liquid: self.clustering_columns().is_some_and(|declared| !declared.is_empty()),
        })
    }
}

impl Cube {
    pub fn has_keys(&self, keys: &[ColumnPath]) -> bool {
        serde_json::from_str::<Vec<String>>(&self.keys).is_ok_and(|own| own == dotted(keys))
    }
}

impl AddFile {
    pub fn cube(&self) -> Option<Cube> {
        let tag = |name| self.tags.as_ref()?.get(name)?.clone();
        Some(Cube { id: tag(CUBE_ID)?, keys: tag(CUBE_KEYS)?, is_liquid: self.clustering_provider.is_some() })
    }

    /// Whether another way of clustering has laid it out, whose work the protocol has us leave alone.
    pub(crate) fn has_foreign_layout(&self) -> bool {
        self.clustering_provider.as_ref().is_some_and(|provider| provider != PROVIDER)
    }

    pub fn join_cube(&mut self, cube: &Cube) {
        let tags = [(CUBE_ID, &cube.id), (CUBE_KEYS, &cube.keys)];
        self.tags.get_or_insert_default().extend(tags.map(|(name, value)| (name.to_owned(), Some(value.clone()))));
        self.clustering_provider = cube.is_liquid.then(|| PROVIDER.to_owned());
    }
}

/// Keys only guide the layout, so a domain that does not parse has none.
fn declared_keys(contents: &Contents) -> Option<Vec<ColumnPath>> {
    let configuration = serde_json::from_str::<Configuration<Key>>(&contents.domains.get(DOMAIN)?.configuration);
    let path = |key| match key {
        Key::Path(path) => path,
        Key::Name(name) => vec![name],
    };
    Some(configuration.into_iter().flat_map(|it| it.clustering_columns).map(path).collect())
}

pub(super) fn layout_keys(declared: Option<Vec<ColumnPath>>, properties: Properties) -> Vec<ColumnPath> {
    declared.filter(|keys| !keys.is_empty()).or_else(|| properties.z_order_columns()).unwrap_or_default()
}

pub(super) fn domain(keys: &[ColumnPath], columns: &Columns) -> Domain {
    let keys: Vec<_> = keys.iter().map(|path| columns.physical_path(path)).collect();
    let configuration = serde_json::to_string(&Configuration { clustering_columns: keys }).expect("names are JSON");
    Domain { domain: DOMAIN.to_owned(), configuration, removed: false }
}

fn spell(keys: &[ColumnPath]) -> String {
    serde_json::Value::from(dotted(keys)).to_string()
}

fn dotted(keys: &[ColumnPath]) -> Vec<String> {
    keys.iter().map(|path| path.join(".")).collect()
}
