# An update that leaves a row's text alone keeps BM25's statistics, and no other write does. Every
# score is compared with the formula over a scan.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale seed);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('contents', allows_streaming => 1, conf => <<'END');
autovacuum = off
jit = off
shared_preload_libraries = gpu_index
hot_standby_feedback = on
gpu_index.pending_limit = 32kB
END

$node->safe_psql('postgres', <<'END');
CREATE EXTENSION dblink;

-- There are few texts, so that one often goes as an equal one comes.
CREATE FUNCTION words(code int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN code > 0 THEN concat_ws(' ', VARIADIC ARRAY(
    SELECT 'w' || n FROM generate_series(0, 2) n WHERE code >> n & 1 = 1)) END;
CREATE FUNCTION any_words() RETURNS text RETURN words((random() * 7)::int);

-- Row 0 has every word, and never changes. No index has the column "seen".
CREATE PROCEDURE make(kind text, name text, rows int) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($sql$CREATE %s TABLE %I WITH (fillfactor = 60) AS
        SELECT id, 1 AS price, 0 AS seen, words(7 - id %% 8) AS body FROM generate_series(0, %s) id;
        CREATE INDEX ON %2$I (id)$sql$, kind, name, rows);
END $$;
CALL make('', 'plain', 5000);
CALL make('', 'partial', 300);
CALL make('UNLOGGED', 'unlogged', 2000);
CREATE INDEX plain_gpu ON plain USING gpu (body, price);
CREATE INDEX partial_gpu ON partial USING gpu (lower(body), price) WHERE price % 3 > 0;
CREATE INDEX unlogged_gpu ON unlogged USING gpu (body, price);

CREATE FUNCTION score(name text, word int) RETURNS float8 STABLE
RETURN 'w0 w1 w2' <#> gpu_query((name || '_gpu')::text, 'w' || word);

CREATE FUNCTION agree(name text, word int) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
DECLARE
    found float8 := score(name, word);
    expected float8;
BEGIN
    EXECUTE format($sql$
        SELECT -ln(1 + (n - df + 0.5) / (df + 0.5)) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * 3 * n / length))
        FROM (SELECT count(*)::float8, count(*) FILTER (WHERE strpos(body, $1) > 0), sum((length(body) + 1) / 3)
              FROM (TABLE %I OFFSET 0) scanned
              WHERE body IS NOT NULL AND (%1$L <> 'partial' OR price %% 3 > 0)) _(n, df, length)$sql$, name)
    INTO expected USING 'w' || word;
    IF NOT abs(found / expected - 1) < 1e-6 THEN
        RAISE 'word % of % scores %, not %', word, name, found, expected;
    END IF;
    RETURN true;
END $$;

-- Clients keep to rows of their own, so they never wait for each other.
CREATE FUNCTION change(name text, client int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    one int := 4 + (random() * 70)::int * 4 + client;
    other int := 4 + (random() * 70)::int * 4 + client;
BEGIN
    EXECUTE format((ARRAY[
        'UPDATE %I SET price = price + 1 WHERE id = $1',
        'UPDATE %I SET price = price + 1 WHERE id IN ($1, $2)',
        'UPDATE %I SET seen = seen + 1 WHERE id IN ($1, $2)',
        'UPDATE %I SET body = any_words() WHERE id = $1',
        'UPDATE %I SET body = any_words() WHERE id IN ($1, $2)',
        'DELETE FROM %I WHERE id = $1; INSERT INTO %1$I VALUES ($2, 1, 0, any_words())',
        'INSERT INTO %I VALUES ($1, 1, 0, any_words())',
        'DELETE FROM %I WHERE id = $1'])[1 + (random() ^ 2 * 7)::int], name) USING one, other;
END $$;
END

# A word that was counted before the updates takes no request after them, though so many rows have
# flipped that no count would be corrected. A session's jobs show once it has met the engine.
my $jobs = 'SELECT gpu_queries + cpu_queries FROM gpu_index_status;';
my $updates = join '', map {
	"UPDATE plain SET price = 2 WHERE id / 100 = $_; SELECT FROM (SELECT WHERE agree('plain', 0)) _;\n"
} 10 .. 15;
my @jobs = $node->safe_psql('postgres', <<"END") =~ /^(\d+)$/mg;
SET gpu_index.pending_limit = '1MB';
SELECT gpu_prewarm('plain_gpu') > 0;
DELETE FROM plain WHERE id = 4001;
SELECT agree('plain', 0), agree('plain', 1);
$updates
$jobs SELECT 1.5; $jobs SELECT agree('plain', 1); $jobs SELECT agree('plain', 2); $jobs
END
is_deeply([ map { $jobs[ $_ + 1 ] - $jobs[$_] <=> $jobs[1] - $jobs[0] } 1, 2 ],
	[ 0, 1 ], 'updates of a price keep the counts');

is($node->safe_psql('postgres', <<"END"), "t\nt", 'a HOT chain that is older than the index has the text of its end');
CALL make('', 'chained', 300);
SELECT FROM dblink_connect(\$c\$@{[ $node->connstr('postgres') ]}\$c\$);
SELECT FROM dblink_exec('BEGIN ISOLATION LEVEL REPEATABLE READ; DO ''BEGIN END''');
UPDATE chained SET body = 'w0' WHERE id = 8;
CREATE INDEX chained_gpu ON chained USING gpu (body, price);
DELETE FROM chained WHERE id = 200;
BEGIN;
SELECT agree('chained', 1);
UPDATE chained SET body = words(7) WHERE id = 8;
SELECT agree('chained', 1);
END

is($node->safe_psql('postgres', <<"END"), "t\nt\nt\nt\nt", "a temporary table is read again after its session's writes alone");
CALL make('TEMP', 'own', 300);
CREATE INDEX own_gpu ON own USING gpu (body, price);
SELECT FROM dblink_connect(\$c\$@{[ $node->connstr('postgres') ]}\$c\$);
DELETE FROM own WHERE id = 8;
SELECT agree('own', 1);
SELECT FROM dblink_exec('UPDATE plain SET seen = 1 WHERE id = 1');
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched('own'::regclass) AS before \\gset
SELECT FROM (SELECT WHERE score('own', 1) < 0) _;
SELECT pg_stat_get_xact_blocks_fetched('own'::regclass) = :before;
DELETE FROM own WHERE id = 16;
SELECT agree('own', 1);
ROLLBACK;
SELECT agree('own', 1);
DELETE FROM own WHERE id = 24;
SELECT agree('own', 1);
END

my $table = q{(ARRAY['plain', 'partial', 'unlogged'])[:table]};
my $change = "SELECT change($table, :client_id);\n";
my $check = "SELECT agree($table, :word);\n";
my %scripts = (
	'commit@20' => $change . $check,
	'read@10' => $check,
	'own@4' => "BEGIN;\n$change${check}SAVEPOINT s;\n$change${check}ROLLBACK TO s;\n${check}COMMIT;\n$check",
	'rollback@3' => "BEGIN;\n$change\\sleep 2 ms\nROLLBACK;\n$check",
	'repeat@2' => "BEGIN ISOLATION LEVEL REPEATABLE READ;\n$check\\sleep 10 ms\n${check}COMMIT;",
	'vacuum@1' => 'VACUUM (SKIP_LOCKED, INDEX_CLEANUP on, TRUNCATE off) plain, partial, unlogged;');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
my $reads = $node->basedir . '/reads';
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
append_to_file($reads, "\\set table random(1, 2)\n\\set word random(0, 1)\n$check");

for my $clients (1, 4)
{
	my $reader = IPC::Run::start(
		[ 'pgbench', '--no-vacuum', '--transactions=' . 500 * scale(), "--file=$reads", $standby->connstr('postgres') ],
		'>', \my $ignored, '2>', \my $errors);

	$node->pgbench(
		"--no-vacuum --client=$clients --random-seed=@{[ seed() ]} --transactions=" . 800 / $clients * scale(),
		0, [], [qr/\A(?!.*ERROR)/s], "$clients writing and reading agree with the table",
		{ map { ("${clients}_$_" => "\\set table random(1, 3)\n\\set word random(0, 1)\n$scripts{$_}") } keys %scripts });
	ok($reader->finish, 'as does a reader on a standby') or diag($errors);
}

done_testing();
