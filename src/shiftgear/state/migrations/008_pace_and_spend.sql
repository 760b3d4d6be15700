-- When each paced credential may next be used.
CREATE TABLE slots (
    provider TEXT NOT NULL,
    credential TEXT NOT NULL,
    booked_at REAL NOT NULL,
    request_at REAL NOT NULL,
    tokens_at REAL NOT NULL,
    PRIMARY KEY (provider, credential)
) WITHOUT ROWID;

-- Requests a second that a batch found a route to allow, for one that resumes soon after.
CREATE TABLE learned_rates (
    route TEXT PRIMARY KEY,
    at REAL NOT NULL,
    rate REAL NOT NULL,
    proven INTEGER NOT NULL
) WITHOUT ROWID;

-- Apart from the log, so that clearing it lifts no spending cap. `day` is a local YYYY-MM-DD.
CREATE TABLE spend (
    day TEXT PRIMARY KEY,
    usd REAL NOT NULL
) WITHOUT ROWID;

ALTER TABLE messages ADD COLUMN images TEXT;
