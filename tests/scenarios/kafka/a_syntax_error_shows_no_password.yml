about: A password is not shown when its own line has a syntax error, even one that the password's quotes cause.
expected_from: contract
files:
  a.sql: |
    CREATE STREAMING TABLE a AS SELECT * FROM STREAM read_kafka(`kafka.ssl.key.password` => 'madeup1' subscribe => 'a');
  b.sql: |
    CREATE STREAMING TABLE b AS SELECT * FROM STREAM read_kafka(`kafka.sasl.jaas.config` => 'M password="madeup2";',, x);
  c.sql: |
    CREATE STREAMING TABLE c AS SELECT * FROM STREAM read_kafka(`kafka.sasl.jaas.config` => 'M password='madeup3';');
steps:
  - exit: 2
    says: [a.sql, b.sql, c.sql, "*******"]
    never_says: [madeup]
