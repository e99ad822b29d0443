# A ranking in one partition has the scores of the whole table, here those of an unpartitioned copy,
# and after a while it takes even new words from the others without reading or locking them.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale seed);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('primary', allows_streaming => 1, conf => <<'END');
autovacuum = off
full_page_writes = off
wal_keep_size = 256MB
max_prepared_transactions = 2
hot_standby_feedback = on
gpu_index.pending_limit = 32kB
statement_timeout = 30s
jit = off
END

$node->safe_psql('postgres', <<'END');
CREATE EXTENSION dblink;
CREATE FUNCTION words(seed int, count int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg('w' || (hashint4(seed * 16 + n) & 2047), ' ') FROM generate_series(1, count) n);

-- Row 0 has every word, and never changes. Partitions 1 and 2 share their vocabularies, unlike 3.
CREATE TABLE plain (id int, part int, price int, title text, body text);
INSERT INTO plain SELECT 0, 0, 0, every, every
FROM (SELECT string_agg('w' || n, ' ') FROM generate_series(0, 2047) n) _(every);
INSERT INTO plain SELECT id, CASE WHEN id > 5000 THEN 3 WHEN id > 4200 THEN 2 ELSE 1 END, 0, words(-id, id % 3),
    words(id, 12) FROM generate_series(1, 5030) id;
CREATE TABLE parted (LIKE plain) PARTITION BY LIST (part);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES IN (0);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
CREATE TABLE parted_rest PARTITION OF parted DEFAULT PARTITION BY LIST (part);
CREATE TABLE parted_2 PARTITION OF parted_rest FOR VALUES IN (2);
CREATE TABLE parted_3 PARTITION OF parted_rest FOR VALUES IN (3);

-- With fewer, a session would rather read them all than the WAL of these writes.
SELECT format('CREATE TABLE empty_%1$s PARTITION OF parted FOR VALUES IN (%1$s)', n) FROM generate_series(10, 99) n \gexec
INSERT INTO parted TABLE plain;
CREATE INDEX ON plain USING gpu (price, title, body);
CREATE INDEX ON parted USING gpu (price, title, body);
CREATE INDEX ON plain (id);
CREATE INDEX ON parted (id);

CREATE ROLE tenant;
GRANT SELECT ON plain, parted TO tenant;
ALTER TABLE plain ENABLE ROW LEVEL SECURITY;
ALTER TABLE parted ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON plain USING (id % 2 = 0);
CREATE POLICY own ON parted USING (id % 2 = 0);

CREATE FUNCTION change(statement text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE replace(statement, '@', 'plain');
    EXECUTE replace(statement, '@', 'parted');
END $$;

-- Words of which the session has had few, if any.
CREATE FUNCTION fresh(prefix text, count int, among int) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(prefix || floor(random() * among), ' ') FROM generate_series(1, count));

CREATE FUNCTION scores(name text, search text) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE
    scores text;
BEGIN
    EXECUTE format('SELECT (title <#> %1$L, body <#> %1$L)::text FROM %2$I WHERE part = 0 AND id = 0', search, name)
    INTO STRICT scores;
    RETURN scores;
END $$;

CREATE FUNCTION agree(search text) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
DECLARE
    found text := scores('parted', search);
    expected text := scores('plain', search);
BEGIN
    IF found <> expected OR found ~ '[(,]-?0[,)]' THEN
        RAISE '% scores %, not %', search, found, expected;
    END IF;
    RETURN true;
END $$;

-- Pays for all vocabularies.
CREATE FUNCTION warm() RETURNS void LANGUAGE sql
BEGIN ATOMIC SELECT scores('parted', fresh('x', 60, 1000000000)) FROM generate_series(1, 50); END;

CREATE PROCEDURE await_waiter() LANGUAGE plpgsql AS $$
BEGIN
    WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP
        PERFORM pg_sleep(0.01);
    END LOOP;
END $$;

CREATE FUNCTION blocks_of(name regclass) RETURNS bigint LANGUAGE sql
RETURN (SELECT pg_stat_get_xact_blocks_fetched(name) + sum(pg_stat_get_xact_blocks_fetched(indexrelid))
        FROM pg_index WHERE indrelid = name);

-- The partitions, other than the first, that a ranking in the first reads for a new word.
CREATE FUNCTION others_read() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    names regclass[] := ARRAY(SELECT oid FROM pg_class WHERE relname ~ '^parted_[1-9]$' ORDER BY relname);
    before bigint[] := ARRAY(SELECT blocks_of(name) FROM unnest(names) name);
BEGIN
    PERFORM scores('parted', fresh('x', 1, 1000000000));
    RETURN (SELECT coalesce(string_agg(right(name::text, 1), ' '), 'none') FROM unnest(names, before) _(name, blocks)
            WHERE blocks_of(name) > blocks);
END $$;
END
$node->safe_psql('postgres', 'VACUUM plain, parted_0, parted_1');
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

my $agree = "SELECT FROM (SELECT WHERE agree(fresh('w', 12, 2048)) AND agree('w1 w2 w3 w4 w5 w6 w7 w8')) _;\n";

# Runs a script in one session. A line that starts with "w:" goes to another, on the primary. One that
# ends in "=> a, b" makes the next two rankings read just those partitions. After each line, the scores
# are checked both before and after the vocabularies are paid for.
sub follows
{
	my ($server, $name, $script) = @_;
	my $sql = sprintf "SELECT FROM setseed(%f), dblink_connect('w', \$c\$%s\$c\$);\n", seed() % 1000 / 1000,
		$node->connstr('postgres');
	my $replayed = <<'END';
SELECT lsn FROM dblink('w', 'SELECT pg_current_wal_flush_lsn()') _(lsn pg_lsn) \gset
SELECT format('DO $$ BEGIN WHILE pg_last_wal_replay_lsn() < %L LOOP PERFORM pg_sleep(0.01); END LOOP; END $$', :'lsn') \gexec
END
	my @expected;

	for my $line (split /\n/, $script)
	{
		my ($statement, $read) = split /\s*=> /, $line;
		my @reads = split /, /, $read // '';

		$statement =~ s/\{(.*?)\}/DO \$d\$ BEGIN PERFORM change(\$s\$$1\$s\$); END \$d\$/g;
		$sql .= $statement =~ s/^w: (.*)/SELECT FROM dblink_exec('w', \$w\$$1\$w\$)/r . ";\n";
		$sql .= $replayed if $server == $standby;
		$sql .= "SELECT 'read ' || others_read();\n" x @reads . "${agree}SELECT FROM warm();\n$agree";
		push @expected, @reads;
	}
	my ($status, $output, $error) = $server->psql('postgres', $sql);

	is(join(', ', $output =~ /^read (.*)$/mg) . ($status ? $error : ''), join(', ', @expected), $name);
	return;
}

follows($node, 'new words come from vocabularies, once those are paid for', <<'END');
=> 1 2 3, 1 2
=> none
SET lock_timeout = '1s'
w: BEGIN; LOCK parted_1, parted_2, parted_3 => none
w: COMMIT => none
END

follows($node, 'another session finds them made', "=> 1 2 3, none");

follows($node, 'a write costs only its own partition, and one of a price not its vocabulary', <<'END');
=> 1 2 3
w: {DELETE FROM @ WHERE part = 1 AND id % 5 = 0} => 1, 1
w: {UPDATE @ SET price = 1 WHERE id = 4201} => 2, none
w: {UPDATE @ SET body = words(id + 9000, 9) WHERE part = 2 AND id % 2 = 0} => 2, 2
w: {INSERT INTO @ VALUES (6000, 1, 0, 'w1', 'w2 w3')} => 1, 1
w: {UPDATE @ SET part = 3 WHERE id BETWEEN 4300 AND 4309}
w: VACUUM (INDEX_CLEANUP on) parted_1 => 1
w: BEGIN; {DELETE FROM @ WHERE part = 2 AND id % 3 = 0}; PREPARE TRANSACTION 'a'
w: COMMIT PREPARED 'a' => 2
BEGIN; {DELETE FROM @ WHERE part > 0 AND id % 4 = 1}
ROLLBACK
=> none
BEGIN ISOLATION LEVEL REPEATABLE READ => none
w: {DELETE FROM @ WHERE part > 0 AND id % 7 = 1} => none
COMMIT => 1 2 3
BEGIN ISOLATION LEVEL SERIALIZABLE => 1 2 3, 1 2 3
COMMIT
END

follows($node, 'a session that has lost its place in the feed reads each partition once', <<'END');
=> 1 2 3
w: DO 'BEGIN FOR i IN 1..6 LOOP PERFORM pg_logical_emit_message(true, '''', ''''), pg_switch_wal(); END LOOP; END' => 1 2 3, none
END

follows($node, 'policies and prefixes do not go by vocabularies', <<'END');
SELECT agree(gpu_any('w10', prefix := true)), agree(gpu_any('w9 w11', prefix := true))
SET ROLE tenant
RESET ROLE
SELECT agree(gpu_any('w1200x', typos := 1)), agree(gpu_any('w10 w13', prefix := true))
END

follows($node, 'partitions come, go and get new files', <<'END');
=> 1 2 3
REINDEX TABLE CONCURRENTLY parted_2
w: VACUUM FULL parted_1 => 1
BEGIN; TRUNCATE parted_2; DELETE FROM plain WHERE part = 2
ROLLBACK
w: ALTER TABLE parted_rest DETACH PARTITION parted_2; DELETE FROM plain WHERE part = 2
w: DELETE FROM parted_2 WHERE id % 11 = 0; INSERT INTO plain TABLE parted_2; ALTER TABLE parted_rest ATTACH PARTITION parted_2 FOR VALUES IN (2)
w: ALTER TABLE parted_2 SET UNLOGGED
w: {DELETE FROM @ WHERE part = 2 AND id % 11 = 1} => 2, 2
w: ALTER TABLE parted_2 SET LOGGED
END

# The prefixes make one statement read the partition several times, after it has waited for the lock.
follows($node, 'a partition is truncated while a statement waits for it', <<'END');
=> 1 2 3
w: {DELETE FROM @ WHERE part = 1 AND id = 2}
SELECT FROM dblink_exec('w', 'BEGIN; TRUNCATE parted_2; DELETE FROM plain WHERE part = 2'), dblink_send_query('w', 'CALL await_waiter(); COMMIT'); SELECT scores('parted', gpu_any('w14', prefix := true)) => 2
END

$node->safe_psql('postgres',
	'SELECT change($$INSERT INTO @ SELECT id, 2, 0, NULL, words(id, 12) FROM generate_series(4401, 5000) id$$)');
$node->wait_for_catchup($standby);
follows($standby, 'a standby does the same', <<'END');
=> 1 2 3
=> none
w: {DELETE FROM @ WHERE part = 2 AND id % 5 = 2} => 2, 2
w: TRUNCATE parted_3; DELETE FROM plain WHERE part = 3 => 3
=> none
END

# Clients keep to rows of their own, so they never wait for each other.
$node->pgbench(
	sprintf('--no-vacuum --client 3 --transactions %d --random-seed %d', 60 * scale(), seed()),
	0, [qr/processed: (\d+)\/\1\b/], [qr/^(pgbench: setting random seed.*\n)?$/],
	'scores agree beside writers',
	{
		'ranks@6' => "SELECT scores('parted', fresh('x', 200, 1000000000)), agree(fresh('w', 8, 2048));",
		'writes@1' => <<'END'
\set id 3 * random(1300, 1600) + :client_id
SELECT change(format('UPDATE @ SET %s WHERE id = %s', (ARRAY['price = price + 1', 'body = body || '' w7'''])[1 + :id % 2], :id));
END
	});

done_testing();
