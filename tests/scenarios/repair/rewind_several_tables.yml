about: One rewind takes several tables, with a reader of both, and --allow-data-loss lets it go ahead without files that are gone.
expected_from: contract
files:
  pipeline.sql: |
    CREATE STREAMING TABLE a AS SELECT id AS id FROM STREAM read_files('${source}/a', format => 'json', schema => 'id INT');
    CREATE STREAMING TABLE b AS SELECT id AS id FROM STREAM read_files('${source}/b', format => 'json', schema => 'id INT');
    CREATE STREAMING TABLE united AS SELECT id FROM STREAM(a) UNION ALL SELECT id FROM STREAM(b);
steps:
  - write: {landing/a/1.json: '{"id": 1}', landing/b/1.json: '{"id": 10}'}
  - write: {landing/b/2.json: '{"id": 20}'}
  - write: {landing/a/3.json: '{"id": 3}', landing/b/3.json: '{"id": 30}'}
  - {command: rewind, args: [--table, 'a,b', --to, '0'], exit: 2, says: [as many versions]}
  - {command: rewind, args: [--table, 'a,main.default.a', --to, '0,0'], exit: 2, says: [named twice]}
  - {command: rewind, args: [--table, 'a,b', --to, '2999-01-01'], says: [at those versions already]}
  - remove: [landing/b/3.json]
    command: rewind
    args: [--table, 'a,b', --to, '0,1']
    exit: 2
    says: ['`main.default.b` would lose rows', 3.json, --allow-data-loss]
    tables: {a: {columns: {id: int}, rows: [[1], [3]]}}
  - command: rewind
    args: [--table, 'a,b', --to, '0,1', --allow-data-loss]
    says: ['`main.default.b` loses rows', Rewound 3 tables]
    tables: {united: {columns: {id: int}, rows: [[1], [10], [20]]}}
  - tables: {united: {columns: {id: int}, rows: [[1], [10], [20], [3]]}}
  # A stream that could not go on is no loss to be allowed.
  - args: [--full-refresh, a+]
  - {command: rewind, args: [--table, united, --to, '0', --allow-data-loss], exit: 2, says: [fully refreshed since]}
