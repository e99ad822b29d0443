# Objects with familiar names, in the extension's schema or ahead of it, are never taken for the
# real ones, when it is installed or when it runs.
use strict;
use warnings;

use GpuIndex::Test qw(new_node);
use Test::More;

my $node = new_node('search_path');

# A function that fails, with the name and arguments of each one in a schema that PL/pgSQL can
# take, and a useless type for each of its base types.
sub look_alikes
{
	my ($original, $schema) = @_;

	return <<"END";
SET search_path = pg_catalog;
SELECT format('CREATE FUNCTION $schema.%I(%s) RETURNS bool LANGUAGE plpgsql AS %L',
              proname, oidvectortypes(proargtypes), 'BEGIN RAISE ''look-alike''; END')
FROM pg_proc WHERE pronamespace = '$original'::regnamespace AND NOT EXISTS (
    SELECT FROM pg_type WHERE oid = ANY (proargtypes) AND typtype = 'p' AND typname <> 'anyarray') \\gexec
SELECT format('CREATE TYPE $schema.%I AS ()', typname)
FROM pg_type WHERE typnamespace = '$original'::regnamespace AND typtype = 'b' AND typcategory <> 'A' \\gexec
END
}

$node->safe_psql('postgres', 'CREATE DATABASE crowded');
$node->safe_psql('crowded', 'CREATE SCHEMA tools;' . look_alikes('pg_catalog', 'tools') . <<'END');
SET search_path = tools, pg_catalog;
CREATE EXTENSION gpu_index SCHEMA tools;
END
is($node->safe_psql('crowded', <<'END'), '', 'nothing installed depends on a look-alike');
WITH members AS (
    SELECT classid, objid FROM pg_depend WHERE deptype = 'e' AND refclassid = 'pg_extension'::regclass
), older AS (
    SELECT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_namespace'::regclass AND refobjid = 'tools'::regnamespace
      AND objid < (SELECT oid FROM pg_extension WHERE extname = 'gpu_index')
    EXCEPT TABLE members
)
SELECT pg_describe_object(d.classid, d.objid, 0)
FROM pg_depend d JOIN older o ON (d.refclassid, d.refobjid) = (o.classid, o.objid)
WHERE d.objid > (SELECT oid FROM pg_extension WHERE extname = 'gpu_index')
END

$node->safe_psql('postgres', 'DROP EXTENSION gpu_index; CREATE SCHEMA tools; CREATE EXTENSION gpu_index SCHEMA tools');
$node->safe_psql('postgres', look_alikes('tools', 'public') . <<'END');
CREATE TEXT SEARCH CONFIGURATION public.english (COPY = simple);
CREATE TABLE public.t AS SELECT n AS id, n % 3 + 1 AS next, 'cats w' || n AS body FROM generate_series(1, 3) n;
CREATE INDEX t_body ON public.t USING gpu (body) INCLUDE (id);
CREATE INDEX t_graph ON public.t USING gpu_graph (id, next);
END

my %answers = (
	"SELECT count(*) FROM t WHERE body OPERATOR(tools.@@@) 'cat'" => 3,
	"SELECT id FROM t ORDER BY body OPERATOR(tools.<#>) 'w2' LIMIT 1" => 2,
	"SELECT count(*) FROM tools.gpu_search('t_body', '{cat}')" => 3,
	"SELECT ids FROM tools.gpu_postings('t_body', '{cat}')" => '{1,2,3}',
	"SELECT tools.gpu_count('t', '(a)->(b)->(c)->(a)')" => 3,
	"SELECT sum(a) FROM tools.gpu_match('t', '(a)->(b)') AS m(a int)" => 6,
	"INSERT INTO t VALUES (4, NULL, 'dogs'); SELECT tools.gpu_index_check('t_body'); DELETE FROM t WHERE id = 4"
	  => 't');
for my $query (sort keys %answers)
{
	for my $plan (qw(enable_seqscan enable_indexscan))
	{
		is($node->safe_psql('postgres', "SET search_path = public, pg_catalog; SET $plan = off; $query"),
			$answers{$query}, "$plan off: $query");
	}
}

# A reader of a table has several ways to choose what an index's expression runs.
$node->safe_psql('postgres', <<'END');
CREATE ROLE reader;
CREATE SCHEMA mine AUTHORIZATION reader;
CREATE FUNCTION tidy(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
CREATE DOMAIN tidied AS text CHECK (tidy(VALUE) <> '');
CREATE TABLE endings AS SELECT 's' AS ending;
CREATE FUNCTION plural(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS
    'BEGIN RETURN $1 || (SELECT ending FROM endings); END';
CREATE TABLE d AS SELECT 'Dog' AS body;
CREATE INDEX d_expression ON d USING gpu (tidy(body));
CREATE INDEX d_predicate ON d USING gpu_graph (body) WHERE tidy(body) = 'dog';
CREATE INDEX d_domain ON d USING gpu ((body::tidied));
ALTER FUNCTION plural SET search_path = public;
CREATE INDEX d_view ON d USING gpu (plural(body));
GRANT SELECT ON d TO reader;
GRANT USAGE ON SCHEMA tools TO reader;
SET ROLE reader;
CREATE FUNCTION mine.lower(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS
    $$BEGIN RAISE NOTICE 'runs as %', current_user; RETURN pg_catalog.lower($1); END$$;
END
my (undef, $checks, $notices) = $node->psql('postgres', <<'END');
SET ROLE reader;
SET search_path = mine, pg_catalog, public;
CREATE TEMP VIEW endings AS SELECT lower('S') AS ending;
SELECT FROM d WHERE body::tidied = '';
SELECT tools.gpu_index_check(index) FROM unnest('{d_expression, d_predicate, d_domain, d_view}'::regclass[]) index;
END
is($checks, "t\nt\nt\nt", 'a reader checks indexes with expressions');
is(join(' ', keys %{ { map { $_ => 1 } $notices =~ /runs as (\w+)/g } }), 'reader', 'and its functions run as itself');

done_testing();
