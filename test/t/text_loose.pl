# Searches right after a commit, while the newest rows are loose, agree with scans of the table and
# with the same search once those rows are in segments. Merges leave a writer of single rows alone.
use strict;
use warnings;

use GpuIndex::Rounds qw(spread_rounds);
use GpuIndex::Test qw(eventually new_node scale);
use List::Util qw(sum);
use POSIX qw(ceil);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('loose', conf => "autovacuum = off\njit = off\nlog_min_messages = debug1");

$node->safe_psql('postgres', <<'END');
CREATE FUNCTION word() RETURNS text
RETURN (ARRAY['w', 'running', 'extraordinarily'])[1 + (random() * 2)::int] || (random() ^ 2 * 60)::int;
CREATE FUNCTION words(count int) RETURNS text
RETURN (SELECT string_agg(CASE WHEN random() < 0.1 THEN 'Jumped' ELSE word() END, ' ')
        FROM generate_series(1, count));
CREATE TABLE docs (id serial, kind text DEFAULT nullif(word(), 'w0'), point int[] DEFAULT '{1,NULL,3}',
    name text DEFAULT words(2), price int DEFAULT nullif((random() * 9)::int, 0),
    body text DEFAULT words((random() ^ 9 * 40 + random() * 6)::int), tags text[] DEFAULT ARRAY[word(), word()]);
INSERT INTO docs SELECT FROM generate_series(1, 600);
CREATE INDEX docs_gpu ON docs USING gpu (kind, point gpu_position_ops, name gpu_trgm_ops, price, body, tags)
    INCLUDE (id);

CREATE FUNCTION answer(query text, scans boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    found text;
BEGIN
    PERFORM set_config(name, (scans = (name = 'enable_seqscan'))::text, true)
    FROM unnest('{enable_seqscan,enable_indexscan,enable_bitmapscan}'::text[]) name;
    EXECUTE format('SELECT array_agg(q)::text FROM (%s) q', query) INTO found;
    RETURN found;
END $$;

-- Sometimes with writes of its own, and with others that it has rolled back.
CREATE PROCEDURE change() LANGUAGE plpgsql AS $$
DECLARE
    last int := (SELECT last_value FROM docs_id_seq) - (random() ^ 4 * 600)::int;
BEGIN
    INSERT INTO docs SELECT FROM generate_series(1, (random() ^ 6 * 9 + 0.5)::int);
    IF random() < 0.3 THEN UPDATE docs SET price = DEFAULT WHERE id = last; END IF;
    IF random() < 0.2 THEN DELETE FROM docs WHERE id = last; END IF;
    IF random() < 0.2 THEN ROLLBACK; ELSIF random() < 0.8 THEN COMMIT; END IF;
END $$;

CREATE PROCEDURE compare(rounds int, INOUT answered int = 0) LANGUAGE plpgsql AS $$
DECLARE
    forms text[] := ARRAY[
        $q$SELECT count(*) FROM docs WHERE body @@@ '%1$s or %2$s'$q$,
        $q$SELECT count(*) FROM docs WHERE body @@@ '%1$s -%2$s'$q$,
        $q$SELECT count(*) FROM docs WHERE body @@@ '-%1$s'$q$,
        $q$SELECT id FROM docs WHERE body @@@ '%1$s jumping' ORDER BY id$q$,
        $q$SELECT id FROM docs WHERE body @@@ '"%1$s %2$s" or "jumps %1$s"' ORDER BY id$q$,
        $q$SELECT count(*) FROM docs WHERE body @@@ '%1$s:*'::tsquery$q$,
        $q$SELECT count(*) FROM docs WHERE kind = '%1$s' OR tags && '{%2$s}'$q$,
        $q$SELECT count(*) FROM docs WHERE name LIKE '%%%1$s%%'$q$,
        $q$SELECT price, count(*) FROM docs WHERE body @@@ '%1$s' GROUP BY 1 ORDER BY 1$q$,
        $q$SELECT t, count(*) FROM docs, unnest(tags) t WHERE tags @> '{%1$s}' GROUP BY 1 ORDER BY 1$q$,
        $q$SELECT id FROM docs WHERE body @@@ '%1$s' ORDER BY price, id DESC LIMIT 5$q$,
        $q$SELECT body <#> '%1$s %2$s' FROM docs ORDER BY 1 LIMIT 5$q$,
        $q$SELECT body <#> '%1$s jumps' FROM docs WHERE price = 3 ORDER BY 1 LIMIT 20$q$,
        $q$SELECT body <#> '%1$s' FROM docs ORDER BY 1 LIMIT 100000$q$,
        $q$SELECT body <#> '%1$s' FROM docs WHERE body @@@ '%2$s' ORDER BY 1 LIMIT 50$q$,
        $q$SELECT body <#> '%1$s:*'::tsquery FROM docs ORDER BY 1 LIMIT 5$q$,
        $q$SELECT body <#> gpu_any('%1$s', typos => 1) FROM docs ORDER BY 1 LIMIT 5$q$];
    query text;
    found text;
BEGIN
    FOR round IN 1 .. rounds LOOP
        CALL change();
        query := format(forms[1 + round % cardinality(forms)], word(), word());
        found := answer(query, false);

        -- This builds the loose rows into segments, from which the scan then has its statistics.
        PERFORM count(*) FROM gpu_index_segments('docs_gpu');
        IF found IS DISTINCT FROM answer(query, true) THEN
            RAISE '% gives %, not %', query, found, answer(query, true);
        END IF;
        answered := answered + (found IS NOT NULL)::int;
    END LOOP;
END $$;
END

# The table grows with each search, so a long test has several.
my $tables = ceil(scale() / 10);
my $searches = ceil(400 * scale() / $tables);
my $compare = sub { $node->safe_psql($_[0], "SELECT setseed(@{[ rand ]}) \\gset\nCALL compare($searches)") };
cmp_ok(sum(spread_rounds($node, [ 1 .. $tables ], $compare, workers => $tables)),
	'>', 200 * scale(), 'searches agree with scans');

$node->safe_psql('postgres', <<'END');
CREATE TABLE notes (body text);
CREATE INDEX notes_gpu ON notes USING gpu (body);
CREATE PROCEDURE add_notes(count int) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN 1 .. count LOOP
        INSERT INTO notes SELECT string_agg('n' || md5(n || ' ' || k), ' ') FROM generate_series(1, 100) k;
    END LOOP;
END $$;
END
my $stored = "SELECT count(*) FROM gpu_index_segments('notes_gpu') WHERE NOT pending";

$node->safe_psql('postgres', 'CALL add_notes(800)');
ok(eventually(sub { $node->safe_psql('postgres', $stored) == 1 }), 'five segments are merged');
like(slurp_file($node->logfile), qr/starting background worker process "gpu_index merge"/,
	'by a worker');
cmp_ok($node->safe_psql('postgres', "BEGIN; TRUNCATE notes; CALL add_notes(1250); $stored; COMMIT"),
	'<=', 2, 'a writer that locks the workers out merges for itself');
is($node->safe_psql('postgres', "SELECT gpu_index_check('notes_gpu')"), 't', 'the index is sound');

done_testing();
