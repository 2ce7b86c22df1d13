// A plan on a bus, without git or processes.
import { cast, HOUR, launchable } from "../../bus/shorthand.ts";

export const WORK = { commit: "1".repeat(40), base: "0".repeat(40) };
export const FINISHED = { outcome: "finished", text: "Did it.", work: WORK, wrote: true, saved: true };

export const SUCCESS = {
  work: FINISHED,
  verify: { outcome: "passed", passed: "k" },
  review: { outcome: "approved" },
  merge: { outcome: "merged", merged: WORK.commit },
};

/** Each of `ids` may also be a task's own keys, such as `{ id, after }`. */
export async function planOn(bus, { names = ["a", "b"], ids = ["x"], terms = {}, runs = 0, drafts } = {}) {
  const short = await cast(bus, ...names.map((name) => typeof name === "string" ? launchable(name) : name));
  const { call } = short;
  const agents = names.map((agent) => agent.name ?? agent);
  const tasks = ids.map((id) => typeof id === "string" ? { id } : id).map(({ id, ...own }) => (
    { id, title: id, text: id, fingerprint: id, after: [], agents, reviewers: agents, tested: true, ...own }
  ));
  const all = {
    revision: "abc",
    source: ["p.md"],
    review: "agent",
    parallel: 3,
    rounds: 3,
    agents,
    providers: {},
    ...terms,
  };
  await call("pushPlan", {
    name: "p",
    host: "desk",
    repository: "/r",
    base: WORK.base,
    terms: all,
    drafts,
    tasks,
  });
  const next = () => call("planNextStep", { name: "p" });
  /** Begins the next step, if there is one, and returns it with the function that ends it. */
  async function begin() {
    const { offer } = await next();
    if (!offer) return undefined;
    const id = `r${++runs}`;
    const keeper = { id, host: "desk", keeper_pid: 1, keeper_birth: "b", log: "/l", timeout_seconds: 60 };
    const agent = offer.agent === "bus" ? undefined : offer.agent;
    const context = await call("beginStep", { ...keeper, ...offer, name: "p", revision: "abc", agent });
    const end = (result = SUCCESS[offer.kind], ending = {}) =>
      call("endStep", { run: { id, outcome: "ok", detail: "exit 0", ...ending }, result });
    return { ...context, end };
  }
  /** Takes the next step, and returns who took which. */
  async function step(result, ending) {
    const { kind, agent, end } = await begin();
    await end(result, ending);
    return `${kind} ${agent}`;
  }
  const limit = (
    hours,
  ) => [{ outcome: "limited", saved: true }, {
    outcome: "limited",
    resets_at: bus.now() + hours * HOUR * 1000,
  }];
  const serve = () => call("reportPlanServer", { name: "p", pid: 1, birth: "b" });
  const attention = async () => (await call("overview")).attention.map(({ problem }) => problem);
  return {
    ...short,
    next,
    begin,
    step,
    limit,
    serve,
    attention,
    report: () => call("showPlan", { name: "p" }),
  };
}
