-- What wrote the database beside this file, in format version 1. That is never written again.
CREATE TABLE every (
  id BIGINT NOT NULL PRIMARY KEY, flag BOOLEAN, small SMALLINT, amount DECIMAL(9,2), wide DECIMAL(31,4), single REAL,
  ratio DOUBLE, exact DECFLOAT(34), code CHAR(3), word VARCHAR(20), story CLOB, raw VARBINARY(9), day DATE, clock TIME,
  moment TIMESTAMP, fine TIMESTAMP(12), zoned TIMESTAMP WITH TIME ZONE, CHECK (small >= 0)
) PARTITION BY RANGE (id) (STARTING 0 ENDING 1999 EVERY 1000);
CREATE TABLE child (id INT NOT NULL PRIMARY KEY, every BIGINT REFERENCES every ON DELETE CASCADE) DISTRIBUTE BY HASH (id);
CREATE VIEW sums AS SELECT count(*) AS n, sum(amount) AS amount FROM every;
INSERT INTO every
WITH numbers (n) AS (VALUES 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1199)
SELECT n, n % 3 = 0, NULLIF(n % 5, 2), n * n % 977 * 0.25, n * 1000000000000000000000.0001, n / 8e0, n / 7e0, n || '.50',
  'c' || (n % 4), 'wörd ' || (n * n % 41), 'the ship number ' || (n * 7919) || ' has left the harbour', X'00FF',
  DATE '2024-01-01' + (n / 10) DAYS, '12:' || (10 + n % 50) || ':00',
  TIMESTAMP '2024-01-01 00:00:00' + (n * 61) SECONDS, '9999-12-31 23:59:59.00000000' || (1000 + n),
  '2024-03-07 13:05:00+01:00'
FROM numbers;
INSERT INTO child SELECT id, id FROM every WHERE id < 200;
INSERT INTO every (id) VALUES (1999);
DELETE FROM every WHERE id % 100 = 50;
