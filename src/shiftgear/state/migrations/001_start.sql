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
-- With the action in it, counting decisions never reads their prompts.
CREATE INDEX turns_by_time ON turns (at, action);
CREATE INDEX turns_by_tag ON turns (tag, at) WHERE tag IS NOT NULL;
CREATE INDEX turns_by_session ON turns (session) WHERE session IS NOT NULL;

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
CREATE INDEX attempts_by_tag ON attempts (tag, at) WHERE tag IS NOT NULL;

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
    text TEXT NOT NULL,
    images TEXT
);
CREATE INDEX messages_by_session ON messages (session);

CREATE TABLE judge_versions (
    judge TEXT PRIMARY KEY,
    version TEXT NOT NULL
) WITHOUT ROWID;

-- What a decision should have been. It keeps its own copy of the prompt, to outlast the log.
CREATE TABLE labels (
    turn INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    tier TEXT NOT NULL,
    level TEXT,
    prompt TEXT,
    history TEXT NOT NULL,
    judge TEXT,
    judge_version TEXT,
    judged_tier TEXT,
    judged_level TEXT
);

-- The turn that a typed message opened. `mark` is a hash of the conversation up to that message,
-- and `asked` the model name that the client sent.
CREATE TABLE gateway_turns (
    turn INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    asked TEXT NOT NULL,
    mark TEXT NOT NULL
);
CREATE INDEX gateway_turns_by_session ON gateway_turns (session, asked);

-- Who issued a piece of signed thinking or a stored response. `seal` is a hash of its signature.
CREATE TABLE gateway_seals (
    seal TEXT PRIMARY KEY,
    provider TEXT NOT NULL,
    session TEXT NOT NULL,
    at REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX gateway_seals_by_time ON gateway_seals (at);

-- Where an advised turn stands. It is no part of the log, and is kept for a few days.
CREATE TABLE advised_turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    mark TEXT NOT NULL UNIQUE,
    at REAL NOT NULL,
    advisor TEXT NOT NULL,
    turn INTEGER,
    progress TEXT NOT NULL
);
CREATE INDEX advised_turns_by_time ON advised_turns (at);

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
