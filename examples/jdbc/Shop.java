import java.sql.Array;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Locale;

/**
 * Prints the best matches, their categories, and the products most like the first:
 * java -cp postgresql.jar Shop.java URL WORDS
 */
public class Shop {
    static final String HITS = """
        SELECT id, -(body <#> gpu_any(?)) AS score, gpu_highlight(body, gpu_any(?)), embedding
        FROM products WHERE body @@@ gpu_any(?) ORDER BY score DESC, id LIMIT 10""";
    static final String FACET = """
        SELECT category, count(*) FROM products WHERE body @@@ gpu_any(?)
        GROUP BY category ORDER BY category""";
    static final String NEAREST =
        "SELECT id FROM products ORDER BY gpu_cosine_distance(embedding, ?) LIMIT 3";

    /** Closing the rows closes their statement. */
    static ResultSet query(Connection db, String sql, Object... parameters) throws SQLException {
        PreparedStatement statement = db.prepareStatement(sql);
        statement.closeOnCompletion();
        for (int i = 0; i < parameters.length; i++) {
            statement.setObject(i + 1, parameters[i]);
        }
        return statement.executeQuery();
    }

    public static void main(String[] arguments) throws SQLException {
        String words = arguments[1];
        Array first = null;
        try (Connection db = DriverManager.getConnection(arguments[0])) {
            try (ResultSet hits = query(db, HITS, words, words, words)) {
                while (hits.next()) {
                    System.out.printf(Locale.ROOT, "%d %.2f %s%n",
                                      hits.getLong(1), hits.getDouble(2), hits.getString(3));
                    first = first != null ? first : hits.getArray(4);
                }
            }
            try (ResultSet facet = query(db, FACET, words)) {
                while (facet.next()) {
                    System.out.println(facet.getString(1) + " " + facet.getLong(2));
                }
            }
            if (first == null) {
                return;
            }
            try (ResultSet nearest = query(db, NEAREST, first)) {
                System.out.print("similar:");
                while (nearest.next()) {
                    System.out.print(" " + nearest.getLong(1));
                }
                System.out.println();
            }
        }
    }
}
