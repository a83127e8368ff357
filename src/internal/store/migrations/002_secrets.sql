-- value is encrypted with the vault's key, and bound to the columns before it.
CREATE TABLE secrets (
  tenant  TEXT NOT NULL,
  name    TEXT NOT NULL,
  hosts   TEXT NOT NULL,
  header  TEXT NOT NULL,
  value   BLOB NOT NULL,
  updated INTEGER NOT NULL,
  PRIMARY KEY (tenant, name)
) STRICT;
