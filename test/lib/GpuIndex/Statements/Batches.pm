# Forms for the functions that answer a batch of queries from a named index.
package GpuIndex::Statements::Batches;

use strict;
use warnings;

use Exporter qw(import);
use GpuIndex::Random qw(chance pick);
use GpuIndex::Statements::Expressions qw(score);
use GpuIndex::Statements::Grammar qw(form both some $script);
use GpuIndex::Statements::Queries qw(from_relation);
use GpuIndex::Statements::Scope qw(affordable constant);
use GpuIndex::Statements::Types qw(config type draw quote word);
use List::Util qw(pairmap shuffle);

our @EXPORT_OK = qw(best_rows queries);

# A table of the script's theme with an index named after it, or nothing.
sub indexed_table
{
	my ($scope, $theme) = @_;
	my @tables = grep { $_->{keys} && $_->{theme} eq $script->{theme} } @{ $script->{schema}{relations} };
	my $table = pick(@tables) or return;

	return
	  if ($table->{theme} eq 'items') != ($theme eq 'items')
	  || !affordable($scope, 2 * $table->{rows});
	return $table;
}

# Only what the index decides without the table: a key, or one value in an object.
sub filter_on_jsonb
{
	my ($name) = @_;
	my $key = pick(qw(a b 0));
	my $part = qq({"$key": ) . pick(qw(true null 2.5 "a" "1")) . '}';

	return pick([ qq{"$name": {"?": "$key"}}, "$name ? '$key'" ],
		[ qq{"$name": {"\@>": $part}}, "$name \@> '$part'" ]);
}

# One condition of a filter, in JSON and in SQL.
sub filter_on
{
	my ($column) = @_;
	my ($name, $type) = @$column{qw(name type)};
	return filter_on_jsonb($name) if $type eq 'jsonb';
	my $operator = pick(qw(= = <> <> < <= > >=));
	my @values = some($operator =~ /^(=|<>)$/ ? pick(1, 2) : 1, sub { draw($type) });
	my $json = join ', ', map { qq{"$_"} } @values;
	my $sql = join ', ', map { quote($_) . '::' . type($type)->{sql} } @values;

	return pick([ qq{"$name": null}, "$name IS NULL" ], [ qq{"$name": {"<>": null}}, "$name IS NOT NULL" ])
	  if chance(0.15);
	return [ qq{"$name": {"$operator": $json}}, "$name $operator $sql" ] if @values == 1;
	return $operator eq '='
	  ? [ qq{"$name": [$json]}, "$name IN ($sql)" ]
	  : [ qq{"$name": {"<>": [$json]}}, "$name NOT IN ($sql)" ];
}

# A filter argument, and the twin's condition.
sub filter
{
	my ($table) = @_;
	my %is_key = map { $_ => 1 } @{ $table->{keys} };
	my @columns = shuffle grep { $is_key{ $_->{name} } && $_->{type} ne 'document' } @{ $table->{columns} };
	my @filters = map { filter_on($_) } splice @columns, 0, pick(0, 1, 1, 2);

	return ('NULL', 'true') unless @filters;
	return (quote('{' . join(', ', map { $_->[0] } @filters) . '}'), join ' AND ', map { $_->[1] } @filters);
}

sub from_call
{
	my ($call, $twin, $rows, @columns) = @_;
	return from_relation({ rows => $rows, columns => [ pairmap { +{ name => $a, type => $b } } @columns ] },
		both($call, "($twin)"));
}

# The best rows for each query. Which of several equal rows are among the best k depends on their
# places in the table, so it shows either ranks or, with every row, ids.
#   call        the function and its arguments before k
#   rest        its arguments after the filter
#   queries     the twin's item of FROM with a query_no for each query
#   measure     the name and type of the column that ranks, and its order
#   sql, keep   the twin's expression for it, and its condition
sub best_rows
{
	my ($table, %batch) = @_;
	my ($name, $type, $order) = @{ $batch{measure} };
	my ($filter, $condition) = filter($table);
	my ($k, @shown) = chance(0.5) ? (100_000, id => 'int8') : (pick(1, 3, 10), rank => 'small');
	my $measured =
	  "SELECT query_no::int, id::int8, $batch{sql} AS $name"
	  . " FROM $batch{queries}, $table->{name} WHERE $condition OFFSET 0";
	my $ranked =
	  "SELECT *, row_number() OVER (PARTITION BY query_no ORDER BY $name $order)::int AS rank"
	  . " FROM ($measured) m WHERE $batch{keep}";

	return from_call(
		"$batch{call}, $k, $filter" . ($batch{rest} // '') . ')', "SELECT * FROM ($ranked) r WHERE rank <= $k",
		$table->{rows}, query_no => 'small', $name => $type, @shown);
}

sub queries
{
	my ($scope, $type) = @_;
	my $outer = pick(grep { $_->{type} eq $type } @{ $scope->{outer} });
	my $array =
	  'ARRAY[' . join(', ', $outer ? $outer->{sql} : some(pick(1, 1, 2), sub { constant($type) })) . ']';
	return ($array, "unnest($array) WITH ORDINALITY q (query, query_no)");
}

form from => 'gpu_search', 3, sub {
	my ($scope) = @_;
	my $table = $script->{scores} && indexed_table($scope, 'text') or return;
	my ($array, $queries) = queries($scope, 'search');
	my @documents = map { +{ %$_, sql => $_->{name} } } grep { $_->{corpus} } @{ $table->{columns} };
	my @weights = map { pick(1, 1, 2, 0.3) } @documents;
	my @terms =
	  map { "$weights[$_] * coalesce(" . score($documents[$_], { sql => 'query', type => 'search' }) . ', 0)' }
	  0 .. $#documents;

	return best_rows(
		$table, call => "gpu_search('$table->{name}_all', $array", rest => ", '{" . join(',', @weights) . "}'",
		queries => $queries, measure => [qw(score float4 DESC)],
		sql => '(-(' . join(' + ', @terms) . '))::real', keep => 'score > 0');
};

form from => 'gpu_fuzzy', 2, sub {
	my ($scope) = @_;
	my $table = indexed_table($scope, 'items') or return;
	my ($array, $queries) = queries($scope, 'name');

	return best_rows(
		$table, call => "gpu_fuzzy('$table->{name}_all', $array", queries => $queries,
		measure => [qw(distance small ASC)], sql => 'levenshtein(name, query)', keep => 'distance IS NOT NULL');
};

form from => 'gpu_similar', 2, sub {
	my ($scope) = @_;
	my $table = indexed_table($scope, 'items') or return;
	my @probes =
	  some(pick(1, 2, 4), sub { [ pick(1, 2, 3), pick(-9, 0, 1), pick(1, 2, 9), pick(1, 2, 0.5, -1) ] });
	my $array = 'ARRAY[' . join(', ', map { '(1, ' . join(', ', @$_) . ')' } @probes) . ']::gpu_probe[]';
	my $sum = join ' + ',
	  map { "CASE WHEN embedding[$_->[0]] BETWEEN $_->[1] AND $_->[2] THEN $_->[3] ELSE 0 END" } @probes;

	return best_rows(
		$table, call => "gpu_similar('$table->{name}_near', $array", queries => '(VALUES (1)) q (query_no)',
		measure => [qw(score float4 DESC)], sql => "($sum)::real", keep => 'score <> 0');
};

form from => 'gpu_nearest', 2, sub {
	my ($scope) = @_;
	my $table = indexed_table($scope, 'items') or return;
	my ($index, $distance) = @{ pick([qw(near euclidean)], [qw(angle cosine)]) };
	my @vectors = some(pick(1, 2, 4), sub { '{' . join(',', some(3, sub { pick(-2, 0.1, 1, 3) })) . '}' });
	my $values = join ', ', map { '(' . ($_ + 1) . ", '$vectors[$_]'::real[])" } keys @vectors;

	return best_rows(
		$table, call => "gpu_nearest('$table->{name}_$index', '{" . join(',', @vectors) . "}'::real[]",
		queries => "(VALUES $values) q (query_no, query)", measure => [qw(distance score ASC)],
		sql => "gpu_${distance}_distance(embedding, query)", keep => 'distance IS NOT NULL');
};

form from => 'gpu_postings', 1, sub {
	my ($scope) = @_;
	my $table = indexed_table($scope, 'text') or return;
	my $config = pick(grep { $_->{config} } @{ $table->{columns} })->{config};
	my $terms = 'ARRAY[' . join(', ', some(pick(1, 2), sub { quote(word()) })) . ']';
	my $ids =
	  "SELECT id::int8 FROM $table->{name}"
	  . " WHERE to_tsvector('$config', body) @@ websearch_to_tsquery('$config', term) ORDER BY 1";

	return from_call(
		"gpu_postings('$table->{name}_all', $terms, 'body')",
		"SELECT term, ARRAY($ids) AS ids FROM unnest($terms) term",
		2, term => 'tag', ids => 'numbers');
};

form from => 'gpu_suggest', 2, sub {
	my ($scope) = @_;
	my $table = indexed_table($scope, 'text') or return;
	my @documents = grep { $_->{corpus} } @{ $table->{columns} };
	my $only = chance(0.4) ? pick(@documents)->{name} : '';
	my $typed = pick(qw(cat ca tabel Tables runing hahs indx ind chevau naive w w1 w21 the 4));
	my ($k, $typos, $prefix) = (pick(1, 3, 100), pick(0, 1, 2), pick(qw(true false)));
	my $simple = config('simple');
	my $words = join ' || ', map { "to_tsvector('$simple', coalesce($_, ''))" } $only || map { $_->{name} } @documents;
	my $counted =
		"SELECT lexeme AS word, count(*) AS rows FROM $table->{name}, unnest($words) GROUP BY 1"
	  . " HAVING to_tsvector('$documents[0]{config}', lexeme) <> ''";

	return from_call(
		"gpu_suggest('$table->{name}_all', '$typed', $k, $typos, $prefix, '$only')",
		"SELECT word, distance, rows FROM ($counted) c, edits(lower('$typed'), word, $prefix) distance"
		  . " WHERE distance <= $typos ORDER BY distance, rows DESC, word COLLATE \"C\" LIMIT $k",
		10, word => 'tag', distance => 'small', rows => 'int8');
};

1;
