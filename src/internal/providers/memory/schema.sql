CREATE TABLE entries (
	id        INTEGER PRIMARY KEY,
	tenant    TEXT NOT NULL,
	principal TEXT NOT NULL,
	key       TEXT NOT NULL,
	size      INTEGER NOT NULL,
	-- The labels that its writer held.
	private   INTEGER NOT NULL,
	untrusted INTEGER NOT NULL,
	updated   INTEGER NOT NULL,
	text      TEXT NOT NULL,
	UNIQUE (tenant, principal, key)
) STRICT;

CREATE VIRTUAL TABLE words USING fts5(key, text, content = 'entries', content_rowid = 'id', tokenize = 'porter unicode61 remove_diacritics 2');

-- What is forgotten leaves no words behind.
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);

CREATE TRIGGER added AFTER INSERT ON entries BEGIN
	INSERT INTO words (rowid, key, text) VALUES (new.id, new.key, new.text);
END;

CREATE TRIGGER removed AFTER DELETE ON entries BEGIN
	INSERT INTO words (words, rowid, key, text) VALUES ('delete', old.id, old.key, old.text);
END;

PRAGMA user_version = 1;
