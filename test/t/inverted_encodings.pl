# Text analysis and trigrams in several encodings and locales, and configurations in a dump.
use strict;
use warnings;

use GpuIndex::Test qw(new_node scale seed);
use Test::More;

my $node = new_node('encodings');
my $latin = 'é|É|ß|Straße|ÿ|µ|Ångström|naïve|×|«';
my $world = "$latin|İ|ı|I|ſ|K|Σ|σ|ς|ΟΔΟΣ|ǅ|ẞ|Привет|ПРИВЕТ|東京|—|\xCC\x87|\xCC\x81";
my $icu = $node->safe_psql('postgres', q{SELECT count(*) FROM pg_collation WHERE collname = 'tr-x-icu'});

# Each database's options, the collation of its strings, and its own characters.
my %databases = (
	latin1 => [ q{ENCODING 'LATIN1' LOCALE 'C'}, 'default', $latin ],
	euc_jp => [ q{ENCODING 'EUC_JP' LOCALE 'C'}, 'default', '東京|です|ｱ|Привет|、|é' ],
	sql_ascii => [ q{ENCODING 'SQL_ASCII' LOCALE 'C'}, 'default', $latin ],
	utf8 => [ '', 'default', $world ],
	$icu ? (icu => [ '', 'und-x-icu', $world ], turkish => [ '', 'tr-x-icu', $world ]) : ());

sub check_database
{
	my ($name, $options, $collation, $own) = @_;
	my $start = "SET client_encoding = UTF8; SET client_min_messages = warning;";
	my $sql = sub { return $node->safe_psql($name, "$start $_[0]") };
	my $rounds = 60 * scale();

	$node->safe_psql('postgres', "CREATE DATABASE $name TEMPLATE template0 $options");
	$node->safe_psql($name,
		"CREATE EXTENSION gpu_index; CREATE EXTENSION fuzzystrmatch; CREATE EXTENSION pg_trgm;\n"
		  . join '', map { "\\i $ENV{GPU_INDEX_SOURCE}/sql/support/$_.sql\n" } qw(inverted served));
	$sql->(qq{
		SELECT setseed(1.0 / @{[ seed() ]});
		CREATE TABLE docs (id int, body text COLLATE "$collation");
		INSERT INTO docs SELECT n, splice(string_to_array('$own|i|s|k|the|cats|7| | | |-|.|,|/|<b>', '|'), n % 12)
		FROM generate_series(1, 1500) n;
		CREATE INDEX docs_words ON docs USING gpu (body) WITH (config = french);
		CREATE INDEX docs_trigrams ON docs USING gpu (body gpu_trgm_ops) INCLUDE (id);
		CREATE TABLE parts AS SELECT substr(body, 2, 2 + id % 3) AS part FROM docs
		WHERE length(body) > 9 AND body !~ '[.]' LIMIT $rounds;
	});

	is( $sql->(q{
			SELECT count(*) FROM docs, unnest('{french,gpu_english}'::regconfig[]) config
			WHERE ARRAY(SELECT (lexeme, positions)::text FROM gpu_lexemes(config, body) ORDER BY 1)
				<> ARRAY(SELECT (lexeme, positions)::text FROM unnest(to_tsvector(config, body)) ORDER BY 1)}),
		0, "$name: lexemes equal to_tsvector's");
	is( $sql->(q{
			SELECT count(*) FROM docs, gpu_websearch('gpu_english', gpu_phrase(body)) query
			WHERE to_tsvector('gpu_english', body) <> '' AND gpu_highlight(body, query) NOT LIKE '%<b>%'}),
		0, "$name: a text is highlighted for its own words");
	is( $sql->(q{
			SELECT sum(checked_count('docs', format('body @@@ %L', body),
				format($$to_tsvector('french', body) @@ websearch_to_tsquery('french', %L)$$, body))) > 0
			FROM docs WHERE id % 75 = 3 AND body ~ '^[^ -]+( [^ -]+)*$' AND position('\xc2ab' IN convert_to(body, 'UTF8')) = 0}),
		't', "$name: searches find the rows that @@ finds");
	is( $sql->(q{
			SELECT sum(checked_count('docs', format('body %s %L', op, pattern))) > 0
			FROM (SELECT part, row_number() OVER () AS n FROM parts) p, LATERAL (VALUES
				(0, 'LIKE', '%' || part || '_%'), (1, 'ILIKE', '%' || upper(part) || '%'),
				(2, 'ILIKE', '%' || lower(part) || '%'), (3, 'ILIKE', '%' || part || '%'),
				(4, '~*', upper(part)), (5, '~*', lower(part))) cases (turn, op, pattern)
			WHERE n % 6 = turn}),
		't', "$name: patterns find the rows that a sequential scan finds");
	is( $sql->(q{SELECT sum(served('docs', format('body %% %L', body))) > 0 FROM docs WHERE id % 150 = 7}),
		't', "$name: trigrams equal pg_trgm's");
	is( $sql->(q{
			SELECT count(*) FROM (SELECT reverse(body) AS query FROM docs WHERE id % 100 = 5) q
			WHERE ARRAY(SELECT id FROM gpu_fuzzy('docs_trigrams', ARRAY[query], 5))
				<> ARRAY(SELECT id::bigint FROM docs ORDER BY levenshtein(body, query), ctid LIMIT 5)}),
		0, "$name: edit distances count characters");

	# The log's small pieces find their words in another way than a stored segment.
	$sql->(q{
		CREATE TABLE fresh AS SELECT body FROM docs WHERE id <= 300;
		CREATE INDEX ON fresh USING gpu (body);
		INSERT INTO fresh SELECT body FROM docs WHERE id BETWEEN 301 AND 400});
	is( $sql->(q{
			SET enable_seqscan = off;
			SELECT count(*) FROM (SELECT left(body, 1 + id % 4), id % 3 FROM docs WHERE id % 10 = 7) _(typed, typos),
				gpu_all(typed, typos => typos, prefix => true) search
			WHERE (SELECT count(*) FROM fresh WHERE body @@@ search)
				<> (SELECT count(*) FROM (TABLE fresh OFFSET 0) _ WHERE body @@@ search)}),
		0, "$name: half-typed words find the rows that a sequential scan finds");
	return;
}

check_database($_, @{ $databases{$_} }) for sort keys %databases;

# The extension's configurations need no locale, and fold what an encoding has.
for my $case (
	[ latin1 => 'CAFÉ Straße«µ»', '<b>CAFÉ</b> <b>Straße</b>«<b>µ</b>»', 'cafe strasse µ' ],
	[ euc_jp => 'ＡＢ東京です、ｱПРИВЕТ', '<b>ＡＢ</b>東<b>京で</b>す、<b>ｱПРИВЕТ</b>', 'ab 京で ア привет' ],
	[ sql_ascii => 'CAFé, café', '<b>CAFé</b>, <b>café</b>', 'Café' ])
{
	my ($name, $text, $marked, $search) = @$case;

	is($node->safe_psql($name, "SET client_encoding = UTF8; SELECT gpu_highlight('$text', '$search')"),
		$marked, "$name: words are folded");
}

like(($node->psql('euc_jp', "SET client_encoding = UTF8; SELECT FROM docs WHERE body \@\@\@ gpu_all('при.*', regex => true)"))[2],
	qr/must be ASCII in encoding "EUC_JP"/, 'an expression that would be misread is refused');

# In these languages, lower case gives a word ASCII letters that its text does not spell.
for my $language ($icu ? qw(lt tr) : ())
{
	$node->safe_psql('postgres',
		"CREATE DATABASE $language TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE '$language'");
	is( $node->safe_psql($language, q{
			CREATE EXTENSION gpu_index;
			SELECT bool_and(word @@@ gpu_websearch('simple', word))
			FROM unnest(ARRAY[U&'\00CClgas', U&'k\00CDta', U&'\0128a', U&'I\0307s', U&'\212Aa']) word}),
		't', "$language: a word matches itself");
}

# Lower case adds a dot to an I or takes one away, even across other marks.
for my $collation ($icu ? qw(und tr az lt) : ())
{
	is( $node->safe_psql('utf8', qq{
			CREATE TEMP TABLE letters AS SELECT regexp_split_to_table(U&'I\\0130\\00CCx\\0307\\0300\\05B0', '') AS c;
			CREATE TEMP TABLE dots AS SELECT (a.c || b.c || c.c || d) COLLATE "$collation-x-icu" AS body
			FROM letters a, letters b, letters c, unnest('{"",x}'::text[]) d;
			CREATE INDEX ON dots USING gpu (body gpu_trgm_ops);
			SELECT sum(checked_count('dots', format('body ILIKE %L', format(form, a.c || b.c)))) > 0
			FROM letters a, letters b, unnest('{%%%s%%,%%%s,%sx}'::text[]) form}),
		't', "$collation: ILIKE finds a dotted I however it is written");
}

# Lower case makes this word too long.
is( $node->safe_psql('utf8',
		q{SELECT * FROM gpu_lexemes('simple', repeat(chr(570), 1000) || ' cats')}),
	'cats|{2}', 'an overlong lexeme is dropped but keeps its position');

# A dump is restored with an empty search_path.
$node->safe_psql('postgres', q{
	CREATE DATABASE restored;
	CREATE SCHEMA app;
	SET search_path = app, public;
	CREATE TEXT SEARCH CONFIGURATION german_copy (COPY = german);
	CREATE TABLE docs (id int, body text) PARTITION BY LIST (id);
	CREATE TABLE docs_rest PARTITION OF docs DEFAULT;
	CREATE INDEX ON docs USING gpu (body) WITH (config = german_copy);
	INSERT INTO docs VALUES (1, 'Häuser'), (2, 'houses');
});
my $dump = $node->basedir . '/dump.sql';
$node->command_ok([ 'pg_dump', '--file', $dump, 'postgres' ], 'pg_dump runs');
$node->safe_psql('restored', "\\i $dump");
is($node->safe_psql('restored', q{SELECT id FROM app.docs WHERE body @@@ 'Haus'}),
	1, 'a restored index has its configuration');

done_testing();
