// Where the soak's bus lives. A site can be read past the product, and says which errors mean an outage.
import { openDatabase } from "../../lib/store/sqlite-driver.ts";
import { initHub } from "../bench/hub-rig.ts";
import { query, scratchDatabase } from "../support/postgres.ts";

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

  /** The hub is a victim too, and changes runtime with each life. */
  async hub(soak) {
    const { rig, runtimes, chaos, told } = soak;
    const url = await scratchDatabase(rig);
    delete rig.env.IAB_DB;
    const words = await initHub(rig, runtimes[0], url);
    let hub, repliesAtStart;
    // Nobody works while it is away, so each life gets to do some.
    chaos.enlist(
      "hub",
      "hub",
      () => told.replies - repliesAtStart > 100 && hub.child.pid,
    );
    const serve = async () => {
      for (let life = 0; !soak.over.aborted; life++) {
        repliesAtStart = told.replies;
        hub = rig.iab(runtimes[life % runtimes.length], words);
        await soak.expectOnlyKills("hub", hub);
      }
    };
    const inBus = (sql) => query(sql, `${url}?search_path=iab`);
    return {
      query: inBus,
      integrity: () =>
        inBus(`CREATE EXTENSION amcheck;
          SELECT bt_index_check(oid, true) FROM pg_class WHERE relkind = 'i' AND relnamespace = 'iab'::regnamespace`)
          .then(() => [], (error) => [error.message]),
      outage: /did not answer|stayed locked/,
      loops: [serve()],
    };
  },
};

/** A process that was stopped while it recovered SQLite's log holds up readers too. */
export function isLockedOut(error) {
  return /locked|locking protocol/.test(error.message);
}
