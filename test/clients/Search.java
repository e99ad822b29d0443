import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.StringJoiner;

/** A search and a pattern with bound parameters, from JDBC: java Search.java URL */
public class Search {
    /** Runs a statement often enough for the driver and the server to settle on one plan. */
    static void show(Connection db, String sql, Object... parameters) throws SQLException {
        try (PreparedStatement statement = db.prepareStatement(sql)) {
            StringJoiner line = null;
            for (int run = 0; run < 12; run++) {
                for (int i = 0; i < parameters.length; i++) {
                    statement.setObject(i + 1, parameters[i]);
                }
                line = new StringJoiner(" ");
                try (ResultSet rows = statement.executeQuery()) {
                    while (rows.next()) {
                        line.add(rows.getString(1));
                    }
                }
            }
            System.out.println(line);
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection db = DriverManager.getConnection(arguments[0])) {
            String query = "cuckoo or o'clock";
            show(db, "SELECT id FROM docs WHERE body @@@ ? ORDER BY body <#> ? LIMIT ?",
                 query, query, 2);
            show(db, "SELECT id FROM gpu_search(?, ?, ?)",
                 "docs_body", db.createArrayOf("text", new String[] {"nest", "hash"}), 1);
            show(db, "SELECT c FROM gpu_match(?, ?, bind => ?::jsonb) AS m(c int) ORDER BY c",
                 "follows", "(a)->(b)->(c)", "{\"a\": 1}");
        }
    }
}
