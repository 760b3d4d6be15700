CREATE INDEX attempts_by_tag ON attempts (tag, at) WHERE tag IS NOT NULL;
CREATE INDEX turns_by_tag ON turns (tag, at) WHERE tag IS NOT NULL;
CREATE INDEX turns_by_session ON turns (session) WHERE session IS NOT NULL;

-- With the action in it, counting decisions never reads their prompts.
DROP INDEX turns_by_time;
CREATE INDEX turns_by_time ON turns (at, action);
