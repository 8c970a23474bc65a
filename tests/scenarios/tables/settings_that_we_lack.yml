about: A setting that would change Spark's answer warns, unless it has its default. A dynamic overwrite deletes no partition.
expected_from: contract
files:
  pipeline.sql: |
    CREATE OR REFRESH STREAMING TABLE sales PARTITIONED BY (day)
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
  - command: sql
    args: ["SET spark.sql.sources.partitionOverwriteMode = dynamic; INSERT OVERWRITE sales VALUES (2, 21)"]
    exit: 2
    says: [a dynamic partitionOverwriteMode is not supported]
    tables:
      sales: {columns: {day: bigint, amount: bigint}, rows: [[1, 10], [2, 20]]}
