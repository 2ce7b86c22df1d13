// Claims until the queue is settled, abandoning some claims so that their tasks are raced for again.
import { connectToStore } from "../../lib/connect/local.ts";
import { openSqlite } from "../../lib/store/sqlite.ts";

const bus = connectToStore(await openSqlite(process.env.IAB_DB, { sync: "normal" }));
const call = (name, input) => bus.call({ program: "iab", role: "admin", roster: [] }, name, input);
const claims = [];
await call("waitSignal", { agent: "kimi", on: "notification" });
for (let claim; (claim = await call("claim", { agent: "kimi" }));) {
  const ticket = { task_id: claim.task_id, attempt: claim.attempts };
  claims.push(`${claim.task_id}#${claim.attempts}`);
  if (claim.attempts === 1 && claim.task_id.endsWith("0")) await call("release", ticket);
  else await call("publish", { ...ticket, agent: "kimi", content: "done" });
  await new Promise((resolve) => setTimeout(resolve));
}
await bus.close();
console.log(JSON.stringify(claims));
