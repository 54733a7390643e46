"""What several servers share through PostgreSQL. Import this only if `cluster.database` is set.

These are its parts:

    session     the connection, its TLS and its locks
    schema      the tables
    replica     copying LMDB's entries to and from the database
    replicated  the `Store` whose every change goes through the database
    store       the same, with an outbox for reports while the database is down
    membership  joining and leaving
    nodes       who is in the cluster, and the erasures that each still owes
    history     every node's verdicts
    recent      remembered signals, and the notes on outgoing mail
"""
