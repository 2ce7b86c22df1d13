import assert from "node:assert/strict";
import { join } from "node:path";
import { openDatabase } from "../../lib/store/sqlite-driver.ts";
import { test } from "../support/scratch.ts";

test("every connection asks for the flush that reaches the disk on macOS", (t) => {
  const database = openDatabase(join(t.folder(), "bus.db"));
  t.defer(() => database.close());
  assert.equal(database.prepare("PRAGMA fullfsync").get().fullfsync, 1);
});
