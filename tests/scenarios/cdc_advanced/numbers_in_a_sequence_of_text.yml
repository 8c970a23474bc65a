about: Text that holds numbers of different lengths warns, in a field of a sequence too. Times, names and padded numbers do not.
expected_from: contract
files:
  pipeline.sql: |
    CREATE TEMPORARY VIEW events AS
    SELECT * FROM STREAM read_files('${source}', format => 'json', schema => 'id INT, day STRING, n STRING');
    CREATE STREAMING TABLE by_day;
    APPLY CHANGES INTO by_day FROM STREAM(events) KEYS (id) SEQUENCE BY day;
    CREATE STREAMING TABLE padded;
    APPLY CHANGES INTO padded FROM STREAM(events) KEYS (id) SEQUENCE BY STRUCT('1', lpad(n, 9, '0'), 'v' || n);
    CREATE STREAMING TABLE in_a_field;
    APPLY CHANGES INTO in_a_field FROM STREAM(events) KEYS (id) SEQUENCE BY STRUCT(id, n) STORED AS SCD TYPE 2;
steps:
  - write:
      landing/1.json: |
        {"id": 1, "day": "2024-01-09", "n": "9.5"}
        {"id": 1, "day": "2024-01-10 09:30", "n": "10.5"}
    says: &warns ['in_a_field: SEQUENCE BY is text']
    never_says: ['by_day: SEQUENCE BY', 'padded: SEQUENCE BY']
  - never_says: [warning]
  - write: {landing/2.json: '{"id": 1, "day": "2024-01-11", "n": "11.5"}'}
    says: *warns
  - remove: [landing/1.json]
    args: [--full-refresh, in_a_field, --allow-data-loss]
    never_says: [warning]
