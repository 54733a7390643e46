"""The database's tables. Raise `SCHEMA` when they, or the form of what they hold, change.

Times are seconds since the epoch. No column with mail or addresses has statistics, since those quote values, and would
outlive an erasure.
"""

from knn_milter.store.database import FORMAT

SCHEMA = 1
VERSIONS = SCHEMA, FORMAT

TABLES = f"""
    CREATE SCHEMA IF NOT EXISTS knn_milter;

    -- One row. Every release reads its first two columns before anything else. `key` hashes the notes.
    CREATE TABLE cluster (schema int NOT NULL, format int NOT NULL, id uuid NOT NULL, key bytea, notes bigint NOT NULL);
    INSERT INTO cluster VALUES ({SCHEMA}, {FORMAT}, gen_random_uuid(), NULL, 0);

    -- LMDB's entries, each with the commit that wrote it. One that was deleted has no value.
    CREATE TABLE entries (db text, key bytea, value bytea, version bigint NOT NULL, PRIMARY KEY (db, key));
    CREATE INDEX ON entries (version);
    ALTER TABLE entries ALTER value SET STORAGE EXTERNAL, ALTER value SET STATISTICS 0, ALTER key SET STATISTICS 0;

    -- The one order of all changes. By its random stamp a node can tell that a commit is the one that it knew.
    CREATE TABLE commits (
        version bigint PRIMARY KEY, stamp uuid NOT NULL DEFAULT gen_random_uuid(), at timestamptz NOT NULL DEFAULT now()
    );
    INSERT INTO commits VALUES (0);

    -- Reports that have arrived, for a node that missed the answer.
    CREATE TABLE receipts (token bytea PRIMARY KEY, at timestamptz NOT NULL DEFAULT now());

    CREATE TABLE nodes (
        id text PRIMARY KEY, name text NOT NULL, release text NOT NULL, settings text NOT NULL,
        seen timestamptz NOT NULL, version bigint NOT NULL, waiting bigint NOT NULL
    );

    -- An erasure that a node has yet to make in its own files. The names go with the last such row.
    CREATE TABLE erasures (
        number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, node text NOT NULL REFERENCES nodes ON DELETE CASCADE,
        names bytea NOT NULL, is_finished boolean NOT NULL
    );
    ALTER TABLE erasures ALTER names SET STATISTICS 0;

    CREATE TABLE arrivals (id text PRIMARY KEY, expires float8 NOT NULL, signals bytea NOT NULL);
    CREATE INDEX ON arrivals (expires);
    ALTER TABLE arrivals ALTER signals SET STATISTICS 0, ALTER id SET STATISTICS 0;

    CREATE TABLE notes (
        hash bytea PRIMARY KEY, last float8 NOT NULL, first float8 NOT NULL, parts bytea NOT NULL,
        expires float8 NOT NULL, version bigint NOT NULL
    );
    CREATE INDEX ON notes (version);
    ALTER TABLE notes ALTER hash SET STATISTICS 0, ALTER parts SET STATISTICS 0;

    -- Each file of each node's history, with the number of the last entry that it has sent.
    CREATE TABLE history_files (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, node text NOT NULL, name text NOT NULL,
        first bigint, sent bigint NOT NULL, expires float8 NOT NULL, UNIQUE (node, name)
    );
    CREATE TABLE history (
        number bigint, file bigint, entry bytea NOT NULL, evidence bytea NOT NULL, copy bytea NOT NULL,
        terms tsvector NOT NULL, PRIMARY KEY (number, file)
    ) WITH (toast_tuple_target = 4000);
    CREATE INDEX ON history USING gin (terms);
    ALTER TABLE history ALTER copy SET STORAGE EXTERNAL, ALTER entry SET STATISTICS 0, ALTER evidence SET STATISTICS 0,
        ALTER copy SET STATISTICS 0, ALTER terms SET STATISTICS 0;
    CREATE TABLE history_counts (
        file bigint REFERENCES history_files ON DELETE CASCADE, day int, domain bytea, verdict text,
        count bigint NOT NULL, PRIMARY KEY (file, day, domain, verdict)
    );
    ALTER TABLE history_counts ALTER domain SET STATISTICS 0;
"""
