-- Times are Unix milliseconds. Columns named payload or result are encrypted.

CREATE TABLE audit_head (
  one        INTEGER PRIMARY KEY CHECK (one = 1),
  size       INTEGER NOT NULL,
  checkpoint TEXT NOT NULL,
  open_from  INTEGER NOT NULL
) STRICT;

-- body is the hashed leaf. The columns before it repeat parts of it for
-- searching, and are checked against it on every read.
CREATE TABLE audit_records (
  seq       INTEGER PRIMARY KEY,
  time      INTEGER NOT NULL,
  kind      TEXT NOT NULL,
  id        TEXT NOT NULL,
  tenant    TEXT NOT NULL,
  principal TEXT NOT NULL,
  client    TEXT NOT NULL,
  tool      TEXT NOT NULL,
  outcome   TEXT NOT NULL,
  body      TEXT NOT NULL,
  hashes    BLOB NOT NULL,
  payload   BLOB
) STRICT;
CREATE INDEX audit_records_id ON audit_records (id);

CREATE TABLE workspaces (
  id      TEXT PRIMARY KEY,
  tenant  TEXT NOT NULL,
  path    TEXT NOT NULL,
  created INTEGER NOT NULL,
  removed INTEGER
) STRICT;
CREATE UNIQUE INDEX workspaces_path ON workspaces (path) WHERE removed IS NULL;

-- Rows are never deleted, so an id is never reused.
CREATE TABLE principals (
  id         TEXT PRIMARY KEY,
  tenant     TEXT NOT NULL,
  kind       TEXT NOT NULL,
  name       TEXT NOT NULL,
  token_hash TEXT NOT NULL,
  workspace  TEXT NOT NULL,
  pinned     INTEGER NOT NULL,
  frozen     INTEGER NOT NULL,
  removed    INTEGER NOT NULL,
  created    INTEGER NOT NULL
) STRICT;
CREATE UNIQUE INDEX principals_name ON principals (tenant, kind, lower(name)) WHERE NOT removed;

CREATE TABLE pins (
  tenant   TEXT NOT NULL,
  provider TEXT NOT NULL,
  sha256   TEXT NOT NULL,
  tools    TEXT NOT NULL,
  created  INTEGER NOT NULL,
  PRIMARY KEY (tenant, provider)
) STRICT;

CREATE TABLE approvals (
  seq       INTEGER PRIMARY KEY,
  id        TEXT NOT NULL UNIQUE,
  call      TEXT NOT NULL,
  tenant    TEXT NOT NULL,
  principal TEXT NOT NULL REFERENCES principals,
  tool      TEXT NOT NULL,
  request   TEXT NOT NULL,
  state     TEXT NOT NULL,
  created   INTEGER NOT NULL,
  expires   INTEGER NOT NULL,
  approver  TEXT NOT NULL DEFAULT '',
  grant_id  TEXT NOT NULL DEFAULT '',
  ended     INTEGER,
  outcome   TEXT NOT NULL DEFAULT '',
  delivered INTEGER NOT NULL DEFAULT 0,
  payload   BLOB,
  result    BLOB
) STRICT;
CREATE INDEX approvals_request ON approvals (request, seq);
CREATE UNIQUE INDEX approvals_unended ON approvals (request) WHERE ended IS NULL;
CREATE INDEX approvals_open ON approvals (principal) WHERE ended IS NULL;
CREATE INDEX approvals_erasable ON approvals (ended) WHERE request <> '';

CREATE TABLE grants (
  id         TEXT PRIMARY KEY,
  tenant     TEXT NOT NULL,
  principal  TEXT NOT NULL REFERENCES principals,
  tool       TEXT NOT NULL,
  approval   TEXT NOT NULL,
  granted_by TEXT NOT NULL,
  created    INTEGER NOT NULL,
  expires    INTEGER NOT NULL,
  revoked    INTEGER,
  uses       INTEGER NOT NULL DEFAULT 0,
  payload    BLOB NOT NULL
) STRICT;
CREATE INDEX grants_live ON grants (expires) WHERE revoked IS NULL;
