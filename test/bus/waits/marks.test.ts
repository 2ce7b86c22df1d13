import { behaviour } from "../../support/backends.ts";
import { cast, has, refused } from "../shorthand.ts";

behaviour("a wait from a mark counts only what has come since", async (bus) => {
  const { call, push, claim, watch } = await cast(bus, "a", "b");
  const notify = (more) => call("notify", { author: "b", agent: "a", message: "hi", ...more });
  await push("a", "old", { priority: 0 });
  await push("a", "held");
  await claim("a", { lease_seconds: 10 });
  await notify();
  let { since } = await call("signals", { agent: "a" });
  const news = {
    expiry: () => bus.advance(10),
    push: () => push("a", "new"),
    notification: () => notify({ wake: true }),
    broadcast: () => call("broadcast", { author: "b", message: "all", wake: true }),
    requeue: () => call("requeue", { task_id: "theirs", to: "a" }),
  };
  for (const [name, happen] of Object.entries(news)) {
    await push("b", name === "requeue" ? "theirs" : name);
    has(await call("signals", { agent: "a", since }), { signalled: false });
    await happen();
    const found = await call("waitSignal", { agent: "a", since, timeout_seconds: 200 });
    has({ ...found, name }, { signalled: true, name });
    since = found.since;
  }
  const { answer } = await watch("a", { since });
  await push("a", "last");
  has(await answer, {
    signalled: true,
    task_count: 5,
    notifications: 3,
    wake_notifications: 1,
    wake_broadcasts: [1],
  });
  has(await answer, { oldest_task_at: new Date(bus.now() - 10_000).toISOString() });
  await refused(call("signals", { agent: "a", since: "soon" }), "invalid", /since must be/);
  has(await call("signals", { agent: "a", since: "99999:99999" }), { signalled: true });
});
