"""The SQL by which writers take turns on PostgreSQL, and wait for its disk.

The lock belongs to a transaction. A pooler therefore keeps its holder on one server connection,
and the lock ends with the holder, however that ends. $1 is the schema, and $2 the longest wait.

Writers that race give up the lock before the disk has their commit, and wait for it afterwards, so
that one sync serves several. The log is synced in order, so nothing on disk rests on what is not.
But a row can be seen a moment early, so whoever vouches for what it has read must sync as well.
"""

# At a stricter level, what is read would date from before the wait for the lock.
BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_KEY = "hashtext('loopledger'), hashtext($1)"
# The timeout is what is left of $2 milliseconds, since one transaction may wait several times.
_IN_TIME = """set_config('lock_timeout', greatest(
    1, $2::bigint - (date_part('epoch', clock_timestamp() - now()) * 1000)::bigint
)::text, true)"""
_DURABLY = """set_config(
    'synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true
)"""
# With the keepalives the server notices a holder's vanished machine in a minute, not in hours.
_LOCKING = f"""
    {_IN_TIME}, set_config('tcp_keepalives_idle', '30', true),
    set_config('tcp_keepalives_interval', '10', true),
    set_config('tcp_keepalives_count', '3', true), pg_advisory_xact_lock({_KEY})
"""
LOCK = f"SELECT {_DURABLY}, {_LOCKING}"
# Between these the session holds the lock, across a commit.
HOLD = f"SELECT {_DURABLY}, pg_advisory_lock({_KEY})"
LET_GO = f"SELECT pg_advisory_unlock({_KEY})"

# If many writers append without pause, a strict order wakes another client and server process
# for each append, on cold caches. So such a writer first needs one of two seats: one works while
# the other prepares. The rest sleep in line at a door, and one takes over a seat at each turn.
# This only spaces writers out. The lock alone keeps them apart.
PAUSE_SECONDS = 0.02  # A writer that rests for longer is not racing.
# The line of some 60 writers. One that may not wait so long goes straight to the lock.
LINE_SECONDS_MAX = 2
_DOOR, _SEAT, _OTHER_SEAT = (f"hashtext('loopledger {n}'), hashtext($1)" for n in range(3))
_NAP_AND_FIND_FREE = f"""
    pg_sleep(0.001)::text = '' AND pg_try_advisory_lock_shared({_OTHER_SEAT})
    AND pg_advisory_unlock_shared({_OTHER_SEAT})
"""
# A turn is some 30 naps. It ends early if the second seat stays free, as its writer has left.
_TURN = f"""EXISTS (
    SELECT FROM generate_series(1, 16)
    WHERE CASE WHEN {" AND ".join([_NAP_AND_FIND_FREE] * 4)} THEN true ELSE false END
)"""
_SITTING = f"""
    CASE WHEN pg_try_advisory_xact_lock({_SEAT}) THEN ''
    WHEN pg_try_advisory_xact_lock({_OTHER_SEAT}) THEN ''
    ELSE concat(
        {_IN_TIME}, pg_advisory_xact_lock({_DOOR}), {_TURN}, {_IN_TIME},
        pg_try_advisory_xact_lock({_OTHER_SEAT}) OR pg_advisory_xact_lock({_SEAT})::text = ''
    ) END
"""
SIT_AND_LOCK = f"SELECT {_DURABLY}, {_SITTING}, {_LOCKING}"
SIT_AND_LOCK_UNSYNCED = (
    f"SELECT set_config('synchronous_commit', 'off', true), {_SITTING}, {_LOCKING}"
)

# A commit waits for all of the log before it, but only if it has added to the log. An empty
# message does that without a row.
_MESSAGE = "pg_logical_emit_message(true, 'loopledger', ''::text)::text"
SYNC_WRITTEN = f"SELECT {_DURABLY}, {_MESSAGE}"
# A standby shows only what is on disk.
SYNC_READ = f"""
    SELECT set_config('synchronous_commit', 'local', true), {_MESSAGE} WHERE NOT pg_is_in_recovery()
"""
# Nobody syncs late unless every reader can sync too. PostgreSQL 17 adds a parameter.
ALL_CAN_SYNC = """has_function_privilege('public', coalesce(
    to_regprocedure('pg_logical_emit_message(boolean, text, text)'),
    to_regprocedure('pg_logical_emit_message(boolean, text, text, boolean)')
)::oid, 'EXECUTE')"""
# Nor where commits wait for a standby, since a reader's sync does not.
HAS_NO_STANDBY = "current_setting('synchronous_standby_names') = ''"
