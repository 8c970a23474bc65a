about: A snapshot view over a missing path fails, and deletes no key. Over a folder that is empty, it deletes all.
expected_from: documentation
files:
  pipeline.py: |
    import dlt

    @dlt.view
    def dump():
        return spark.read.schema("id INT").csv(spark.conf.get("dump"))

    dlt.create_streaming_table("ids")
    dlt.create_auto_cdc_from_snapshot_flow(target="ids", source="dump", keys=["id"], stored_as_scd_type=1)
  full/1.csv: "1\n2\n"
  empty/_SUCCESS: ""
steps:
  - args: [--conf, dump=full]
  - args: [--conf, dump=gone]
    exit: 1
    says: [PATH_NOT_FOUND, the snapshot reads gone]
  - args: [--conf, dump=gone, --reset-flow, ids]
    exit: 1
    says: [PATH_NOT_FOUND]
  - args: [--conf, dump=gone, --full-refresh, ids]
    exit: 1
    says: [PATH_NOT_FOUND]
  - args: [--conf, dump=full/*.json]
    exit: 1
    says: [PATH_NOT_FOUND]
    tables:
      ids: {columns: {id: int}, rows: [[1], [2]]}
  - args: [--conf, dump=empty]
    tables:
      ids: {columns: {id: int}, rows: []}
