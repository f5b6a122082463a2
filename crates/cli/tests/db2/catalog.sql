-- Stand-ins for the catalogs of Db2 for Linux, Unix and Windows, for z/OS and for i, as far as Longshore reads them.
CREATE SCHEMA syscat;
CREATE SCHEMA sysibm;
CREATE SCHEMA qsys2;
CREATE VIEW sysibm.sysdummy1 AS SELECT 'Y' AS ibmreqd;

CREATE VIEW syscat.tables AS
  SELECT btrim(relnamespace::regnamespace::text, '"') AS tabschema, relname::text AS tabname, reltuples::bigint AS card, 'TS' AS tbspace, oid AS id,
    CASE WHEN relkind = 'r' AND relnamespace::regnamespace::text = '"APP"' THEN 'C' ELSE 'N' END AS status
  FROM pg_class;
CREATE VIEW syscat.tablespaces AS SELECT 'TS' AS tbspace, 'G' AS dbpgname;
CREATE VIEW syscat.dbpartitiongroupdef AS SELECT 'G' AS dbpgname, 0 AS dbpartitionnum;
CREATE TABLE syscat.datapartitions (tabschema text, tabname text, seqno int);
CREATE VIEW syscat.columns AS
  SELECT tabschema, tabname, attname::text AS colname, CASE atttypid WHEN 1043 THEN 'VARCHAR' END AS typename, 'A' AS generated,
    coalesce(col_description(id, attnum)::int, 4 * (atttypmod - 4)) AS length, attnum AS colno,
    CASE WHEN tabname = 'VEILED' AND attname = 'tableoid' THEN 'I' END AS hidden
  FROM syscat.tables JOIN pg_attribute ON attrelid = id;
CREATE VIEW syscat.indexes AS
  SELECT tabschema, tabname, tabschema AS indschema, indexrelid AS indname, CASE WHEN indisunique THEN 'U' ELSE 'D' END AS uniquerule, 'REG' AS indextype
  FROM syscat.tables JOIN pg_index ON indrelid = id;
CREATE VIEW syscat.indexcoluse AS
  SELECT tabschema AS indschema, indexrelid AS indname, attname::text AS colname, 1 AS colseq
  FROM syscat.tables JOIN pg_index ON indrelid = id JOIN pg_attribute ON attrelid = id AND attnum = indkey[0];
CREATE VIEW syscat.tabconst AS SELECT tabschema, tabname, conname::text AS constname, 'Y' AS enforced FROM syscat.tables JOIN pg_constraint ON conrelid = id;
CREATE VIEW syscat.references AS
  SELECT c.tabschema, c.tabname, p.tabschema AS reftabschema, p.tabname AS reftabname
  FROM pg_constraint JOIN syscat.tables c ON c.id = conrelid JOIN syscat.tables p ON p.id = confrelid;
CREATE TABLE syscat.checks (tabschema text, tabname text, constname text, type text, text text);
CREATE TABLE syscat.colidentattributes (tabschema text, tabname text, colname text, increment int, nextcachefirstvalue int);
CREATE TABLE syscat.triggers (tabschema text, tabname text, trigname text);
CREATE FUNCTION datapartitionnum(n int) RETURNS int LANGUAGE sql AS 'SELECT coalesce(n % 3, 0)';

CREATE VIEW sysibm.systables AS SELECT tabschema AS creator, tabname AS name, card::float8 AS cardf FROM syscat.tables;
CREATE VIEW sysibm.sysindexes AS SELECT indschema AS creator, indname AS name, tabschema AS tbcreator, tabname AS tbname, uniquerule FROM syscat.indexes;
CREATE VIEW sysibm.syskeys AS SELECT indschema AS ixcreator, indname AS ixname, colname, colseq FROM syscat.indexcoluse;

CREATE VIEW qsys2.systablestat AS SELECT tabschema AS table_schema, tabname AS table_name, card AS number_rows FROM syscat.tables;
CREATE VIEW qsys2.syspartitionstat AS SELECT tabschema AS table_schema, tabname AS table_name, seqno AS partition_number FROM syscat.datapartitions;
CREATE VIEW qsys2.syskeycst AS
  SELECT tabschema AS table_schema, tabname AS table_name, colname AS column_name, colseq AS ordinal_position
  FROM syscat.indexes JOIN syscat.indexcoluse USING (indschema, indname);
