about: A glob that matches no file is a missing snapshot, and not an empty one that deletes every key.
expected_from: reference-model
files:
  pipeline.py: |
    import dlt
    from pyspark.errors import AnalysisException

    def snapshot(last):
        day = (last or 0) + 1
        try:
            rows = spark.read.schema("id INT").json(f"{spark.conf.get('source')}/day-{day}-*.json")
        except AnalysisException:
            return None
        return (rows, day) if day < 3 else None

    dlt.create_streaming_table("people")
    dlt.create_auto_cdc_from_snapshot_flow("people", snapshot, ["id"])
steps:
  - write:
      landing/day-1-a.json: |
        {"id": 1}
    tables:
      people:
        columns: {id: int}
        rows:
          - [1]
