-- An independent edit distance.

CREATE FUNCTION stem(word text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (tsvector_to_array(to_tsvector('gpu_english', word)))[1];

-- The optimal string alignment distance, by its recurrence; for a prefix, to any start of the word.
CREATE FUNCTION edits(typed text, word text, prefix boolean) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
	a text[] := string_to_array(typed, NULL);
	b text[] := string_to_array(word, NULL);
	m int := length(typed);
	n int := length(word);
	d int[] := array_fill(0, ARRAY[m + 1, n + 1], '{0,0}');
BEGIN
	FOR i IN 0 .. m LOOP
		FOR j IN 0 .. n LOOP
			d[i][j] := least(i + j, d[i - 1][j] + 1, d[i][j - 1] + 1, d[i - 1][j - 1] + (a[i] <> b[j])::int,
				CASE WHEN a[i] = b[j - 1] AND a[i - 1] = b[j] THEN d[i - 2][j - 2] + 1 END);
		END LOOP;
	END LOOP;
	RETURN CASE WHEN prefix THEN (SELECT min(cell) FROM unnest(d[m:m]) cell) ELSE d[m][n] END;
END $$;
