about: A view over files is not computed again for a parameter that it does not use, but is for another time zone.
expected_from: contract
files:
  pipeline.sql: |
    CREATE MATERIALIZED VIEW visits AS SELECT at FROM read_files('${source}', format => 'json', schema => 'at TIMESTAMP');
steps:
  - write:
      landing/1.json: |
        {"at": "2024-01-01 12:00:00"}
    args: [--conf, run_id=1]
  - args: [--conf, run_id=2]
    says: [up to date]
  - args: [--conf, spark.sql.session.timeZone=Asia/Seoul]
    queries:
      - {sql: SELECT hour(at) FROM visits, rows: [[3]]}
