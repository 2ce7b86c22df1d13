// Where the soak's bus lives. A site can be read past the product, and says which errors mean an outage.
import { openDatabase } from "../../lib/store/sqlite-driver.ts";

export const sites = {
  sqlite({ rig }) {
    // Opened for each look, so that the soak's own connection never spares the others a recovery.
    const query = (sql) => {
      const database = openDatabase(rig.db);
      try {
        database.exec("PRAGMA busy_timeout = 20");
        return database.prepare(sql).all();
      } finally {
        database.close();
      }
    };
    return {
      query,
      integrity: () =>
        query("PRAGMA integrity_check").map((row) => row.integrity_check)
          .filter((line) => line !== "ok"),
      outage: /stayed locked/,
      loops: [],
    };
  },
};
