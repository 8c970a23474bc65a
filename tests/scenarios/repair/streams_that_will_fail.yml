about: validate and a full refresh name the streams that the next update cannot take on, and no other reader.
expected_from: contract
files:
  pipeline.sql: |
    CREATE STREAMING TABLE raw TBLPROPERTIES (delta.enableChangeDataFeed = true)
    AS SELECT id AS id FROM STREAM read_files('${source}', format => 'json', schema => 'id INT');
    CREATE STREAMING TABLE copied AS SELECT id FROM STREAM(raw);
    CREATE STREAMING TABLE skipping AS SELECT id FROM STREAM(raw) WITH (skipChangeCommits);
    CREATE STREAMING TABLE fed AS SELECT id FROM STREAM(raw) WITH (readChangeFeed = 'true');
    CREATE MATERIALIZED VIEW total AS SELECT sum(id) AS total FROM raw;
steps:
  - write: {landing/1.json: '{"id": 1}', landing/2.json: '{"id": 2}'}
  - command: validate
    queries: [{sql: DELETE FROM raw WHERE id = 1, rows: [[1]]}]
  - command: validate
    exit: 2
    says: [version 1 of `main.default.raw` changed or removed rows, skipChangeCommits, without --full-refresh main.default.copied]
    never_says: ['copied,', '`main.default.skipping` cannot', '`main.default.fed` cannot']
  - {command: validate, args: [--full-refresh, copied]}
  - {exit: 1, says: [changed or removed rows]}
  - {args: [--full-refresh, raw+], never_says: [fail after]}
  - args: [--full-refresh, raw]
    says: ['have one too: main.default.copied, main.default.skipping', --full-refresh main.default.raw+]
    never_says: ['skipping,']
  - {command: validate, exit: 2, says: [has been fully refreshed, 'main.default.copied,main.default.skipping']}
  - args: [--full-refresh, 'raw,skipping', --reset-flow, copied]
    never_says: [fail after]
  # A change feed goes on past a full refresh, and so still needs its files.
  - command: vacuum
    args: [--table, raw, --retain-hours, '0', --dry-run, --conf, spark.databricks.delta.retentionDurationCheck.enabled=false]
    says: ['`main.default.fed` has read main.default.raw only up to']
  - command: validate
    queries: [{sql: DROP TABLE raw, rows: []}]
  - {command: validate, exit: 2, says: ['its source `main.default.raw` has been dropped', '`main.default.fed` cannot']}
