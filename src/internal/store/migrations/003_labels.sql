CREATE TABLE labels (
  seq       INTEGER PRIMARY KEY,
  tenant    TEXT NOT NULL,
  principal TEXT NOT NULL REFERENCES principals,
  scope     TEXT NOT NULL,
  label     TEXT NOT NULL,
  call      TEXT NOT NULL,
  tool      TEXT NOT NULL,
  payload   BLOB,
  UNIQUE (principal, scope, label, call)
) STRICT;
