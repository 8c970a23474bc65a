about: A setting that would change Spark's answer warns, unless it has its default.
expected_from: contract
files:
  pipeline.sql: |
    CREATE OR REFRESH STREAMING TABLE sales
    AS SELECT day, amount FROM STREAM read_files('${source}', format => 'json');
steps:
  - write:
      landing/1.json: |
        {"day": 1, "amount": 10}
        {"day": 2, "amount": 20}
    args: [--conf, spark.sql.groupByOrdinal=TRUE, --conf, spark.sql.shuffle.partitions=8]
    never_says: [warning]
  - args: [--conf, spark.sql.groupByOrdinal=false, --conf, spark.databricks.delta.schema.autoMerge.enabled=true]
    says: [spark.sql.groupByOrdinal is not supported, autoMerge.enabled is not supported]
    tables:
      sales: {columns: {day: bigint, amount: bigint}, rows: [[1, 10], [2, 20]]}
