-- The SQLite layout. Its format version is in `settings`.
-- Some stored names differ from those in the code: a `lane` is a series queue, a `twin` is a duplicate key, and `kept`
-- holds the expiring values, with `shelf` as their collection.
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- A job waits while `leased_until` is NULL, and `time` is its priority.
-- Bodies have a table of their own, so that a lease rewrites no text.
CREATE TABLE IF NOT EXISTS jobs (key TEXT PRIMARY KEY, lane TEXT, time REAL, leased_until REAL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS waiting_jobs ON jobs (lane, time) WHERE leased_until IS NULL;
CREATE INDEX IF NOT EXISTS leased_jobs ON jobs (leased_until) WHERE leased_until IS NOT NULL;
CREATE TABLE IF NOT EXISTS bodies (key TEXT PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS lanes (lane TEXT PRIMARY KEY, turn INTEGER, rest_until REAL DEFAULT 0) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS lane_turns ON lanes (turn);
CREATE TABLE IF NOT EXISTS traces (
  id TEXT PRIMARY KEY, due REAL, first_seen REAL, last_record_time REAL, last_seen REAL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS due_traces ON traces (due);
CREATE TABLE IF NOT EXISTS pieces (trace TEXT, id TEXT, body BLOB, PRIMARY KEY (trace, id));
CREATE TABLE IF NOT EXISTS ended (key TEXT PRIMARY KEY, expires REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS twins (twin TEXT, time REAL, expires REAL, PRIMARY KEY (twin, time)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS writers (name TEXT PRIMARY KEY, serial INTEGER, expires REAL) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS depth (one INTEGER PRIMARY KEY, jobs, job_bytes, traces, trace_bytes);
INSERT OR IGNORE INTO depth VALUES (1, 0, 0, 0, 0);
CREATE TRIGGER IF NOT EXISTS body_in AFTER INSERT ON bodies
BEGIN UPDATE depth SET jobs = jobs + 1, job_bytes = job_bytes + length(new.body); END;
CREATE TRIGGER IF NOT EXISTS body_out AFTER DELETE ON bodies
BEGIN UPDATE depth SET jobs = jobs - 1, job_bytes = job_bytes - length(old.body); END;
CREATE TRIGGER IF NOT EXISTS trace_in AFTER INSERT ON traces BEGIN UPDATE depth SET traces = traces + 1; END;
CREATE TRIGGER IF NOT EXISTS trace_out AFTER DELETE ON traces BEGIN UPDATE depth SET traces = traces - 1; END;
CREATE TRIGGER IF NOT EXISTS piece_in AFTER INSERT ON pieces
BEGIN UPDATE depth SET trace_bytes = trace_bytes + length(new.body); END;
CREATE TRIGGER IF NOT EXISTS piece_out AFTER DELETE ON pieces
BEGIN UPDATE depth SET trace_bytes = trace_bytes - length(old.body); END;

CREATE TABLE IF NOT EXISTS kept (shelf TEXT, name TEXT, expires REAL, value BLOB, PRIMARY KEY (shelf, name));
CREATE INDEX IF NOT EXISTS kept_by_expiry ON kept (shelf, expires);
CREATE TABLE IF NOT EXISTS shelves (shelf TEXT PRIMARY KEY, size INTEGER) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS kept_in AFTER INSERT ON kept
BEGIN INSERT INTO shelves VALUES (new.shelf, 1) ON CONFLICT DO UPDATE SET size = size + 1; END;
CREATE TRIGGER IF NOT EXISTS kept_out AFTER DELETE ON kept
BEGIN
  UPDATE shelves SET size = size - 1 WHERE shelf = old.shelf;
  DELETE FROM shelves WHERE shelf = old.shelf AND size = 0;
END;

CREATE TABLE IF NOT EXISTS counters (grp TEXT, name TEXT, value INTEGER, expires REAL, PRIMARY KEY (grp, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS members (grp TEXT, name TEXT, seen REAL, PRIMARY KEY (grp, name)) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS journal (position INTEGER PRIMARY KEY AUTOINCREMENT, entry BLOB);
CREATE TABLE IF NOT EXISTS documents (folder TEXT, name TEXT, value BLOB, PRIMARY KEY (folder, name));
