import assert from "node:assert/strict";
import { uniqueId } from "../../lib/base/names.ts";
import { test } from "../support/scratch.ts";

test("ids are 12 hex digits, and differ", () => {
  const ids = new Set(Array.from({ length: 200 }, uniqueId));
  assert.equal(ids.size, 200);
  for (const id of ids) assert.match(id, /^[0-9a-f]{12}$/);
});
