import assert from "node:assert/strict";
import { behaviour } from "../../support/backends.ts";
import { cast, has, refused } from "../shorthand.ts";

const selfReview = (promise) => refused(promise, "conflict", /no self-review/);

async function reviewed(bus, author = "author", critic = "critic") {
  const agents = await cast(bus, author, critic, "third");
  await agents.push("author", "work");
  await agents.push("critic", "review", { review_of: ["work"] });
  return agents;
}

behaviour("a review waits for the work and gets it as input", async (bus) => {
  const { claim, finish, show } = await reviewed(bus);
  has(await show("review"), { status: "blocked", after: ["work"], review_of: ["work"] });
  await finish("author", "work");
  has(await claim("critic"), { inputs: [{ task_id: "work", author: "author", content: "work by author" }] });
});

behaviour("no push puts a task and its review in one queue", async (bus) => {
  const { push, finish, show } = await reviewed(bus);
  await selfReview(push("author", "own", { review_of: ["work"] }));
  await selfReview(push("critic", "work-2", { replaces: "work" }));
  has(await show("work"), { status: "queued" });
  await finish("author", "work");
  await selfReview(push("author", "own", { after: ["work"], review_of: ["work"] }));
  await refused(show("own"), "not_found");
});

behaviour("no move puts a task and its review in one queue", async (bus) => {
  const { call } = await reviewed(bus);
  await selfReview(call("requeue", { task_id: "review", to: "author" }));
  await selfReview(call("requeue", { task_id: "work", to: "critic" }));
  await call("cancel", { task_id: "review" });
  await call("requeue", { task_id: "work", to: "critic" });
  await selfReview(call("requeue", { task_id: "review" }));
  has(await call("requeue", { task_id: "review", to: "author" }), { agent: "author" });
});

behaviour("a hand-over leaves a review with its critic rather than give it to the author", async (bus) => {
  const critic = { name: "critic", capUsd: 1, fallback: "author" };
  const { push, claim, finish, show } = await reviewed(bus, "author", critic);
  await finish("author", "work");
  for (const id of ["dear", "plain"]) await push("critic", id);
  await finish("critic", "dear", { cost_usd: 1 });
  has(await claim("author"), { task_id: "plain" });
  assert.equal(await claim("author"), null);
  assert.match((await show("review")).why, /queued for critic.*handing it to author would be a self-review/);
});

behaviour("a hand-over leaves work with its author rather than give it to the critic", async (bus) => {
  const { push, finish, show } = await reviewed(bus, { name: "author", capUsd: 1, fallback: "critic" });
  await push("author", "dear");
  await finish("author", "dear", { cost_usd: 1 });
  has(await show("work"), { agent: "author", status: "queued" });
});

behaviour("a critic that becomes the author by force cannot claim the review", async (bus) => {
  const { call, push, claim, publish, show } = await reviewed(bus);
  await publish("critic", "work", { force: true });
  assert.equal(await claim("critic"), null);
  await refused(claim("critic", { task_id: "review" }), "conflict", /critic wrote work/);
  has(await show("review"), { status: "blocked", next: "iab requeue review --to AGENT" });
  await refused(call("waitResult", { task_id: "review" }), "conflict", /may not review/);
  await selfReview(publish("critic", "review", { force: true }));
  await selfReview(push("critic", "again", { review_of: ["work"] }));
  await call("requeue", { task_id: "review", to: "third" });
  has(await claim("third"), { task_id: "review" });
});

behaviour("a late publish after a hand-over does not open the review to its author", async (bus) => {
  const agents = await cast(bus, { name: "a", capUsd: 1, fallback: "b" }, "b");
  const { call, push, claim, publish, finish, show } = agents;
  for (const id of ["work", "dear"]) await push("a", id);
  await claim("a");
  await finish("a", "dear", { cost_usd: 1 });
  bus.advance(900);
  has(await show("work"), { agent: "b" });
  await call("resetBudget", { agent: "a" });
  await push("a", "review", { review_of: ["work"] });
  await publish("a", "work");
  assert.equal(await claim("a"), null);
  has(await show("review"), { status: "blocked" });
});

behaviour("a lapsed claim on a review is no way to judge one's own replacement", async (bus) => {
  const { call, push, claim, publish, finish } = await reviewed(bus);
  await finish("author", "work");
  await claim("critic");
  bus.advance(900);
  await push("author", "work-2", { replaces: "work" });
  await publish("critic", "work-2", { force: true });
  await refused(call("extend", { task_id: "review" }), "conflict");
  await selfReview(publish("critic", "review"));
});
