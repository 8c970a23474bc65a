about: A CSV header is quoted as its rows are, and a write that names other partitions than its table has is refused.
expected_from: reference-model
files:
  pipeline.py: |
    import dlt

    folder = spark.conf.get("source")
    rows = spark.createDataFrame([(1, 'a"b')], 'id INT, `s"x` STRING')
    rows.write.mode("overwrite").option("header", True).option("sep", ";").csv(f"{folder}/csv")
    rows.toDF("id", "s").write.mode("append").partitionBy(spark.conf.get("by", "id")).saveAsTable("parted")

    @dlt.table
    def lines():
        return spark.read.text(f"{folder}/csv")
steps:
  - tables:
      lines:
        columns: {value: string}
        rows:
          - ['id;"s\"x"']
          - ['1;"a\"b"']
  - args: [--conf, by=s]
    exit: 2
    says: [partitionBy]
