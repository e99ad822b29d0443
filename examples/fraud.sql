-- Screens each new payment for a ring, among 50,000 generated ones: psql -f fraud.sql
\set ON_ERROR_STOP on
CREATE EXTENSION IF NOT EXISTS gpu_index;
BEGIN;

CREATE TABLE payments AS
SELECT abs(hashint8(3 * n) % 5000) AS payer, abs(hashint8(3 * n + 1) % 5000) AS payee,
       1 + abs(hashint8(3 * n + 2) % 10000) AS amount,
       timestamp '2025-01-01' + n * interval '8 minutes' AS at
FROM generate_series(1, 50000) n;
CREATE INDEX ON payments USING gpu_graph (payer, payee) INCLUDE (amount, at);
ANALYZE payments;

-- Money that returns to its sender through two accounts within a week, nearly whole.
CREATE VIEW rings AS
SELECT a.payer AS first, b.payer AS second, c.payer AS third, a.amount AS sent, c.amount AS returned,
       c.at AS closed
FROM payments a
JOIN payments b ON b.payer = a.payee AND b.at > a.at AND b.amount BETWEEN 0.9 * a.amount AND a.amount
JOIN payments c ON c.payer = b.payee AND c.at > b.at AND c.amount BETWEEN 0.9 * b.amount AND b.amount
WHERE c.payee = a.payer AND c.at < a.at + interval '7 days';

-- The index already holds the new row, and all others that the transaction sees.
CREATE TABLE alerts (LIKE rings);
CREATE FUNCTION screen() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO alerts SELECT * FROM rings
    WHERE third = NEW.payer AND first = NEW.payee AND closed = NEW.at;
    RETURN NULL;
END
$$;
CREATE TRIGGER screen AFTER INSERT ON payments FOR EACH ROW EXECUTE FUNCTION screen();

INSERT INTO payments VALUES (11, 22, 9000, '2025-11-01');
INSERT INTO payments VALUES (22, 33, 8800, '2025-11-02');
INSERT INTO payments VALUES (33, 11, 150, '2025-11-03');
INSERT INTO payments VALUES (33, 11, 8650, '2025-11-04');

\echo Alerts raised as the payments came in
TABLE alerts;

\echo All rings in the history
SELECT * FROM rings ORDER BY closed;

ROLLBACK;
