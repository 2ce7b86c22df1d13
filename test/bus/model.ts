// The rules for tasks, as plainly as they can be put. It shares no code with the bus and keeps no counters:
// whether a task is blocked, or an agent spent, is worked out afresh each time.
const DAY = 86_400_000;

export const POOL = "desk@general";

export class Refusal extends Error {}

function must(condition) {
  if (!condition) throw new Refusal();
}

const isSettled = (task) => ["done", "failed", "cancelled"].includes(task.phase);

export class Model {
  /** Oldest first. A `phase` of "waiting" shows as blocked or queued. */
  tasks = [];
  costs = [];
  /** Per sender: `[task id, state]`. */
  notices = [];

  constructor(roster, now) {
    this.roster = roster;
    this.now = now;
  }

  /** Plays one operation. A refused one changes nothing. */
  play(name, input) {
    const before = structuredClone({ tasks: this.tasks, costs: this.costs, notices: this.notices });
    try {
      const answer = this[name](input);
      this.#handOver();
      return answer;
    } catch (error) {
      Object.assign(this, before);
      throw error;
    }
  }

  find(id) {
    return this.tasks.find((task) => task.id === id);
  }

  status(task) {
    return task.phase !== "waiting" ? task.phase : this.#isReady(task) ? "queued" : "blocked";
  }

  spent(agent) {
    const today = (time) => Math.floor(time / DAY) === Math.floor(this.now / DAY);
    return this.costs.filter((cost) => cost.agent === agent)
      .filter((cost) => this.#entry(agent).period !== "day" || today(cost.at))
      .reduce((sum, cost) => sum + cost.usd, 0);
  }

  atCap(agent) {
    return this.spent(agent) >= (this.#entry(agent).capUsd ?? Infinity);
  }

  /** In claim order. */
  claimable(agent, by = agent) {
    const isOffered = (task) =>
      !task.decliners.includes(by) && !this.#wroteReviewed(task, by) &&
      !this.tasks.some((other) =>
        by !== POOL && other.agent === by && other.phase === "waiting" && other.reviews.includes(task.id)
      );
    return this.tasks.filter((task) => task.agent === agent && this.status(task) === "queued")
      .filter((task) => !this.atCap(by) && (agent !== POOL || isOffered(task)))
      .sort((a, b) => b.priority - a.priority);
  }

  /**
   * The tasks that are left in silence. An unsettled one has to be under a lease, which ends at a known time, or
   * behind one in its queue, or named by an item of `attention`; a blocked one may wait for tasks that are.
   */
  unaccounted(attention) {
    const has = (test) => attention.some(test);
    const isNamed = (task) =>
      has(({ task_id, facts }) => task_id === task.id || facts.waiting?.includes(task.id)) ||
      has(({ cause, kind }) => cause === "more" && kind === this.status(task));
    const isAccounted = (task) => {
      if (task.phase === "claimed" || task.phase === "done") return true;
      if (this.status(task) === "queued") {
        return this.tasks.some((other) =>
          other.phase === "claimed" && [other.agent, other.claimant].includes(task.agent)
        ) || isNamed(task) ||
          has(({ kind, agent }) => agent === task.agent && (kind === "unserved" || kind === "budget"));
      }
      const open = task.needs.map((id) => this.find(id)).filter(({ phase }) => phase !== "done");
      return isNamed(task) ||
        (task.phase === "waiting" && open.length > 0 &&
          open.every((need) => !isSettled(need) && isAccounted(need)));
    };
    return this.tasks.filter((task) => !isSettled(task) && !isAccounted(task)).map(({ id }) => id);
  }

  push({ agent, task_id: id, payload, priority, max_attempts, sender, after, review_of, replaces }) {
    const earlier = this.find(id);
    const needs = [...new Set([...after, ...review_of])];
    const edges = needs.map((need) => `${need} ${review_of.includes(need)}`).sort().join() || undefined;
    const given = { payload, priority, max_attempts, sender, replaces, edges };
    if (earlier) {
      must([earlier.target, earlier.agent].includes(agent));
      return must(
        Object.entries(given).every(([key, value]) => value === undefined || value === earlier.given[key]),
      );
    }
    must(needs.every((need) => this.find(need)));
    const old = replaces === undefined ? undefined : this.#require(replaces);
    const task = {
      id,
      agent,
      target: agent,
      payload,
      priority,
      max_attempts,
      sender,
      needs,
      reviews: review_of,
      given,
      phase: "waiting",
      attempts: 0,
      attemptsLeft: max_attempts,
      claimant: null,
      result: null,
      decliners: [],
    };
    if (old) this.#replace(old, task);
    this.tasks.push(task);
    must(!this.#leadsTo(task, id));
    must(this.#mayStand(task, agent));
  }

  claim({ agent, by = agent, task_id, lease_seconds }) {
    must((by === agent || agent === POOL) && !this.atCap(by));
    const task = this.claimable(agent, by).find(({ id }) => id === (task_id ?? id));
    must(task || task_id === undefined);
    if (!task) return null;
    Object.assign(task, { phase: "claimed", claimant: by, deadline: this.now + lease_seconds * 1000 });
    task.attempts++;
    task.attemptsLeft--;
    const inputs = task.needs.map((id) => {
      const { author, content } = this.find(id).result;
      return { task_id: id, author, content };
    });
    return { task_id: task.id, payload: task.payload, attempts: task.attempts, inputs };
  }

  extend({ task_id, attempt, lease_seconds }) {
    const task = this.#require(task_id);
    must(this.#claimStands(task, attempt));
    const deadline = this.now + lease_seconds * 1000;
    if (task.phase === "claimed") task.deadline = Math.max(task.deadline, deadline);
    else {
      must([task.claimant, POOL].includes(task.agent) && this.#isReady(task));
      Object.assign(task, { phase: "claimed", deadline });
    }
  }

  publish({ agent, task_id, content, attempt, cost_usd, force }) {
    const task = this.#require(task_id);
    if (agent === POOL && task.agent === POOL && !force) agent = task.claimant ?? POOL;
    const { result } = task;
    const sameNumber = attempt === undefined || attempt === task.attempts;
    if (result?.author === agent && result.content === content && sameNumber) return;
    must(!isSettled(task) && !this.#wroteReviewed(task, agent));
    must(force || (task.claimant === agent && this.#claimStands(task, attempt ?? 1)));
    task.result = { author: agent, content };
    this.#end(task, content.startsWith("ERROR:") ? "failed" : "done");
    this.costs.push({ agent, at: this.now, usd: cost_usd ?? 0 });
  }

  decline({ agent, task_id, by, attempt, reason }) {
    const task = this.#require(task_id);
    must(task.agent === agent);
    const isHeld = this.status(task) !== "queued" || attempt !== undefined;
    // A claim under the queue's own name does not say who made it.
    const isNamed = task.claimant !== agent;
    if (isHeld) {
      must(
        isNamed
          ? task.claimant === by && this.#claimStands(task, attempt)
          : this.#claimStands(task, attempt ?? 1),
      );
    }
    if (agent !== POOL) {
      task.result = { author: agent, content: `DECLINED by ${by}: ${reason}` };
      return this.#end(task, "failed");
    }
    task.decliners.push(by);
    if (isHeld) {
      Object.assign(task, { phase: "waiting", claimant: null, attemptsLeft: task.attemptsLeft + 1 });
    }
  }

  cancel({ task_id }) {
    const task = this.#require(task_id);
    must(task.phase !== "done");
    Object.assign(task, { phase: "cancelled", claimant: null, result: null });
  }

  requeue({ task_id, to }) {
    const task = this.#require(task_id);
    const wasDeclined = task.agent === POOL && task.decliners.length > 0;
    must(task.phase !== "done" && (task.phase !== "waiting" || to || wasDeclined));
    if (wasDeclined) task.decliners = [];
    const agent = to ?? task.agent;
    must(this.#mayStand(task, agent));
    Object.assign(task, { agent, phase: "waiting", claimant: null, result: null });
    task.attemptsLeft = task.max_attempts;
  }

  resetBudget({ agent }) {
    this.costs = this.costs.filter((cost) => cost.agent !== agent);
  }

  advance({ seconds }) {
    this.now += seconds * 1000;
    const ended = this.tasks.filter((task) => task.phase === "claimed" && task.deadline <= this.now);
    for (const task of ended.sort((a, b) => a.deadline - b.deadline)) {
      if (task.attemptsLeft > 0) task.phase = "waiting";
      else this.#end(task, "dead");
    }
  }

  #entry(agent) {
    return this.roster.find((entry) => entry.name === agent) ?? {};
  }

  #require(id) {
    must(this.find(id));
    return this.find(id);
  }

  #end(task, phase) {
    task.phase = phase;
    if (task.sender) this.notices.push([task.id, phase]);
  }

  #claimStands(task, attempt = task.attempts) {
    return task.claimant !== null && !isSettled(task) && attempt === task.attempts;
  }

  #isReady(task) {
    return task.needs.every((id) => this.find(id).phase === "done") && !this.#wroteReviewed(task, task.agent);
  }

  #wroteReviewed(task, agent) {
    return task.reviews.some((id) => this.find(id).result?.author === agent);
  }

  #mayStand(task, agent) {
    const meets = (other) =>
      task.reviews.includes(other.id) || (other.reviews.includes(task.id) && !isSettled(other));
    return !this.#wroteReviewed(task, agent) &&
      (agent === POOL || !this.tasks.some((other) => other.agent === agent && meets(other)));
  }

  #replace(old, task) {
    must(old.phase === "done" || !task.needs.includes(old.id));
    const swap = (ids) => ids.map((id) => id === old.id ? task.id : id);
    for (const other of this.tasks.filter(({ phase }) => phase !== "claimed" && phase !== "done")) {
      Object.assign(other, { needs: swap(other.needs), reviews: swap(other.reviews) });
    }
    if (!isSettled(old)) this.cancel({ task_id: old.id });
  }

  #leadsTo(task, goal) {
    const upstream = new Set(task.needs);
    for (const id of upstream) for (const need of this.find(id).needs) upstream.add(need);
    return upstream.has(goal);
  }

  #handOver() {
    for (const { name, fallback } of this.roster) {
      if (!fallback || !this.atCap(name) || this.atCap(fallback)) continue;
      for (const task of this.tasks) {
        if (task.agent === name && task.phase === "waiting" && this.#mayStand(task, fallback)) {
          task.agent = fallback;
        }
      }
    }
  }
}
