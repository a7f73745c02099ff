"""The store's tables. Once a version is released its statements never change: add a version after it."""

from director.common.sqlite import Schema

_CORE = (
    # Small JSON values: pressures, quiet mode, the halt, cursors, the Bluesky session.
    "CREATE TABLE state (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, kind TEXT NOT NULL,"
    " detail TEXT NOT NULL, amount REAL NOT NULL)",
    "CREATE INDEX events_by_kind ON events (kind, at)",
    """CREATE TABLE notifications (
        id TEXT PRIMARY KEY,
        platform TEXT NOT NULL,
        reason TEXT NOT NULL,
        addressed INTEGER NOT NULL,
        actor TEXT NOT NULL,
        at REAL NOT NULL,
        body TEXT NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0,
        not_before REAL NOT NULL DEFAULT 0,
        decision TEXT,
        draft_id TEXT
    )""",
    "CREATE INDEX notifications_pending ON notifications (at) WHERE decision IS NULL",
    "CREATE INDEX notifications_by_time ON notifications (at)",
    "CREATE INDEX notifications_by_actor ON notifications (actor)",
    # Posts that the agent has answered, so that it never does again.
    "CREATE TABLE answered (uri TEXT PRIMARY KEY) WITHOUT ROWID",
    # `body` is the whole draft; the other columns repeat what is searched on.
    """CREATE TABLE drafts (
        id TEXT PRIMARY KEY,
        status TEXT NOT NULL,
        type TEXT NOT NULL,
        updated_at REAL NOT NULL,
        not_before REAL NOT NULL,
        sent_at REAL,
        body TEXT NOT NULL
    )""",
    "CREATE INDEX drafts_by_status ON drafts (status, not_before)",
    "CREATE INDEX drafts_by_sending ON drafts (sent_at) WHERE sent_at IS NOT NULL",
    """CREATE TABLE draft_history (
        draft_id TEXT NOT NULL REFERENCES drafts ON DELETE CASCADE,
        at REAL NOT NULL,
        note TEXT NOT NULL,
        changes TEXT NOT NULL
    )""",
    "CREATE INDEX draft_history_by_draft ON draft_history (draft_id)",
    # Committed drafts that the mind has yet to be told of.
    "CREATE TABLE postmortems_due (draft_id TEXT PRIMARY KEY REFERENCES drafts)",
    "CREATE TABLE commitments (id TEXT PRIMARY KEY, created_at REAL NOT NULL, root_uri TEXT, target_uri TEXT,"
    " text TEXT NOT NULL, post_uri TEXT NOT NULL)",
    """CREATE TABLE wakes (
        id INTEGER PRIMARY KEY,
        at REAL NOT NULL,
        signal TEXT NOT NULL,
        pressure REAL NOT NULL,
        reason TEXT NOT NULL,
        forced INTEGER NOT NULL,
        outcome TEXT
    )""",
    "CREATE INDEX wakes_by_signal ON wakes (signal, id)",
)

_MIND = (
    # The Ollama mind's prompt and summary, and which Letta agent this home created.
    "CREATE TABLE mind_settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    """CREATE TABLE mind_blocks (
        label TEXT PRIMARY KEY,
        id TEXT NOT NULL,
        value TEXT NOT NULL,
        char_limit INTEGER NOT NULL,
        description TEXT NOT NULL,
        attached INTEGER NOT NULL
    )""",
    """CREATE TABLE mind_passages (
        seq INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        text TEXT NOT NULL,
        tags TEXT NOT NULL,
        created_at TEXT NOT NULL
    )""",
    """CREATE VIRTUAL TABLE mind_passage_words USING fts5(
        text, content='mind_passages', content_rowid='seq', tokenize='porter unicode61 remove_diacritics 2'
    )""",
    """CREATE TRIGGER mind_passage_added AFTER INSERT ON mind_passages BEGIN
        INSERT INTO mind_passage_words (rowid, text) VALUES (new.seq, new.text);
    END""",
    """CREATE TRIGGER mind_passage_deleted AFTER DELETE ON mind_passages BEGIN
        INSERT INTO mind_passage_words (mind_passage_words, rowid, text) VALUES ('delete', old.seq, old.text);
    END""",
    # `body` is a message as /api/chat takes it.
    """CREATE TABLE mind_messages (
        seq INTEGER PRIMARY KEY,
        body TEXT NOT NULL,
        in_context INTEGER NOT NULL DEFAULT 1,
        created_at TEXT NOT NULL
    )""",
    "CREATE INDEX mind_messages_in_context ON mind_messages (seq) WHERE in_context",
)

_MEMORY_RECORD = (
    # Lines that the record has yet to confirm. One that it refused is kept, with the reason.
    "CREATE TABLE record_spool (id INTEGER PRIMARY KEY AUTOINCREMENT, line TEXT NOT NULL, refusal TEXT)",
)

_VERSION_2 = (
    # `attempts` also counts outages; these are the times that the model itself failed, and the last cause.
    "ALTER TABLE notifications ADD COLUMN failures INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE notifications ADD COLUMN problem TEXT",
    # What the model was shown with it, for whoever reviews the answer.
    "ALTER TABLE notifications ADD COLUMN thread TEXT",
    "CREATE INDEX notifications_given_up ON notifications (not_before) WHERE decision = 'gave_up'",
    # People who have asked it to stop.
    "CREATE TABLE opt_outs (platform TEXT NOT NULL, id TEXT NOT NULL, handle TEXT NOT NULL, at REAL NOT NULL,"
    " post_uri TEXT NOT NULL, PRIMARY KEY (platform, id)) WITHOUT ROWID",
)

_VERSION_3 = (
    # Each change to a block, and each passage that a turn added. `outside` lists the block's lines that a
    # public turn wrote. `state` is empty, `rejected` while it waits to be undone, or `undone`.
    """CREATE TABLE memory_writes (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        at REAL NOT NULL,
        kind TEXT NOT NULL,
        label TEXT NOT NULL,
        before TEXT,
        after TEXT,
        author TEXT NOT NULL,
        turn TEXT NOT NULL,
        public INTEGER NOT NULL,
        outside TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT ''
    )""",
    "CREATE INDEX memory_writes_by_label ON memory_writes (label, id)",
    "CREATE INDEX memory_writes_by_turn ON memory_writes (turn)",
    "CREATE INDEX memory_writes_rejected ON memory_writes (id) WHERE state = 'rejected'",
    # The minds' values join the rest.
    "INSERT INTO state SELECT 'mind.' || name, iif(name = 'tool_env', value, json_quote(value))"
    " FROM mind_settings",
    "DROP TABLE mind_settings",
    "UPDATE notifications SET body = json_remove(body, '$.subject_uri') WHERE body != ''",
    # Nothing says what the turns before this version read, and its wakes read strangers beside the chat.
    "INSERT INTO state SELECT value, 'true' FROM json_each('[\"met_strangers\", \"mixed\"]')"
    " WHERE EXISTS (SELECT 1 FROM events) OR EXISTS (SELECT 1 FROM notifications)",
)

SCHEMA = Schema(
    versions=[(*_CORE, *_MIND, *_MEMORY_RECORD), _VERSION_2, _VERSION_3],
    application_id=int.from_bytes(b"MGNT"),
    # A record key must outlive a power cut that the post itself outlives.
    pragmas=["foreign_keys = ON", "synchronous = FULL"],
)
