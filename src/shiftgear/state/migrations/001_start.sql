-- Files here are applied once each, in order; the last number is the state's format version.
-- Never edit one that has been released: add the next.

-- One routing decision. `outcome` stays NULL while it is being answered.
CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    command TEXT NOT NULL,
    session TEXT,
    tag TEXT,
    prompt TEXT,
    history TEXT,
    prompt_tokens INTEGER NOT NULL,
    judge TEXT,
    judge_version TEXT,
    p_smart REAL,
    level TEXT,
    orchestrate INTEGER NOT NULL,
    mode TEXT NOT NULL,
    gear TEXT NOT NULL,
    gear_forced INTEGER NOT NULL DEFAULT 0,
    forced TEXT,
    tier TEXT,
    action TEXT NOT NULL,
    model TEXT,
    effort TEXT,
    reason TEXT NOT NULL,
    outcome TEXT,
    error TEXT
);
CREATE INDEX turns_by_time ON turns (at);

-- One request to a provider. `kind` is NULL on success, and the counts where none were reported.
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY,
    turn INTEGER,
    at REAL NOT NULL,
    purpose TEXT NOT NULL,
    stage TEXT,
    verdict TEXT,
    tag TEXT,
    model TEXT NOT NULL,
    version TEXT,
    credential TEXT,
    protocol TEXT NOT NULL,
    effort TEXT,
    trial INTEGER NOT NULL,
    status INTEGER,
    kind TEXT,
    scope TEXT,
    wait_s REAL,
    message TEXT,
    seconds REAL NOT NULL,
    first_content_s REAL,
    cost_usd REAL,
    input INTEGER,
    cache_read INTEGER,
    cache_write INTEGER,
    output INTEGER
);
CREATE INDEX attempts_by_turn ON attempts (turn);
CREATE INDEX attempts_by_time ON attempts (at);

-- An empty `credential` or `model` means all of the provider's.
CREATE TABLE cooldowns (
    provider TEXT NOT NULL,
    credential TEXT NOT NULL,
    model TEXT NOT NULL,
    kind TEXT NOT NULL,
    until REAL NOT NULL,
    attempts INTEGER NOT NULL,
    stated INTEGER NOT NULL,
    failed_at REAL NOT NULL,
    trial_at REAL NOT NULL,
    message TEXT NOT NULL,
    fingerprint TEXT,
    PRIMARY KEY (provider, credential, model)
) WITHOUT ROWID;

-- The entry chosen last is the active one. `profile` is empty for a choice made under none.
CREATE TABLE pool_choices (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    provider TEXT NOT NULL,
    name TEXT NOT NULL,
    profile TEXT NOT NULL,
    UNIQUE (provider, name, profile)
);

-- The order in which entries were last used, in pools that take turns.
CREATE TABLE pool_uses (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    provider TEXT NOT NULL,
    name TEXT NOT NULL,
    UNIQUE (provider, name)
);

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    updated_at REAL NOT NULL,
    memory TEXT NOT NULL,
    history TEXT NOT NULL,
    system TEXT
);
CREATE INDEX sessions_by_time ON sessions (updated_at);

CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX messages_by_session ON messages (session);

CREATE TABLE judge_versions (
    judge TEXT PRIMARY KEY,
    version TEXT NOT NULL
) WITHOUT ROWID;
