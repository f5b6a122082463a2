/* A stand-in for IBM's CLI driver, on top of PostgreSQL's ODBC driver.
 *
 * Like libdb2.so it has lengths of 32 bits. It gives the name in DB2_NAME, writes decimals with a comma,
 * turns Db2's own phrases into PostgreSQL's, and adds its calls to the file DB2_LOG. A LOAD is a transaction,
 * which claims DB2_REJECTS rejected rows. The connection string comes from DB2_CONNECTION. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STATEMENT = 3, DBMS_NAME = 17, GETDATA_EXTENSIONS = 81, PARAMSET_SIZE = 22, ROWS_FETCHED = 26, AUTOCOMMIT = 102 };
enum { VARCHAR = 12, VARBINARY = -3, BLOB = -98, CLOB = -99 };
enum { USE_LOAD = 2482, COPY_LOCATION = 2484, MESSAGE_FILE = 2485, FIRST_COUNTER = 2524, MOST = 64, ROWS = 10000 };

typedef struct { char *data; int32_t *narrow; int64_t *wide, width; short c_type; } Binding;
typedef struct {
  void *real, *connection;
  Binding columns[MOST], parameters[MOST];
  uint64_t *fetched, *counters[6], size, sent;
} Statement;

static void *manager;
__attribute__((constructor)) static void start(void) { manager = dlopen("libodbc.so.2", RTLD_NOW | RTLD_DEEPBIND); }

#define REAL(name) ((short (*)())dlsym(manager, #name))
#define LOG(...) do { FILE *log = fopen(getenv("DB2_LOG"), "a"); fprintf(log, __VA_ARGS__); fclose(log); } while (0)

static void *real(short kind, void *handle) { return kind == STATEMENT ? ((Statement *)handle)->real : handle; }

static void replace(char *text, const char *phrase, const char *by) {
  for (char *at; (at = strstr(text, phrase)); text = at + strlen(by)) {
    memmove(at + strlen(by), at + strlen(phrase), strlen(at + strlen(phrase)) + 1);
    memcpy(at, by, strlen(by));
  }
}

static int64_t *bind(Binding *binding, short c_type, void *data, int32_t width, int32_t *lengths) {
  *binding = (Binding){data, lengths, binding->wide ?: calloc(ROWS, 8), width, c_type};
  return binding->wide;
}

short SQLAllocHandle(short kind, void *parent, void **handle) {
  if (kind != STATEMENT) return REAL(SQLAllocHandle)(kind, parent, handle);
  Statement *own = *handle = calloc(1, sizeof *own);
  own->connection = parent;
  return REAL(SQLAllocHandle)(kind, parent, &own->real);
}

short SQLDriverConnect(void *link, void *window, char *text, short length) {
  LOG("connect %.*s, code page %s\n", length, text, getenv("DB2CODEPAGE"));
  return REAL(SQLDriverConnect)(link, window, getenv("DB2_CONNECTION"), -3, NULL, 0, NULL, 0);
}

short SQLGetInfo(void *link, unsigned short fact, char *value, short room, short *length) {
  if (fact == DBMS_NAME) return strcpy(value, getenv("DB2_NAME")), 0;
  return fact == GETDATA_EXTENSIONS ? 0 : REAL(SQLGetInfo)(link, fact, value, room, length);
}

static char *translate(char *text, int length) {
  static const char *phrases[][2] = {
      {" FOR READ ONLY", ""}, {" WITH UR", ""}, {" CODEUNITS32", ""}, {" ON ROLLBACK RETAIN CURSORS", ""}, {"RENAME TABLE", "ALTER TABLE"},
      {"\" TO \"", "\" RENAME TO \""}, {"CURRENT SCHEMA", "current_schema::text"}, {"CLOB(4194304)", "text"}, {"BLOB(9)", "bytea"},
      {"COUNT_BIG", "COUNT"}, {"SET INTEGRITY", "SELECT 1 --"}, {" DOUBLE", " float8"}, {" TIME,", " time(0),"}};
  char *sql = strncpy(calloc(2 * length + 1, 1), text, length);
  LOG("%s\n", sql);
  for (size_t at = 0; at < sizeof phrases / sizeof *phrases; at++) replace(sql, phrases[at][0], phrases[at][1]);
  return sql;
}

short SQLPrepare(Statement *own, char *text, int length) { return REAL(SQLPrepare)(own->real, translate(text, length), -3); }
short SQLExecDirect(Statement *own, char *text, int length) { return REAL(SQLExecDirect)(own->real, translate(text, length), -3); }

short SQLSetStmtAttr(Statement *own, int attribute, void *value, int length) {
  if (attribute == PARAMSET_SIZE) own->size = (uint64_t)value;
  if (attribute == ROWS_FETCHED) own->fetched = value;
  if (attribute < USE_LOAD) return REAL(SQLSetStmtAttr)(own->real, attribute, value, length);
  if (attribute >= FIRST_COUNTER && attribute < FIRST_COUNTER + 6) return own->counters[attribute - FIRST_COUNTER] = value, 0;
  if (attribute == COPY_LOCATION || attribute == MESSAGE_FILE) LOG("attribute %d = %s\n", attribute, (char *)value);
  else LOG("attribute %d = %ld\n", attribute, (long)value);
  if (attribute != USE_LOAD) return 0;
  if (!value && own->counters[0]) {
    uint64_t rejected = atoi(getenv("DB2_REJECTS") ?: "0"), counts[] = {own->sent, 0, own->sent, own->sent - rejected, rejected, 0};
    for (int at = 0; at < 6; at++) if (own->counters[at]) *own->counters[at] = counts[at];
  }
  if (!value) REAL(SQLEndTran)(2, own->connection, 0);
  return REAL(SQLSetConnectAttr)(own->connection, AUTOCOMMIT, (long)!value, 0);
}

short SQLBindCol(Statement *own, unsigned short at, short c_type, void *data, int32_t width, int32_t *lengths) {
  return REAL(SQLBindCol)(own->real, at, c_type, data, (int64_t)width, bind(&own->columns[at], c_type, data, width, lengths));
}

short SQLBindParameter(Statement *own, unsigned short at, short way, short c_type, short type, uint32_t size, short digits, void *data,
                       int32_t width, int32_t *lengths) {
  int64_t *wide = bind(&own->parameters[at], c_type, data, width, lengths);
  type = type == BLOB ? VARBINARY : type == CLOB ? VARCHAR : type;
  return REAL(SQLBindParameter)(own->real, at, way, c_type, type, (uint64_t)size, digits, data, (int64_t)width, wide);
}

short SQLExecute(Statement *own) {
  for (Binding *one = own->parameters; one < own->parameters + MOST; one++)
    for (uint64_t row = 0; one->narrow && row < own->size; row++) one->wide[row] = one->narrow[row];
  own->sent += own->size;
  return REAL(SQLExecute)(own->real);
}

short SQLFetch(Statement *own) {
  short outcome = REAL(SQLFetch)(own->real), type;
  for (int at = 1; at < MOST && own->columns[at].narrow && outcome != 100; at++) {
    Binding *one = &own->columns[at];
    REAL(SQLDescribeCol)(own->real, at, NULL, 0, NULL, &type, NULL, NULL, NULL);
    for (uint64_t row = 0; row < *own->fetched; row++) {
      one->narrow[row] = one->wide[row];
      if (type == 2 && one->wide[row] > 0) replace(one->data + row * one->width, ".", ",");
    }
  }
  return outcome;
}

short SQLGetData(Statement *own, unsigned short at, short c_type, void *data, int32_t room, int32_t *length) {
  int64_t wide = 0;
  short outcome = REAL(SQLGetData)(own->real, at, c_type, data, (int64_t)room, &wide);
  return *length = wide, outcome;
}

short SQLDescribeCol(Statement *own, unsigned short at, char *name, short room, short *length, short *type, uint32_t *size, short *digits,
                     short *nullable) {
  uint64_t wide = 0;
  short outcome = REAL(SQLDescribeCol)(own->real, at, name, room, length, type, &wide, digits, nullable);
  /* Text and bytea stand for CLOB and BLOB. */
  if (*type == -1 || *type == -10 || *type == -4) *type = *type == -4 ? BLOB : CLOB, wide = 1 << 22;
  return *size = wide, outcome;
}

short SQLColAttribute(Statement *own, unsigned short at, unsigned short fact, void *text, short room, short *length, void *number) {
  return REAL(SQLColAttribute)(own->real, at, fact, text, room, length, number);
}

short SQLGetDiagRec(short kind, void *handle, short number, char *state, int *code, char *text, short room, short *length) {
  return REAL(SQLGetDiagRec)(kind, real(kind, handle), number, state, code, text, room, length);
}

short SQLFreeHandle(short kind, void *handle) { return REAL(SQLFreeHandle)(kind, real(kind, handle)); }
short SQLSetEnvAttr(void *handle, int attribute, void *value, int length) { return REAL(SQLSetEnvAttr)(handle, attribute, value, length); }
short SQLSetConnectAttr(void *link, int attribute, void *value, int length) { return REAL(SQLSetConnectAttr)(link, attribute, value, length); }
short SQLDisconnect(void *link) { return REAL(SQLDisconnect)(link); }
short SQLEndTran(short kind, void *link, short how) { return REAL(SQLEndTran)(kind, link, how); }
short SQLGetTypeInfo(Statement *own, short type) { return REAL(SQLGetTypeInfo)(own->real, type); }
short SQLNumResultCols(Statement *own, short *count) { return REAL(SQLNumResultCols)(own->real, count); }
short SQLRowCount(Statement *own, int32_t *count) {
    int64_t wide = 0;
    short outcome = REAL(SQLRowCount)(own->real, &wide);
    *count = wide;
    return outcome;
}
#define NAME(a) char *a, short a##_length
#define PASS(a) a, a##_length
short SQLTables(Statement *own, NAME(a), NAME(b), NAME(c), NAME(d)) { return REAL(SQLTables)(own->real, PASS(a), PASS(b), PASS(c), PASS(d)); }
short SQLColumns(Statement *own, NAME(a), NAME(b), NAME(c), NAME(d)) { return REAL(SQLColumns)(own->real, PASS(a), PASS(b), PASS(c), PASS(d)); }
short SQLPrimaryKeys(Statement *own, NAME(a), NAME(b), NAME(c)) { return REAL(SQLPrimaryKeys)(own->real, PASS(a), PASS(b), PASS(c)); }
short SQLForeignKeys(Statement *own, NAME(a), NAME(b), NAME(c), NAME(d), NAME(e), NAME(f)) {
  return REAL(SQLForeignKeys)(own->real, PASS(a), PASS(b), PASS(c), PASS(d), PASS(e), PASS(f));
}
short SQLStatistics(Statement *own, NAME(a), NAME(b), NAME(c), short all, short quick) {
  return REAL(SQLStatistics)(own->real, PASS(a), PASS(b), PASS(c), all, quick);
}
short SQLSetPos(void) { return -1; }
