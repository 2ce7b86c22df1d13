// The clients. Each drives the built file, starts it again when it is killed, and notes what it was told.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { sleep } from "../../lib/base/time.ts";
import { McpClient, ServerGone } from "../bench/mcp-client.ts";
import { randomStream } from "./chaos.ts";

const LAUNCHED = ["launched-1", "launched-2"];
const WAKE_LIMIT_MS = 60_000;
// The lock is held until the last process of the run has gone, since each inherits the descriptor.
const AGENT_SCRIPT = `exec 9> "$IAB_AGENT_NAME.lock"
flock -n 9 || echo "$IAB_AGENT_NAME $IAB_RUN" >> overlaps
echo "$PPID $$" > "$IAB_AGENT_NAME.pids"
cat > /dev/null
for turn in 1 2; do
  claim=$(iab claim "$IAB_AGENT_NAME")
  ticket=$(echo "$claim" | sed -n 's/.*"task_id":"\\([^"]*\\)".*"attempts":\\([0-9]*\\).*/\\1#\\2/p')
  [ -n "$ticket" ] || break
  echo "$ticket" >> claims
  iab publish "$IAB_AGENT_NAME" "\${ticket%#*}" "$ticket" --attempt "\${ticket#*#}" | grep -q '^OK' &&
    echo "$ticket" >> published
done
`;
const WORKER_SCRIPT = `echo "$IAB_TASK_ID#$IAB_ATTEMPT" >> claims; cat > /dev/null; sleep 0.02
printf %s "$IAB_TASK_ID#$IAB_ATTEMPT"`;

/** An agent that can never be launched, so that some work has to end up under "Needs you". */
export const STRANDED = "stranded";

export function writeRoster(rig) {
  const launch = {
    command: ["sh", rig.write("agent.sh", AGENT_SCRIPT)],
    max_wakes_per_hour: 1e6,
    grace_seconds: 0,
  };
  const agents = [
    ...["sender", "manual", "piped", "sleeper-0", "sleeper-1"].map((name) => ({
      name,
    })),
    ...LAUNCHED.map((name) => ({ name, launch })),
    { name: STRANDED, launch: { ...launch, cwd: "missing" } },
  ];
  rig.write("roster.json", JSON.stringify(agents));
  return agents.map(({ name }) => name);
}

export function linesOf(rig, name) {
  try {
    return readFileSync(join(rig.dir, name), "utf8").split("\n").slice(0, -1);
  } catch {
    return [];
  }
}

/** Returns the loops that make work, which end with `soak.calm`, and those that do it, with `soak.over`. */
export function startActors(soak) {
  for (const agent of LAUNCHED) {
    for (const [index, kind] of ["keeper", "agent"].entries()) {
      const find = () => Number(linesOf(soak.rig, `${agent}.pids`)[0]?.split(" ")[index]);
      soak.chaos.enlist(`${kind} of ${agent}`, kind, find);
    }
  }
  const onWorkerLine = (line) => {
    const [, id] = /^OK: (\S+) (is|was already) done/.exec(line) ?? [];
    if (id) soak.told.settled.push(id);
  };
  const worker = [
    "worker",
    "--agent",
    "piped",
    "--lease",
    1,
    "--",
    "sh",
    "-c",
    WORKER_SCRIPT,
  ];
  const twice = (start) => [0, 1].map(start);
  return {
    producers: [
      ...twice((n) => pusher(soak, n)),
      ...twice((n) => waiter(soak, n)),
      operator(soak),
    ],
    consumers: [
      ...[0, 1, 2].map((n) => claimer(soak, n)),
      ...twice((n) => daemon(soak, "worker", n, worker, onWorkerLine)),
      // No safety net: only a wake can start a launch.
      ...twice((n) =>
        daemon(
          soak,
          "supervisor",
          n,
          ["supervise", "--interval", 3600],
          () => {},
        )
      ),
    ],
  };
}

/** A tool call that answers undefined if the server died or the bus was away, when its effect is unknown. */
function toolCaller(soak, kind, n) {
  let client, ready;
  soak.chaos.enlist(
    `${kind} ${n}`,
    kind,
    () => ready && client.isBusy && client.server.child.pid,
  );
  return async (name, args) => {
    if (soak.over.aborted) return undefined;
    try {
      if (!ready) {
        client = new McpClient(
          soak.rig,
          soak.runtimes[n % soak.runtimes.length],
        );
        soak.expectOnlyKills(kind, client.server);
        ready = await client.initialize();
      }
      const text = await client.call(name, args);
      soak.told.replies++;
      if (
        !text.startsWith("ERROR:") ||
        /stale claim|is already|is done, and/.test(text)
      ) return text;
      if (!soak.site.outage.test(text)) {
        soak.told.surprises.push(`${name}: ${text}`);
      }
      await sleep(100);
    } catch (error) {
      if (!(error instanceof ServerGone)) throw error;
      ready = undefined;
    }
  };
}

async function pusher(soak, n) {
  const [call, random] = [
    toolCaller(soak, "pusher", n),
    randomStream(soak.seed, `pusher ${n}`),
  ];
  for (let count = 0; !soak.calm.aborted;) {
    const agent = random.pick([
      "manual",
      "manual",
      "manual",
      "piped",
      ...LAUNCHED,
    ]);
    // Queues have to run empty now and then, or nobody would ever wait.
    if ((soak.backlog[agent] ?? 0) >= (LAUNCHED.includes(agent) ? 2 : 8)) {
      await sleep(20);
      continue;
    }
    soak.backlog[agent] = (soak.backlog[agent] ?? 0) + 1;
    const id = `t${n}-${count++}`;
    const payload = `${id} `.repeat(1 + random.next() ** 8 * 800);
    const task = {
      target_agent: agent,
      task_id: id,
      payload,
      sender: "sender",
      max_attempts: 1000,
    };
    const tries = random.pick([1, 3]);
    for (let tried = 0; tried < tries; tried++) {
      if (!(await call("push_task", task))?.startsWith("OK:")) continue;
      soak.told.pushes.push({ id, payload });
      break;
    }
  }
}

async function claimer(soak, n) {
  const [call, random] = [
    toolCaller(soak, "claimer", n),
    randomStream(soak.seed, `claimer ${n}`),
  ];
  while (!soak.over.aborted) {
    const reply = await call("claim_task", {
      agent_name: "manual",
      lease_seconds: 1,
    });
    if (reply === "NO_TASK") {
      await call("wait_signal", { agent: "manual", timeout_seconds: 3600 });
    }
    if (!reply?.startsWith("{")) continue;
    const { task_id, attempts: attempt } = JSON.parse(reply);
    const ticket = `${task_id}#${attempt}`;
    soak.told.claims.push(ticket);
    const whim = random.next();
    // Outstays the lease, or has the task taken away, and publishes all the same.
    if (whim < 0.03) await sleep(1200);
    else if (whim < 0.13) await call("requeue_task", { task_id });
    else if (whim < 0.2) {
      await call("extend_lease", { task_id, attempt, seconds: 1 });
    }
    const result = {
      agent_name: "manual",
      task_id,
      attempt,
      result_content: ticket,
    };
    const answer = await call("publish_result", result) ??
      await call("publish_result", result);
    if (answer) {
      soak.told[answer.startsWith("OK:") ? "published" : "refused"].push(
        ticket,
      );
    }
  }
}

/** One message at a time, sent at about the moment when the wait is being armed. */
async function waiter(soak, n) {
  const [call, ring] = [
    toolCaller(soak, "waiter", n),
    toolCaller(soak, "notifier", n + 1),
  ];
  const [agent, random] = [
    `sleeper-${n}`,
    randomStream(soak.seed, `waiter ${n}`),
  ];
  for (let count = 0; !soak.calm.aborted; count++) {
    const woken = call("wait_signal", { agent, timeout_seconds: 3600 });
    await sleep(random.next() ** 3 * 300);
    const message = `${agent} ${count}`;
    let sent;
    while (!sent && !soak.over.aborted) {
      sent = await ring("notify", {
        author: "sender",
        target_agent: agent,
        message,
      });
    }
    if (!sent) return;
    soak.told.messages.push({ seq: JSON.parse(sent).seq, message });
    const patience = new AbortController();
    const outcome = await Promise.race([
      woken,
      sleep(WAKE_LIMIT_MS, patience.signal).then(() => "missed"),
    ]);
    patience.abort();
    if (outcome === "missed" || (outcome && !JSON.parse(outcome).signalled)) {
      return void soak.told.missedWakes.push(
        `${agent} slept through the message ${sent}`,
      );
    }
    if (outcome) soak.told.wakes++;
    const mail = await call("poll", { agent });
    if (mail) soak.told.polled.push(...JSON.parse(mail).map(({ seq }) => seq));
  }
}

/** A killed run is fruitless and earns a back-off, which a person would end. These are one-shot commands. */
async function operator(soak) {
  let running;
  soak.chaos.enlist("command", "command", () => running?.child.pid);
  for (let count = 0; !soak.calm.aborted; count++) {
    while (soak.backlog.piped >= 8 && !soak.backingOff && !soak.calm.aborted) {
      await sleep(100);
    }
    const id = `cli-${count}`;
    const words = soak.backingOff ? ["resume"] : ["push", "piped", id, id, "--max-attempts", 1000];
    running = soak.rig.iab(soak.runtimes[count % soak.runtimes.length], words);
    const { stdout } = await running.done;
    running = undefined;
    if (stdout.startsWith(`OK: ${id} `)) {
      soak.told.pushes.push({ id, payload: id });
    }
    await sleep(700, soak.calm);
  }
}

async function daemon(soak, kind, n, words, onLine) {
  let running, hasSpoken, startedAt;
  // Mostly spared until it has had the time to get to work.
  const find = () => (hasSpoken || performance.now() - startedAt > 2000) && running.child.pid;
  soak.chaos.enlist(`${kind} ${n}`, kind, find);
  while (!soak.over.aborted) {
    [hasSpoken, startedAt] = [false, performance.now()];
    running = soak.rig.iab(soak.runtimes[n % soak.runtimes.length], words, {
      onLine(line) {
        hasSpoken = true;
        running.lastLine = line;
        onLine(line);
      },
    });
    await soak.expectOnlyKills(kind, running);
  }
}
