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
