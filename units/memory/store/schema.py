"""The tables, as the steps that lead to each format. A released step never changes: add another."""

APPLICATION_ID = 0x4D454D52  # "MEMR"

KINDS = ("message", "thought", "tool_use", "tool_result", "journal")
TOOL_KINDS = ("tool_use", "tool_result")

# An entry's id is (time << ID_SHIFT) plus a serial, so that the search index is in time order too.
ID_SHIFT = 20
# In the search index, a title's row is its id plus this, which is past every entry's.
FIRST_TITLE = 9 * 10**18

FORMAT_1 = """
CREATE TABLE participants (
    key TEXT PRIMARY KEY, name TEXT NOT NULL, type TEXT NOT NULL,
    certainty INTEGER NOT NULL  -- a type that a line stated beats one that was guessed
) WITHOUT ROWID;

-- A thread, or the messages with no thread of one Mood or of none.
CREATE TABLE lanes (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, thread TEXT,
    size INTEGER NOT NULL DEFAULT 0, first INTEGER, last INTEGER,
    origin TEXT,  -- the parent of its first entry: in another thread, if this one is a fork
    mood TEXT, claimed_at INTEGER
);

-- Messages, and as kind 'link' the transcript lines that hold nothing but are some message's parent.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE,
    time INTEGER NOT NULL, tiebreak TEXT NOT NULL,  -- together, the one order of the record
    sender TEXT NOT NULL, kind TEXT NOT NULL, lane INTEGER NOT NULL, heap TEXT NOT NULL,
    mood TEXT, is_sidechain INTEGER NOT NULL, is_continuation INTEGER NOT NULL,
    recipients TEXT,  -- JSON: the names that the line gave
    answers TEXT,  -- the human whom a Mood post answers
    parent TEXT, created_at INTEGER NOT NULL,
    details TEXT NOT NULL,  -- JSON: model, tokens, cwd, git_branch, source_file, tool and compaction facts
    text TEXT NOT NULL
);
CREATE VIEW messages AS SELECT * FROM entries WHERE kind != 'link';
CREATE INDEX by_time ON entries (time, kind) WHERE kind != 'link';
CREATE INDEX by_lane ON entries (lane, time);
CREATE INDEX by_heap ON entries (heap, sender, time);
CREATE INDEX by_sender ON entries (sender, kind, time);
CREATE INDEX by_mood ON entries (mood, time) WHERE mood IS NOT NULL;
CREATE INDEX continuations ON entries (sender, time) WHERE is_continuation;

CREATE VIRTUAL TABLE search USING fts5(
    words, sender, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);

-- Who has spoken where, sidechains aside. last_open: their last message to no one in particular.
CREATE TABLE speakers (
    sender TEXT, lane INTEGER, first INTEGER NOT NULL, last INTEGER NOT NULL, last_open INTEGER,
    PRIMARY KEY (sender, lane)
) WITHOUT ROWID;
CREATE INDEX speakers_by_lane ON speakers (lane, last, last_open);

-- how: 'to', 'mention' or 'answer'.
CREATE TABLE addressed (
    recipient TEXT, sender TEXT, time INTEGER, message INTEGER, how TEXT,
    PRIMARY KEY (recipient, sender, time, message, how)
) WITHOUT ROWID;
CREATE INDEX mentions ON addressed (recipient, time) WHERE how = 'mention';

-- Each thread whose transcript has an entry, for the entries that more than one has.
CREATE TABLE copies (lane INTEGER, entry INTEGER, PRIMARY KEY (lane, entry)) WITHOUT ROWID;
CREATE INDEX copies_by_entry ON copies (entry);

-- Where continuations cut a run of plain lines, which name no parents, into heaps.
CREATE TABLE heap_starts (
    run TEXT, time INTEGER, tiebreak TEXT, heap TEXT NOT NULL, PRIMARY KEY (run, time, tiebreak)
) WITHOUT ROWID;
CREATE TABLE summaries (leaf TEXT, text TEXT, PRIMARY KEY (leaf, text)) WITHOUT ROWID;

CREATE TABLE eras (key TEXT PRIMARY KEY, name TEXT NOT NULL, description TEXT, is_current INTEGER);
CREATE UNIQUE INDEX one_current_era ON eras (is_current);
CREATE TABLE era_heaps (heap TEXT PRIMARY KEY, era TEXT NOT NULL) WITHOUT ROWID;
CREATE INDEX heaps_by_era ON era_heaps (era);

-- A Mood's id is its first slug. `slugs` has that, the present one and any between.
CREATE TABLE moods (id TEXT PRIMARY KEY, slug TEXT NOT NULL, title TEXT, description TEXT);
CREATE TABLE slugs (slug TEXT PRIMARY KEY, mood TEXT NOT NULL);

CREATE TABLE keys (
    hash TEXT PRIMARY KEY, name TEXT NOT NULL, purpose TEXT NOT NULL, created_at INTEGER NOT NULL
);
"""

FORMAT_2 = """
-- An aside is no part of the conversation: a command typed to the client, or the client's own notice.
ALTER TABLE entries ADD is_aside INTEGER NOT NULL DEFAULT 0;
ALTER TABLE entries ADD folder INTEGER;
ALTER TABLE entries ADD subagent TEXT;
ALTER TABLE lanes ADD is_forgotten INTEGER NOT NULL DEFAULT 0;
CREATE TABLE folders (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE);
CREATE INDEX turns ON entries (lane, time) WHERE kind = 'message';
CREATE INDEX by_folder ON entries (folder, time) WHERE kind = 'message' AND folder IS NOT NULL;

-- A title is of a thread, or of what led up to the entry `leaf`. The other column is empty.
CREATE TABLE titles (
    id INTEGER PRIMARY KEY, leaf TEXT NOT NULL, thread TEXT NOT NULL, text TEXT NOT NULL,
    is_chosen INTEGER NOT NULL DEFAULT 0,  -- by a person
    UNIQUE (leaf, thread, text)
);
INSERT INTO titles (leaf, thread, text) SELECT leaf, '', text FROM summaries;
DROP TABLE summaries;

-- What the client did with the messages typed in mid-turn. Their words are in the entry `uid`, until
-- the line `settled_by` repeats or withdraws them.
CREATE TABLE queue (
    uid TEXT PRIMARY KEY, lane INTEGER NOT NULL, time INTEGER NOT NULL, operation TEXT NOT NULL,
    settled_by TEXT
) WITHOUT ROWID;
CREATE INDEX queue_by_lane ON queue (lane, time);

-- `facets` has a word each for the sender, the kind and the folder.
DROP TABLE search;
CREATE VIRTUAL TABLE search USING fts5(
    words, facets, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);
"""

FORMAT_3 = """
-- A vector for each passage of a message, a byte to a dimension. No id is ever used again.
CREATE TABLE vectors (id INTEGER PRIMARY KEY AUTOINCREMENT, entry INTEGER NOT NULL, vector BLOB NOT NULL);
CREATE INDEX vectors_by_entry ON vectors (entry);
CREATE TABLE to_embed (entry INTEGER PRIMARY KEY);
INSERT INTO to_embed SELECT id FROM entries
    WHERE kind IN ('message', 'thought', 'journal') AND NOT is_aside AND text != '';

-- JSON: the names and patterns that an ingest key may write as. NULL is anyone.
ALTER TABLE keys ADD senders TEXT;

-- The digest of each set of redaction rules that has been applied to the whole record.
CREATE TABLE sweeps (rules TEXT PRIMARY KEY) WITHOUT ROWID;

-- The index gains the words of a camelCase name.
INSERT INTO search (search) VALUES ('delete-all');
"""
