about: Files that are gone refuse a full refresh, whatever has become of the flow that read them. So does a stream that starts late.
expected_from: contract
files:
  pipeline.sql: |
    CREATE TEMPORARY VIEW events AS SELECT * FROM STREAM read_files('${source}/in', format => 'json', schema => 'id INT');
    CREATE STREAMING TABLE latest;
    CREATE FLOW changes AS AUTO CDC INTO latest FROM STREAM(events) KEYS (id) SEQUENCE BY id;
    CREATE STREAMING TABLE late AS
    SELECT * FROM STREAM read_files('${source}/late', format => 'json', schema => 'id INT', includeExistingFiles => false);
  edited.sql: |
    CREATE STREAMING TABLE renamed;
    CREATE FLOW old_name AS INSERT INTO renamed BY NAME SELECT * FROM STREAM(events);
    CREATE STREAMING TABLE moved AS SELECT * FROM STREAM(events);
steps:
  - write: {landing/in/1.json: '{"id": 1}', landing/in/2.json: '{"id": 2}', landing/late/1.json: '{"id": 1}'}
  - write: {landing/late/2.json: '{"id": 2}'}
    remove: [landing/in/1.json]
    args: [--reset-flow, changes]
    tables: &before
      latest: &both {columns: {id: int}, rows: [[1], [2]]}
      renamed: *both
      moved: *both
      late: {columns: {id: int}, rows: [[2]]}
  - {args: [--full-refresh, latest], exit: 2, says: [1 of the files]}
  - {args: [--full-refresh, late], exit: 2, says: [passes over, includeExistingFiles, --allow-data-loss]}
  - write:
      edited.sql: |
        CREATE STREAMING TABLE renamed;
        CREATE FLOW new_name AS INSERT INTO renamed BY NAME SELECT * FROM STREAM(events);
        CREATE STREAMING TABLE moved AS SELECT * FROM STREAM read_files('${source}/late', format => 'json', schema => 'id INT');
    args: [--full-refresh, renamed]
    exit: 2
    says: [1 of the files]
  - {args: [--full-refresh, moved], exit: 2, says: [1 of the files], tables: *before}
  - write: {landing/in/1.json: '{"id": 1}'}
    args: [--full-refresh, 'latest,renamed,moved']
    # The file is back with another time, and so may hold something else.
    says: ['`main.default.renamed` does not bring back what any file']
    never_says: [has left the pipeline]
    tables: *before
  - args: [--full-refresh, late, --allow-data-loss]
    absent: [late]
