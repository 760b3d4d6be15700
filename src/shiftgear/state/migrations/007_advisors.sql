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
