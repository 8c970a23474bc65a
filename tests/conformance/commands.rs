//! What the commands print and write, beyond the rows that scenarios check.

use std::fs;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::deltaic::{Output, call};

const PIPELINE: &str = "
    CREATE MATERIALIZED VIEW people (id INT COMMENT 'the key', name STRING, born DATE,
      CONSTRAINT named EXPECT (name IS NOT NULL))
    AS VALUES (1, 'Ada, \"A\"', DATE'1815-12-10'), (2, '', NULL), (3, NULL, NULL) AS t(id, name, born);
    CREATE MATERIALIZED VIEW counted AS SELECT count(*) AS n FROM people";

pub fn trials() -> Vec<Trial> {
    macro_rules! trials {
        ($($test:ident),*) => {
            vec![$(Trial::test(concat!("commands/", stringify!($test)), || {
                $test(&Project::updated());
                Ok(())
            })),*]
        };
    }
    trials![
        the_summary_counts_rows_and_violations,
        csv_tells_null_from_an_empty_string,
        an_output_file_reads_back_in_each_format,
        bytes_are_written_only_where_they_read_back,
        a_failed_query_leaves_the_output_file_alone,
        tables_are_listed_and_described,
        schemas_and_columns_are_listed,
        set_without_a_value_shows_it,
        tables_and_views_tell_how_they_are_made,
        explain_analyze_counts_the_rows_of_each_operator,
        control_characters_do_not_reach_a_terminal,
        a_result_that_cannot_be_written_is_a_failure,
        a_refused_statement_names_what_is_supported
    ]
}

struct Project {
    folder: TempDir,
    first_update: String,
}

impl Project {
    fn updated() -> Self {
        let mut project = Self { folder: tempfile::tempdir().unwrap(), first_update: String::new() };
        fs::write(project.folder.path().join("pipeline.sql"), PIPELINE).unwrap();
        project.first_update = project.printed(&["run"]);
        project
    }

    fn add(&self, statements: &str) {
        fs::write(self.folder.path().join("more.sql"), statements).unwrap();
        self.printed(&["run"]);
    }

    fn call(&self, args: &[&str]) -> Output {
        call(self.folder.path(), args, "").unwrap()
    }

    fn printed(&self, args: &[&str]) -> String {
        let output = self.call(args);
        assert_eq!(output.status, 0, "{}", output.stderr);
        output.stdout
    }

    fn csv(&self, query: &str) -> String {
        self.printed(&["sql", "--format", "csv", query])
    }
}

fn the_summary_counts_rows_and_violations(project: &Project) {
    let lines: Vec<_> =
        project.first_update.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(lines.iter().any(|line| line.starts_with("main.default.counted completed 3 1 0 0")), "{lines:?}");
    assert!(lines.contains(&"named main.default.people 2 1".to_owned()), "{lines:?}");
    assert!(project.printed(&["run"]).contains("up to date"));
}

fn csv_tells_null_from_an_empty_string(project: &Project) {
    let expected = "id,name,born\n1,\"Ada, \"\"A\"\"\",1815-12-10\n2,\"\",\n3,,\n";
    assert_eq!(project.csv("SELECT * FROM people ORDER BY id"), expected);
}

fn an_output_file_reads_back_in_each_format(project: &Project) {
    let query = |from: &str| format!("SELECT id, name, born FROM {from} WHERE id <> 2 ORDER BY id");
    for file in ["sample.csv", "sample.json", "sample.parquet"] {
        assert_eq!(project.printed(&["sql", "--output", file, &query("people")]), "");
        assert_eq!(project.csv(&query(&format!("read_files('{file}')"))), project.csv(&query("people")), "{file}");
    }
    assert_eq!(project.call(&["sql", "--output", "sample.xlsx", "SELECT 1"]).status, 2);
}

fn bytes_are_written_only_where_they_read_back(project: &Project) {
    let write = |file| project.call(&["sql", "--output", file, "SELECT array(x'00ff') AS b"]).status;
    assert_eq!(["b.csv", "b.json", "b.parquet"].map(write), [1, 1, 0]);
    assert_eq!(project.csv("SELECT hex(b[0]) AS b FROM read_files('b.parquet')"), "b\n00FF\n");
}

fn a_failed_query_leaves_the_output_file_alone(project: &Project) {
    project.printed(&["sql", "--output", "out.csv", "SELECT 1 AS n"]);
    assert_eq!(project.call(&["sql", "--output", "out.csv", "SELECT 1 / (id - 3) FROM people"]).status, 1);
    assert_eq!(fs::read_to_string(project.folder.path().join("out.csv")).unwrap(), "n\n1\n");
    assert_eq!(project.folder.path().read_dir().unwrap().count(), ["pipeline.sql", ".deltaic", "out.csv"].len());
}

fn tables_are_listed_and_described(project: &Project) {
    let all = "namespace,tableName,isTemporary\ndefault,counted,false\ndefault,people,false\n\"\",v,true\n";
    assert_eq!(project.csv("CREATE TEMP VIEW v AS SELECT 1; SHOW TABLES"), all);
    assert_eq!(
        project.csv("SHOW TABLES IN main.default LIKE 'x|PEO*'"),
        "namespace,tableName,isTemporary\ndefault,people,false\n"
    );
    assert_eq!(
        project.csv("DESCRIBE people"),
        "col_name,data_type,comment\nid,int,the key\nname,string,\nborn,date,\n"
    );
}

fn schemas_and_columns_are_listed(project: &Project) {
    project.add("CREATE VIEW main.sales.born AS SELECT born FROM people; CREATE VIEW other.s.one AS SELECT 1 AS n");
    fs::write(project.folder.path().join(".deltaic/tables/main/README"), "").unwrap();
    assert_eq!(project.csv("SHOW SCHEMAS"), "databaseName\ndefault\nsales\n");
    assert_eq!(
        project.csv("SHOW DATABASES LIKE 'S*'; SHOW SCHEMAS IN other"),
        "databaseName\nsales\ndatabaseName\ns\n"
    );
    let attach = "--attach=lake.crm=.deltaic/tables/main/default";
    assert_eq!(project.printed(&["sql", "--format=csv", attach, "SHOW SCHEMAS FROM lake"]), "databaseName\ncrm\n");
    assert_eq!(project.csv("SHOW COLUMNS IN people"), "col_name\nid\nname\nborn\n");
    assert_eq!(project.csv("SHOW COLUMNS FROM born IN sales"), "col_name\nborn\n");
    assert_eq!(project.call(&["sql", "SHOW COLUMNS IN default.people IN sales"]).status, 2);
    assert!(project.csv("DESCRIBE SELECT _metadata FROM people").contains("_metadata,"));
}

fn set_without_a_value_shows_it(project: &Project) {
    assert_eq!(project.csv("SET a = 1; SET a; SET b"), "key,value\na,1\nkey,value\nb,<undefined>\n");
    let hidden = project.csv("SET db.Password = x1; SET db.Password; SET url = h?token=x1; SET url");
    assert_eq!(hidden, "key,value\ndb.Password,[REDACTED]\nkey,value\nurl,[REDACTED]\n");
}

fn tables_and_views_tell_how_they_are_made(project: &Project) {
    project.add(
        "CREATE MATERIALIZED VIEW keyed (id INT NOT NULL COMMENT 'it\\'s', `select` STRUCT<`from`: DECIMAL(5, 2)>)
         CLUSTER BY (id, `select`.`from`) COMMENT 'by key' TBLPROPERTIES (tier = 'gold') AS SELECT id, NULL AS `select` FROM people;
         CREATE MATERIALIZED VIEW parted PARTITIONED BY (born) AS SELECT * FROM people;
         CREATE VIEW named COMMENT 'names' AS SELECT name FROM people",
    );
    let has = |statement: &str, parts: &[&str]| {
        let printed = project.csv(statement).replace("\"\"", "");
        parts.iter().for_each(|part| assert!(printed.contains(part), "no {part} in {printed}"));
    };
    let heading = ",,\n# Detailed Table Information,,\nCatalog,main,\nDatabase,default,\nTable,";
    let keys = "# Clustering Information,,\n# col_name,data_type,comment\nid,int,it's\nselect.from,\"decimal(5,2)\",\n";
    has(
        "DESCRIBE EXTENDED keyed",
        &[keys, heading, "3 rows\",\nType,MATERIALIZED_VIEW,\nComment,by key,", "tier=gold]"],
    );
    has("DESC TABLE FORMATTED parted", &["# Partition Information,,\n# col_name,data_type,comment\nborn,date,\n"]);
    has("DESCRIBE EXTENDED named", &[heading, "Type,VIEW,\nComment,names,\nView Text,SELECT name FROM people,"]);
    has("DESCRIBE EXTENDED delta.`.deltaic/tables/main/default/people`", &["Information,,\nCreated Time"]);
    has("CREATE TEMP VIEW v AS SELECT 1 AS n; DESCRIBE EXTENDED v", &["n,int,"]);
    let statement = "CREATE TABLE main.default.keyed (\n  id INT NOT NULL COMMENT 'it\\'s',\n  \
        `select` STRUCT<`from`: DECIMAL(5,2)>)\nUSING delta\nCLUSTER BY (id, `select`.`from`)\nCOMMENT 'by key'\n";
    has("SHOW CREATE TABLE keyed", &["createtab_stmt\n", statement, "'tier' = 'gold')"]);
    has("SHOW CREATE TABLE parted", &["USING delta\nPARTITIONED BY (born)\n"]);
    has("SHOW CREATE TABLE named", &["CREATE VIEW named COMMENT 'names' AS SELECT name FROM people"]);
    for statement in ["SHOW CREATE TABLE nobody", "CREATE TEMP VIEW v AS SELECT 1; SHOW CREATE TABLE v"] {
        assert_eq!(project.call(&["sql", statement]).status, 2);
    }
}

fn explain_analyze_counts_the_rows_of_each_operator(project: &Project) {
    let query = "SELECT count(*) FROM people WHERE id > 1";
    assert!(project.csv(&format!("EXPLAIN {query}")).contains("Scan main.default.people"));
    let analyzed = project.csv(&format!("EXPLAIN ANALYZE {query}"));
    let rows_of = |operator: &str| {
        analyzed.lines().find(|line| line.contains(operator)).and_then(|line| line.split("=> ").nth(1))
    };
    assert!(
        rows_of("Scan").unwrap().starts_with("2 ") && rows_of("Aggregate").unwrap().starts_with("1 "),
        "{analyzed}"
    );
}

fn control_characters_do_not_reach_a_terminal(project: &Project) {
    assert!(!project.printed(&["sql", "SELECT '\\u001b[2J' AS `\u{1b}[31m`"]).contains('\u{1b}'));
    let failed = project.call(&["sql", "SELECT CAST('\\u001b]0;title\\u0007' AS INT)"]);
    assert!(failed.status == 1 && !failed.stderr.contains(['\u{1b}', '\u{7}']));
}

fn a_result_that_cannot_be_written_is_a_failure(project: &Project) {
    // Only Linux has a disk that is always full.
    for command in ["status", "graph", "explain"].into_iter().filter(|_| cfg!(target_os = "linux")) {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let output = crate::deltaic::command(project.folder.path()).arg(command).stdout(full).output().unwrap();
        assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("cannot write"));
    }
}

fn a_refused_statement_names_what_is_supported(project: &Project) {
    for (statement, help) in [("DESCRIBE EXTENDED people id", "HISTORY or DETAIL"), ("VACUUM people", "deltaic vacuum")]
    {
        let refused = project.call(&["sql", statement]);
        assert!(refused.status == 2 && refused.stderr.contains(help), "{}", refused.stderr);
    }
}
