# Makes up a round's tables, views and indexes, and describes them to the grammar.
#
# A relation has a name, a theme, about so many rows, and columns. One that takes writes has
# `writable`, and `base` if it is a view. A column has a name and a type of Types.pm, and may have:
#   config     it can be searched, with this text search configuration
#   corpus     it can be scored, with the statistics of this name
#   ranked     for an array of texts or a tsvector, which fewer forms take: its config and corpus
#   required   it is NOT NULL
#   unique     it is the row's id
#   end        it is an end of an edge
package GpuIndex::Statements::Schema;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Formulas qw(measures_sql);
use GpuIndex::Statements::Grammar qw(both some);
use GpuIndex::Statements::Oracle qw(oracle_sql matches);
use GpuIndex::Statements::Types qw(type literal config use_unicode @FILTER_TYPES @OTHER_TYPES @VERTEX_TYPES %LANGUAGES);
use List::Util qw(pairmap shuffle);

our @EXPORT_OK = qw(database_sql new_schema new_value new_rows $SIDE);

# The SQL schema that holds a side's tables.
our $SIDE = both('indexed', 'twin');

# What both sides share, in every round.
sub database_sql
{
	return <<'SQL' . oracle_sql();
CREATE EXTENSION IF NOT EXISTS gpu_index;
CREATE EXTENSION citext;
CREATE EXTENSION dblink;
CREATE EXTENSION fuzzystrmatch;
CREATE EXTENSION ltree;
CREATE EXTENSION pg_trgm;
DO $$BEGIN IF 'vector' IN (SELECT name FROM pg_available_extensions) THEN
	CREATE EXTENSION gpu_index_vector CASCADE;
END IF; END$$;
DO 'BEGIN CREATE ROLE tenant; EXCEPTION WHEN duplicate_object THEN END';
CREATE TYPE mood AS ENUM ('sad', 'glad');
ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad';
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);

-- Runs a command in a second session.
CREATE FUNCTION elsewhere(command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	IF dblink_get_connections() IS NULL THEN
		PERFORM dblink_connect('other', format('host=%s port=%s dbname=%s user=%s options=-csearch_path=%s,public',
			current_setting('unix_socket_directories'), current_setting('port'), current_database(), user,
			current_schema));
	END IF;
	RETURN dblink_exec('other', command);
END $$;

-- As a statement trigger, commits a change after the statement has taken its snapshot.
CREATE FUNCTION interfere() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF current_setting('test.interference', true) <> '' THEN
		PERFORM elsewhere(current_setting('test.interference'));
		PERFORM set_config('test.interference', '', true);
	END IF;
	RETURN NULL;
END $$;

CREATE FUNCTION blank_some() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF hashtext(NEW::text) % 3 = 0 THEN
		NEW.b := NULL;
	END IF;
	RETURN NEW;
END $$;
SQL
}

# A value for a new row.
sub new_value
{
	my ($schema, $column) = @_;
	return ++$schema->{last_id} if $column->{unique};
	return literal($column->{type}, $column->{required} ? 0 : 0.08);
}

sub new_rows
{
	my ($schema, $table, $count) = @_;
	my @columns = @{ $table->{columns} };
	my $row = sub {
		'(' . join(', ', map { new_value($schema, $_) } @columns) . ')';
	};
	return '(' . join(', ', map { $_->{name} } @columns) . ') VALUES ' . join ', ', some($count, $row);
}

sub columns
{
	my (@pairs) = @_;
	my %traits = (
		id => [ unique => 1, required => 1 ], author => [ required => 1 ], at => [ required => 1 ],
		lang => [ required => 1 ], src => [ end => 1 ], dst => [ end => 1 ], vertex => [ end => 1 ]);
	return [ pairmap { +{ name => $a, type => $b, @{ $traits{$a} // [] } } } @pairs ];
}

# The constraints let the planner prove a scan empty.
sub definition
{
	my ($column) = @_;
	my $sql = "$column->{name} " . type($column->{type})->{sql};
	$sql .= ' NOT NULL' if $column->{required};
	$sql .= " CONSTRAINT $column->{name}_sign CHECK ($column->{name} >= 0)"
	  if $column->{required} && $column->{type} eq 'small';
	return $sql;
}

sub add_sql
{
	my ($schema, @commands) = @_;
	push @{ $schema->{tables} }, @commands;
	return;
}

sub add_index
{
	my ($schema, @definitions) = @_;
	push @{ $schema->{indexes} }, map { both("CREATE INDEX $_", '') } @definitions;
	return;
}

sub add_relation
{
	my ($schema, $name, $like, %traits) = @_;
	my @columns = map { +{%$_} } @{ $like->{columns} };
	my $relation =
	  { name => $name, theme => $like->{theme}, rows => $like->{rows}, columns => \@columns, %traits };

	push @{ $schema->{relations} }, ($relation) x ($traits{weight} // 1);
	return $schema->{named}{$name} = $relation;
}

# Rows are spread over several pages, and each table has its columns in another order.
sub create_table
{
	my ($schema, $name, $like, $partitioning) = @_;
	my $columns = join ', ', map { definition($_) } shuffle @{ $like->{columns} };
	my $storage = $partitioning // 'WITH (fillfactor = ' . pick(10, 30, 100) . ')';

	add_sql($schema, "CREATE TABLE $name (dropped int, $columns) $storage", "ALTER TABLE $name DROP dropped");
	return;
}

sub add_table
{
	my ($schema, $name, $like, %traits) = @_;
	my $table = add_relation($schema, $name, $like, writable => 1, %traits);

	create_table($schema, $name, $like, $traits{partitioning});
	add_sql($schema, "CREATE TRIGGER interfere BEFORE UPDATE OR DELETE ON $name EXECUTE FUNCTION interfere()");
	push @{ $schema->{writable} }, $table;
	return $table;
}

# One of its partitions is partitioned again.
sub add_partitioned
{
	my ($schema, $name, $like, $key) = @_;
	my $table = add_table($schema, $name, $like, partitioning => "PARTITION BY RANGE ($key)", weight => 2);

	create_table($schema, "${name}_$_", $like) for qw(low middle last);
	create_table($schema, "${name}_high", $like, "PARTITION BY RANGE ($key)");
	add_sql(
		$schema,
		"ALTER TABLE ${name}_high ATTACH PARTITION ${name}_middle FOR VALUES FROM (5) TO (7)",
		"ALTER TABLE ${name}_high ATTACH PARTITION ${name}_last DEFAULT",
		"ALTER TABLE $name ATTACH PARTITION ${name}_low FOR VALUES FROM (0) TO (5)",
		"ALTER TABLE $name ATTACH PARTITION ${name}_high DEFAULT");
	return $table;
}

# A parent that may be empty, and two children.
sub add_family
{
	my ($schema, $name, $like) = @_;
	my $part = { %$like, rows => int $like->{rows} / 2 };
	my $parent = add_table($schema, $name, $like, initial_rows => pick(0, 3), parent => 1);
	my @children = map { add_table($schema, "${name}_$_", $part, weight => 0) } 1, 2;

	add_sql($schema, map { "ALTER TABLE $_->{name} INHERIT $name" } @children);
	return ($parent, @children);
}

sub names
{
	my ($relation) = @_;
	return join ', ', map { $_->{name} } @{ $relation->{columns} };
}

# Declares a relation's documents searchable. Their statistics are those of its own rows.
sub searchable
{
	my ($schema, $relation, $options) = @_;

	for my $column (grep { $_->{type} eq 'document' } @{ $relation->{columns} })
	{
		$column->{config} = $options->{config};
		$column->{corpus} = "$relation->{name}.$column->{name}";
		push @{ $schema->{corpora} },
		  { %$options, name => $column->{corpus}, text => $column->{name},
			from => "$relation->{name} WHERE true" };
	}
	return;
}

sub with
{
	my ($options) = @_;
	return "WITH (config = '$options->{config}', k1 = $options->{k1}, b = $options->{b})";
}

sub text_options
{
	my ($config) = @_;
	return { config => $config, k1 => pick(1.2, 1.2, 0, 2), b => pick(0.75, 0.75, 0, 1) };
}

# One index on all of a table's columns, which the batch functions can name.
sub add_text_index
{
	my ($schema, $table, $options, @keys) = @_;
	my $keys = join ', ', map { /^(tag|owner)$/ ? "$_ gpu_value_ops" : $_ } @keys;

	add_index($schema, "$table->{name}_all ON $table->{name} USING gpu ($keys) INCLUDE (id) " . with($options));
	$table->{keys} = \@keys;
	searchable($schema, $table, $options);
	return;
}

sub add_text_views
{
	my ($schema, $docs, $options) = @_;
	my $names = names($docs);
	my $united = add_relation($schema, 'united', $docs, rows => 2 * $docs->{rows});
	my $found = both(
		'body @@@ query',
		matches({ sql => 'body', %$options }, "websearch_to_tsquery('$options->{config}', query)"));

	searchable($schema, $united, $options);
	push @{ $united->{columns} }, { name => 'part', type => 'small' };
	add_relation($schema, 'guarded', $docs);
	add_relation($schema, 'found', $docs, weight => 0);
	add_relation($schema, 'recent', $docs, writable => 1, base => 'docs');
	add_sql(
		$schema,
		"CREATE VIEW united AS SELECT $names, 1::smallint AS part FROM docs UNION ALL SELECT $names, 2 FROM notes",
		'CREATE VIEW guarded WITH (security_barrier) AS SELECT * FROM docs WHERE author <> 3',
		'CREATE VIEW recent AS SELECT y, x, tag, body, title, author, id FROM docs WHERE id > 3',
		"CREATE FUNCTION found(query text) RETURNS SETOF docs LANGUAGE sql STABLE"
		  . " AS \$\$ SELECT * FROM docs WHERE $found \$\$"
	);
	return;
}

sub add_text_tables
{
	my ($schema, $rows) = @_;
	my ($config, $other) = map { config($_) } chance(0.8) ? qw(english simple) : qw(simple english);
	my $options = text_options($config);
	my @keys = qw(title body author tag x y);
	my $like = {
		theme => 'text', rows => $rows,
		columns => columns(
			qw(id small author small title document body document),
			tag => pick(qw(tag citext)), x => pick(@FILTER_TYPES), y => pick(@FILTER_TYPES, @OTHER_TYPES)) };
	my $docs = add_table($schema, 'docs', $like, weight => 5, keyed => 1);
	my $notes = add_table($schema, 'notes', $like, weight => 2);
	my $parted = add_partitioned($schema, 'parted', $like, 'author');
	my @family = add_family($schema, 'family', $like);

	add_sql(
		$schema, 'ALTER TABLE docs ADD PRIMARY KEY (id)', 'CREATE INDEX ON notes (author)',
		'ALTER TABLE notes ALTER title TYPE varchar');
	add_text_index($schema, $_, $options, @keys) for $docs, $parted, @family;
	add_index($schema, "ON notes USING gpu (title gpu_text_ops (config = $config), x) " . with({ %$options, config => $other }));
	add_index($schema, 'ON notes USING gpu (body, author) INCLUDE (id) ' . with($options));
	searchable($schema, $_, $options)
	  for $notes, map { add_relation($schema, $_, $like) } 'parted_low', 'ONLY family';

	add_text_views($schema, $docs, $options);

	# Decoys under another configuration, which a search must not be bound to: a newer index on the
	# same column, and a table with the same columns.
	add_index($schema, 'ON notes USING gpu (body) ' . with(text_options($other)));
	add_text_index($schema, add_table($schema, 'authors', $like, rows => 8, weight => 3), text_options($other),
		@keys);
	return;
}

# A document beside a filter of every type.
sub add_facts
{
	my ($schema, $rows) = @_;
	my @filters = map { ("a_$_" => $_) } @FILTER_TYPES, @OTHER_TYPES;
	my $like = { theme => 'facts', rows => $rows,
		columns => columns(qw(id small body document owner citext), @filters) };
	my @keys = ('body', 'owner', map { "a_$_" } @FILTER_TYPES, @OTHER_TYPES);

	add_text_index($schema, add_table($schema, 'facts', $like), text_options(config('english')), @keys);
	return;
}

# An index on an expression.
sub add_posts
{
	my ($schema, $rows) = @_;
	my $like = { theme => 'text', rows => $rows,
		columns => columns(qw(id small author small title document body document)) };
	my $options = text_options(config('english'));
	my $posts = add_table($schema, 'posts', $like);
	my $whole = "(title || ' ' || body)";

	add_index($schema, "ON posts USING gpu ($whole, author) " . with($options));
	push @{ $schema->{corpora} }, { %$options, name => 'posts', text => $whole, from => 'posts WHERE true' };
	$posts->{expressions} = [
		{   format => q{(%1$s.title || ' ' || %1$s.body)}, type => 'document', config => $options->{config},
			corpus => 'posts' } ];
	return;
}

# An index for each language: partial ones on pages, and one for each partition of sheets.
sub add_languages
{
	my ($schema, $rows) = @_;
	my $like = { theme => 'text', rows => $rows, columns => columns(qw(id small lang language body document)) };

	add_table($schema, 'pages', $like);
	add_table($schema, 'sheets', $like, partitioning => 'PARTITION BY LIST (lang)');
	for my $code (sort keys %LANGUAGES)
	{
		my $options = text_options(config($LANGUAGES{$code}));
		my $index = 'USING gpu (body) INCLUDE (id) ' . with($options);

		add_sql($schema, "CREATE TABLE sheets_$code PARTITION OF sheets FOR VALUES IN ('$code')");
		add_index($schema, "ON pages $index WHERE lang = '$code'", "ON sheets_$code $index");
		push @{ $schema->{corpora} },
		  map { +{ %$options, name => "$_.$code", text => 'body', from => "$_ WHERE lang = '$code'" } }
		  qw(pages sheets);
	}
	return;
}

sub add_items
{
	my ($schema, $rows) = @_;
	my $like = {
		theme => 'items', rows => $rows,
		columns => columns(
			qw(id small author small name name tags tags numbers numbers words tsvector lines lines),
			embedding => 'vector') };
	my $names = names($like);
	my $options = text_options(config(pick(qw(english simple))));

	for my $table (add_table($schema, 'items', $like, weight => 4),
		add_partitioned($schema, 'goods', $like, 'author'))
	{
		my $name = $table->{name};
		add_index(
			$schema,
			"${name}_all ON $name USING gpu (name gpu_trgm_ops, tags, numbers, words, author,"
			  . ' lines gpu_text_array_ops) INCLUDE (id) ' . with($options),
			"${name}_near ON $name USING gpu (embedding gpu_position_ops, author) INCLUDE (id)",
			"${name}_angle ON $name USING gpu (embedding gpu_cosine_ops, author) INCLUDE (id)");
		$table->{keys} = ['author'];
		for my $column (grep { $_->{type} =~ /^(tsvector|lines)$/ } @{ $table->{columns} })
		{
			$column->{ranked} = { config => $options->{config}, corpus => "$name.$column->{name}" };
			push @{ $schema->{corpora} },
			  { %$options, name => "$name.$column->{name}", text => $column->{name}, from => "$name WHERE true",
				stored => $column->{type} eq 'tsvector' };
		}
	}
	my $stock = add_relation($schema, 'stock', $like, rows => 2 * $rows);
	push @{ $stock->{columns} }, { name => 'part', type => 'small' };
	add_sql($schema,
		"CREATE VIEW stock AS SELECT $names, 1 AS part FROM items UNION ALL SELECT $names, 2 FROM goods_low");
	return;
}

# pgvector's types, in one index with a text. `nearest` has the column and the distance of gpu_nearest.
sub add_embeddings
{
	my ($schema, $rows) = @_;
	my %types = (dense => 'vector', half => 'halfvec', sparse => 'sparsevec');
	my $like = { theme => 'vectors', rows => $rows,
		columns => columns(qw(id small author small body document), map { ($_, $_) } sort keys %types) };

	for my $table (add_table($schema, 'embedded', $like, weight => 3),
		add_partitioned($schema, 'spread', $like, 'author'))
	{
		my @classes = map { [ $_, $_ eq 'sparse' ? 'ip' : pick(qw(l2 ip cosine)) ] } shuffle sort keys %types;

		add_text_index($schema, $table, text_options(config('english')),
			(map { "$_->[0] $types{ $_->[0] }_$_->[1]_ops" } @classes), qw(body author));
		$table->{nearest} = $classes[0];
	}
	return;
}

sub add_graphs
{
	my ($schema, $rows) = @_;
	my $vertex = $schema->{vertex};
	my @rest = (qw(label small at small), x => pick(@FILTER_TYPES, qw(float8 date tag tag)));
	my $like = { theme => 'graph', rows => $rows, columns => columns(src => $vertex, dst => $vertex, @rest) };
	my $wider = { int4 => 'int8', node => 'varchar' }->{$vertex} // $vertex;

	add_table($schema, 'edges', $like, weight => 6);
	add_table($schema, 'links', $like, weight => 3);
	add_table($schema, 'wide', { %$like, columns => columns(src => $wider, dst => $wider, @rest) });
	add_partitioned($schema, 'roads', $like, 'at');
	add_table($schema, 'people',
		{ %$like, rows => 8, columns => columns(vertex => $vertex, qw(label small at small)) });
	add_relation($schema, $_, $like) for qw(trips both_ways);
	my @included = map { pick('', ' INCLUDE (at)', (' INCLUDE (at, x)', ' INCLUDE (x, label, at)') x 2) } 0 .. 3;
	($schema->{named}{edges}{includes}, $schema->{named}{links}{includes}, undef, $schema->{named}{roads}{includes}) =
	  @included;
	add_index(
		$schema,
		"edges_all ON edges USING gpu_graph (src, dst)$included[0]",
		'ON edges USING gpu_graph (dst, src) WHERE label = 1',
		"links_all ON links USING gpu_graph (src, dst, label)$included[1]", 'ON links USING gpu_graph (dst)',
		"ON wide USING gpu_graph (src, dst)$included[2]",
		"roads_all ON roads USING gpu_graph (src, dst, label)$included[3]",
		'ON roads_high USING gpu_graph (dst, src, label)', 'ON people USING gpu_graph (vertex, label) INCLUDE (at)');
	add_sql(
		$schema, 'CREATE INDEX ON links (label)',
		'CREATE VIEW both_ways AS SELECT src, dst, label, at, x FROM edges'
		  . ' UNION ALL SELECT dst, src, label, at, x FROM edges',
		'CREATE VIEW trips AS SELECT src, dst, label, at, x FROM roads_low'
		  . ' UNION ALL SELECT dst, src, label, at, x FROM roads_high'
	);
	return;
}

# Tables without a gpu index: searches to join with, and targets whose trigger changes the new row.
sub add_helpers
{
	my ($schema) = @_;
	my %targets = (pairs => [ ($schema->{vertex}) x 2 ], copies => [qw(small small)]);

	add_table($schema, 'searches',
		{ theme => 'none', rows => 4, columns => columns(qw(author small query search)) });
	for my $name (sort keys %targets)
	{
		my ($first, $second) = map { type($_)->{sql} } @{ $targets{$name} };
		add_sql(
			$schema,
			"CREATE TABLE $name (a $first, b $second) PARTITION BY LIST (a)",
			"CREATE TABLE ${name}_all PARTITION OF $name DEFAULT",
			"CREATE TRIGGER blank BEFORE INSERT ON $name FOR EACH ROW EXECUTE FUNCTION blank_some()");
	}
	add_sql($schema, 'CREATE SEQUENCE calls');
	return;
}

# The policies bind the role `tenant`, and not the superuser who runs most statements.
sub add_policies
{
	my ($schema) = @_;
	my $level = "current_setting('app.level')::int";
	my @forms = (
		"author < $level", "author IN (SELECT generate_series(2, $level))",
		"$level = 7 OR author = $level", "author = $level OR author > 5",
		"author IS NULL OR id % 8 < $level", "coalesce(author, 0) % 8 < $level",
		"author = 1 OR author::text = current_setting('app.level')", 'id % 4 <> 0');
	my @tables = grep { $schema->{named}{$_} } qw(docs parted items embedded);
	my @for_edges = (
		"at <> $level", "at <> $level", "label IS NULL OR label <> $level % 3", "at % 3 <> $level % 3 AND x IS NOT NULL",
		"label IN (SELECT generate_series(0, $level, 2)) OR at > 4", "src <> dst AND coalesce(at, 9) > $level - 4");
	my %policies = ((map { $_ => pick(@for_edges) } qw(edges links roads)), map { $_ => pick(@forms) } @tables);

	add_sql($schema, "ALTER TABLE $_ ENABLE ROW LEVEL SECURITY",
		"CREATE POLICY some_rows ON $_ USING ($policies{$_})")
	  for sort keys %policies;

	# The oracle takes a score's statistics from the rows that the user sees, not a view's owner.
	add_sql($schema, <<"SQL");
DO \$\$ DECLARE name regclass; BEGIN
	FOR name IN SELECT oid FROM pg_class WHERE relkind = 'v' AND relnamespace = '$SIDE'::regnamespace LOOP
		EXECUTE format('ALTER VIEW %s SET (security_invoker)', name);
	END LOOP;
END \$\$
SQL
	add_sql($schema, "GRANT USAGE ON SCHEMA $SIDE TO tenant",
		"GRANT SELECT ON ALL TABLES IN SCHEMA $SIDE TO tenant");
	return;
}

# Some rows come before the indexes and some after, so that there are segments and a pending log.
sub filling
{
	my ($schema) = @_;
	my (@before, @after);

	for my $table (@{ $schema->{writable} })
	{
		my $rows = $table->{initial_rows} // $table->{rows};
		my $late = int $rows * pick(0, 0, 0.2, 0.5, 1);

		$schema->{last_id} = 0;
		push @before, "INSERT INTO $table->{name} " . new_rows($schema, $table, $rows - $late) if $late < $rows;
		push @after, "INSERT INTO $table->{name} " . new_rows($schema, $table, $late) if $late;
	}
	$schema->{last_id} = 1000;
	return (@before, @{ $schema->{indexes} }, @after);
}

# Its `commands` create it, in the current schema of either side. Any twelve rounds in a row have
# every type of vertex, and once tables large enough for posting lists of several blocks.
sub new_schema
{
	my ($round, $pgvector) = @_;
	my $schema = { vertex => $VERTEX_TYPES[ $round % @VERTEX_TYPES ] };
	my $rows = $round % 12 == 1 ? 600 : pick(15, 30, 40, 60);

	use_unicode(chance(0.5));
	add_text_tables($schema, $rows);
	add_facts($schema, $rows);
	add_posts($schema, $rows);
	add_languages($schema, $rows);
	add_items($schema, $rows);
	add_graphs($schema, pick(12, 16, 16, 28));
	add_embeddings($schema, pick(30, 60, 100)) if $pgvector;
	add_helpers($schema);
	add_policies($schema);
	$schema->{commands} = [ @{ $schema->{tables} }, filling($schema), measures_sql() ];
	return $schema;
}

1;
