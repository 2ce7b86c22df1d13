// The options of `returnTask`, called as the end of a run calls them.
import { returnTask } from "../../../lib/bus/tasks/lifecycle.ts";
import { findTask } from "../../../lib/bus/tasks/rows.ts";
import { connectToStore } from "../../../lib/connect/local.ts";
import { IN_MEMORY, openSqlite } from "../../../lib/store/sqlite.ts";
import { openTestBus } from "../../support/backends.ts";
import { test } from "../../support/scratch.ts";
import { cast, has, launchable, refused } from "../shorthand.ts";

async function rig(t) {
  let store;
  const bus = await openTestBus(t, {
    async open(t, clock) {
      const connection = connectToStore(store = await openSqlite(IN_MEMORY, { clock }));
      t.defer(() => connection.close());
      return connection;
    },
  });
  const giveBack = (id, options) =>
    store.write(async (tx) => await returnTask(tx, await findTask(tx, id), { cause: "released" }, options));
  return { bus, giveBack, ...await cast(bus, launchable("a")) };
}

test("an attempt that does not count cannot kill its task, and still makes its claim stale", async (t) => {
  const { giveBack, push, claim, publish, show } = await rig(t);
  await push("a", "t", { max_attempts: 1 });
  await claim("a");
  await giveBack("t", { countAttempt: false });
  has(await show("t"), { status: "queued", attempts_left: 1 });
  has(await claim("a"), { attempts: 2 });
  await refused(publish("a", "t", { attempt: 1 }), "stale");
  await giveBack("t", {});
  has(await show("t"), { status: "dead" });
});

test("a delayed task launches nothing, and is ready again at its time", async (t) => {
  const { bus, giveBack, push, claim, finish, decide, show } = await rig(t);
  await push("a", "slow");
  await push("a", "other");
  await claim("a");
  await giveBack("slow", { notBefore: bus.now() + 60_000 });
  has(await decide("a"), { reason: "1 queued task" });
  await finish("a", "other");
  has(await decide("a"), { verdict: "NO_SIGNAL" });
  has((await show("slow")).explanation, { cause: "delayed", stalled: false });
  bus.advance(60);
  has(await decide("a"), { verdict: "LAUNCH" });
  has(await claim("a"), { task_id: "slow" });
});
