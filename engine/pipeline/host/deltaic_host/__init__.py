"""Runs a pipeline's Python files for the engine, on Apache's `pyspark-client`.

`main` takes the engine's calls from the `pipe`. `files` runs the sources, whose calls of `api` become `declarations`.
`client` stands where Spark's server would: as each DataFrame is made, `relations`, `reads` and `expressions` lower its
plan to one of the steps in `frames`, written in `sql` that knows its `places`. `actions` are what cannot wait for the
update. During the update, `udfs` and `hooks` run the user's functions, and `coercion` fits a UDF's result to its type.
`dbutils` and `delta_tables` stand in for the libraries of those names.

`spark_driver` is the main of another process, which has a real cluster run `spark_task`.
"""
