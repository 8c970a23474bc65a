about: A sample keeps its seed, however large it is and however it is passed.
expected_from: documentation
files:
  pipeline.py: |
    import dlt

    SEED = 20240101120000

    @dlt.table
    def differences():
        ids = spark.range(1000)
        first = ids.sample(fraction=0.5, seed=SEED)
        others = [ids.sample(0.5, SEED), ids.sample(0.5, seed=SEED), ids.sample(False, 0.5, SEED), ids.sample(0.5, 1)]
        return spark.createDataFrame([[first.subtract(it).count() > 0 for it in others]], "a BOOLEAN, b BOOLEAN, c BOOLEAN, d BOOLEAN")
steps:
  - tables:
      differences: {columns: {a: boolean, b: boolean, c: boolean, d: boolean}, rows: [[false, false, false, true]]}
