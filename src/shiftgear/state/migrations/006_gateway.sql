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
