//! Tells statements apart, and parses the short ones.

use super::change::CHANGE_VERBS;
use super::error::syntax_error;
use super::query::{bare_query, select_all};
use super::{Parser, Result, Token};
use crate::Diagnostic;
use crate::syntax::lexer::{TokenKind, is_key_char};
use crate::syntax::{Ident, Name, QueryBody, Statement, StatementKind, Table, TableFacts, TableRef, TableRefKind};

/// The first words of the statements that are known only to be refused.
const OTHER_STATEMENTS: &[&str] = &[
    "ADD", "ALTER", "ANALYZE", "BEGIN", "CACHE", "CALL", "CLEAR", "COMMENT", "COMMIT", "CONVERT", "COPY", "DECLARE",
    "DENY", "DESC", "DESCRIBE", "DROP", "EXECUTE", "EXPLAIN", "FSCK", "GENERATE", "GRANT", "LIST", "LOAD", "MSCK",
    "OPTIMIZE", "REFRESH", "REORG", "REPAIR", "REPLACE", "RESET", "RESTORE", "REVOKE", "ROLLBACK", "SHOW", "SYNC",
    "UNCACHE", "UNDROP", "VACUUM",
];

const QUERY_OPENERS: &[&str] = &["SELECT", "WITH", "VALUES", "FROM", "TABLE", "("];

impl Parser<'_> {
    /// A statement that ends where the text does.
    pub fn statement(&mut self) -> Result<Statement> {
        let start = self.here();
        (self.height, self.dataset_name) = (0, None);
        let kind = self.statement_kind()?;
        if self.at_definition() {
            return Err(self.expected("`;`").with_help("the statement before this one lacks its `;`"));
        }
        if !self.at_end() {
            return Err(self.expected("the end of the statement"));
        }
        Ok(Statement { kind, span: self.since(start) })
    }

    /// What the last statement defined or flowed into, if it got that far.
    pub fn take_dataset_name(&mut self) -> Option<Name> {
        self.dataset_name.take()
    }

    pub fn take_deprecations(&mut self) -> Vec<Diagnostic> {
        std::mem::take(&mut self.deprecations)
    }

    /// After an error. The statement that failed has taken its own first word, so this never stays where that began.
    pub fn skip_to_next_definition(&mut self) {
        self.skip_until(Self::at_definition);
        if self.peek().kind == TokenKind::Unclosed {
            self.advance();
        }
    }

    fn at_definition(&self) -> bool {
        const SECOND_WORDS: &[&str] =
            &["OR", "PRIVATE", "TEMP", "TEMPORARY", "STREAMING", "INCREMENTAL", "MATERIALIZED", "LIVE", "VIEW", "FLOW"];
        (self.at("CREATE") && self.ahead(1).is_any(SECOND_WORDS)) || self.at_phrase("APPLY CHANGES INTO")
    }

    fn statement_kind(&mut self) -> Result<StatementKind> {
        let start = self.here();
        if self.eat_phrase("CREATE FLOW") {
            self.named_flow(start).map(StatementKind::CreateFlow)
        } else if self.eat("CREATE") {
            self.create()
        } else if self.peek().is_any(&["APPLY", "AUTO"]) {
            self.auto_cdc_into(start).map(StatementKind::CreateFlow)
        } else if self.eat("SET") {
            self.set()
        } else if self.eat("USE") {
            self.use_statement()
        } else if self.eat("EXPLAIN") {
            self.explain()
        } else if self.eat_phrase("SHOW TABLES") {
            self.show_tables()
        } else if self.eat_phrase("SHOW SCHEMAS") || self.eat_phrase("SHOW DATABASES") {
            self.show_schemas()
        } else if self.eat_phrase("SHOW COLUMNS") {
            self.show_columns()
        } else if self.eat_phrase("SHOW CREATE TABLE") {
            Ok(StatementKind::TableFacts { table: self.object_name()?, facts: TableFacts::Statement })
        } else if self.eat_phrase("SHOW TBLPROPERTIES") {
            self.show_properties()
        } else if self.peek().is_any(&["DESCRIBE", "DESC"]) {
            self.describe()
        } else if self.eat_phrase("DROP TABLE") || self.eat_phrase("DROP MATERIALIZED VIEW") {
            let if_exists = self.eat_phrase("IF EXISTS");
            Ok(StatementKind::DropTable { table: self.object_name()?, if_exists })
        } else if self.verb().is_any(CHANGE_VERBS) {
            self.change().map(StatementKind::Change)
        } else if self.verb().is_any(OTHER_STATEMENTS) {
            Ok(self.other(self.verb().text.to_ascii_uppercase()))
        } else if self.peek().is_any(QUERY_OPENERS) {
            self.query().map(StatementKind::Query)
        } else {
            let keywords = ["CREATE", "SELECT", "WITH", "APPLY", "AUTO", "SET", "USE"];
            Err(self
                .expected_among("a statement", keywords.iter().chain(CHANGE_VERBS).chain(OTHER_STATEMENTS).copied()))
        }
    }

    fn explain(&mut self) -> Result<StatementKind> {
        let analyze = self.eat("ANALYZE");
        self.eat_any(&["EXTENDED", "FORMATTED"]);
        if !self.peek().is_any(QUERY_OPENERS) {
            return Ok(self.other("EXPLAIN".to_owned()));
        }
        Ok(StatementKind::Explain { analyze, query: self.query()? })
    }

    fn show_tables(&mut self) -> Result<StatementKind> {
        Ok(StatementKind::ShowTables { schema: self.shown_in()?, like: self.shown_like()? })
    }

    fn show_schemas(&mut self) -> Result<StatementKind> {
        let catalog = match self.shown_in()? {
            Some(name) if name.parts.len() > 1 => return Err(syntax_error("a catalog's name has one part", name.span)),
            name => name.map(|name| name.last().clone()),
        };
        Ok(StatementKind::ShowSchemas { catalog, like: self.shown_like()? })
    }

    fn show_columns(&mut self) -> Result<StatementKind> {
        let mut table = self.shown_in()?.ok_or_else(|| self.expected("`IN` and a table"))?;
        if let Some(schema) = self.shown_in()? {
            let (last, own) = (table.last().clone(), &table.parts[..table.parts.len() - 1]);
            if !own.iter().rev().zip(schema.parts.iter().rev()).all(|(own, other)| own.is(&other.text)) {
                return Err(syntax_error("the table's name has another schema", schema.span));
            }
            if schema.parts.len() > own.len() {
                table.parts = schema.parts.into_iter().chain([last]).collect();
            }
        }
        Ok(StatementKind::TableFacts { table, facts: TableFacts::Columns })
    }

    fn shown_in(&mut self) -> Result<Option<Name>> {
        self.eat_any(&["IN", "FROM"]).then(|| self.object_name()).transpose()
    }

    fn shown_like(&mut self) -> Result<Option<String>> {
        (self.eat("LIKE") || self.peek().kind == TokenKind::String).then(|| self.string()).transpose()
    }

    fn show_properties(&mut self) -> Result<StatementKind> {
        let table = self.object_name()?;
        let key = self.at("(").then(|| self.parenthesized(Self::property_key)).transpose()?;
        Ok(StatementKind::TableFacts { table, facts: TableFacts::Properties { key } })
    }

    /// From the word `HISTORY` or `DETAIL`.
    fn describe_log(&mut self) -> Result<StatementKind> {
        let is_history = self.advance().is("HISTORY");
        let table = self.object_name()?;
        if !is_history {
            return Ok(StatementKind::TableFacts { table, facts: TableFacts::Detail });
        }
        let limit = self.after("LIMIT", |parser| {
            let count = parser.peek().text.parse().map_err(|_| parser.expected("a number of versions"))?;
            parser.advance();
            Ok(count)
        })?;
        Ok(StatementKind::TableFacts { table, facts: TableFacts::History { limit } })
    }

    /// A word with a name after it, as in `DESCRIBE HISTORY t`, asks for something other than columns.
    fn describe(&mut self) -> Result<StatementKind> {
        let verb = self.advance().text.to_ascii_uppercase();
        if self.at_end() {
            return Ok(self.other(verb));
        }
        let is_last = |parser: &Self| parser.ahead(1).kind == TokenKind::End || parser.ahead(1).is(".");
        if !is_last(self) && self.peek().is_any(&["HISTORY", "DETAIL"]) {
            return self.describe_log();
        }
        if !is_last(self) && !self.at("TABLE") && (self.eat("QUERY") || self.peek().is_any(QUERY_OPENERS)) {
            return self.query().map(StatementKind::Describe);
        }
        if !is_last(self) {
            self.eat("TABLE");
        }
        let is_extended = !is_last(self) && self.eat_any(&["EXTENDED", "FORMATTED"]);
        if !is_last(self) && !self.at("IDENTIFIER") {
            return Ok(self.other(verb));
        }
        if is_extended {
            return Ok(StatementKind::TableFacts { table: self.object_name()?, facts: TableFacts::Extended });
        }
        let start = self.here();
        let table = Table { name: self.table_name()?, streaming: false, options: Vec::new(), as_of: None };
        let span = self.since(start);
        let select = select_all(Some(TableRef { kind: TableRefKind::Table(Box::new(table)), span }), span);
        Ok(StatementKind::Describe(bare_query(QueryBody::Select(select), span)))
    }

    /// The statement's first word, or the one after its `WITH t AS (...)`.
    fn verb(&self) -> &Token<'_> {
        let goes_on = |after: &Token| after.is_any(&[",", "AS", "("]);
        let ends_ctes = |at: &usize| self.after_parentheses(*at).is_some_and(|after| !goes_on(after));
        let last_cte = self.at("WITH").then(|| self.same_level().find(ends_ctes)).flatten();
        self.ahead(last_cte.map_or(0, |at| at + self.ahead(at).reach + 1))
    }

    pub(super) fn other(&mut self, name: String) -> StatementKind {
        self.skip_until(Self::at_end);
        StatementKind::Other(name)
    }

    /// Takes the rest of the statement, or less, and gives its text. An open quote is left, to be reported.
    fn skip_until(&mut self, stop: fn(&Self) -> bool) -> &str {
        let start = self.peek().offset;
        let mut end = start;
        while !matches!(self.peek().kind, TokenKind::End | TokenKind::Unclosed) && !stop(self) {
            end = self.advance().end();
        }
        &self.text[start..end]
    }

    fn set(&mut self) -> Result<StatementKind> {
        let start = self.here();
        if self.at_end() || self.at_phrase("- V") {
            return Ok(self.other("SET".to_owned()));
        }
        if self.peek().is_any(&["VAR", "VARIABLE"]) && self.ahead(1).kind != TokenKind::Symbol {
            return Ok(self.other("SET VARIABLE".to_owned()));
        }
        if self.eat_phrase("TIME ZONE") {
            return Ok(StatementKind::Set {
                key: "spark.sql.session.timeZone".to_owned(),
                value: Some(self.string()?),
            });
        }
        if let Some(catalog) = self.catalog()? {
            return Ok(StatementKind::UseCatalog(catalog));
        }
        // Without its `;`, the value would swallow the next definition in silence.
        let text = self.skip_until(Self::at_definition);
        let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value.trim())));
        // A lone backquote would make a name of all that follows, statements too.
        let key = key.trim();
        let key = key.strip_prefix('`').and_then(|key| key.strip_suffix('`')).unwrap_or(key);
        if key.is_empty() || !key.chars().all(is_key_char) {
            return Err(Diagnostic::new("INVALID_SET_SYNTAX", "expected `SET key = value`", self.since(start))
                .with_help("a key holds letters, digits, `_`, `-` and `.`, and no quotes"));
        }
        Ok(StatementKind::Set { key: key.to_owned(), value: value.map(str::to_owned) })
    }

    fn use_statement(&mut self) -> Result<StatementKind> {
        if let Some(catalog) = self.catalog()? {
            return Ok(StatementKind::UseCatalog(catalog));
        }
        if self.ahead(1).is_name() {
            self.eat_any(&["SCHEMA", "DATABASE", "NAMESPACE"]);
        }
        self.object_name().map(StatementKind::UseSchema)
    }

    /// `CATALOG c`, where the name may also be a string.
    fn catalog(&mut self) -> Result<Option<Ident>> {
        let (is_string, span) = (self.ahead(1).kind == TokenKind::String, self.ahead(1).span);
        if !((is_string || self.ahead(1).is_name()) && self.eat("CATALOG")) {
            return Ok(None);
        }
        if is_string {
            return Ok(Some(Ident { text: self.string()?, span }));
        }
        match <[Ident; 1]>::try_from(self.object_name()?.parts) {
            Ok([catalog]) => Ok(Some(catalog)),
            Err(_) => Err(syntax_error("a catalog's name has only one part", self.since(span))),
        }
    }
}
