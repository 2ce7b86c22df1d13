import { BusError } from "../../../base/errors.ts";
import { aborted } from "../../../base/time.ts";
import { TASK_STATUSES } from "../../../bus/tasks/rows.ts";
import { say, warn } from "../../output.ts";
import {
  choiceOption,
  command,
  durationOption,
  jsonArg,
  numberOption,
  option,
  optionalPositional,
  positional,
  toggle,
} from "../../parse/command.ts";
import { budgetView, liveLogView, logView, presenceView, runsView, tasksView } from "../../views/lists.ts";
import { isForPeople, present } from "../../views/present.ts";
import { draw, screenWidth } from "../../views/screen.ts";
import { statusView } from "../../views/status.ts";
import { taskView } from "../../views/task.ts";

export const commands = [
  command({
    name: "status",
    group: "Observe",
    summary: "Show what needs you, and what every agent is doing",
    example: "status --watch",
    args: { watch: toggle("Keep it up to date until Ctrl-C", "w"), ...jsonArg },
    async run({ watch, json }, invocation) {
      const session = await invocation.session({ create: watch });
      if (watch) {
        const { watchStatus, streamStatus } = await import("../../views/watch.ts");
        return (isForPeople(json) ? watchStatus : streamStatus)(session, invocation.interruption());
      }
      const overview = await session.bus.call("overview", { activity: false });
      if (!isForPeople(json)) return overview;
      draw(statusView(overview, session, screenWidth()));
    },
  }),
  command({
    name: "report",
    group: "Observe",
    summary: "Say what finished, failed and waits, and what it cost",
    example: "report --since 2d --markdown",
    args: {
      since: durationOption("How far back to look (default 12h)"),
      markdown: toggle("Print Markdown, as for a pull request"),
      ...jsonArg,
    },
    run: async (args, invocation) => (await import("./report.ts")).printReport(invocation, args),
  }),
  command({
    name: "tasks",
    group: "Observe",
    summary: "List the latest tasks, or search them",
    example: "tasks -a kimi --state failed",
    args: {
      agent: option("AGENT", "Only this agent's queue", "a"),
      state: { ...choiceOption(TASK_STATUSES, `Only ${TASK_STATUSES.join(", ")}`), valueHint: "STATE" },
      search: option("TEXT", "Only with this text in the id, payload, result or last run's error"),
      since: durationOption("Only those that changed within this time, such as 12h"),
      limit: numberOption("N", "The latest N (default 30)", "n"),
      ...jsonArg,
    },
    async run({ json, since, ...filter }, { call, program }) {
      const found = await call("tasks", { ...filter, since_seconds: since });
      return present(found.items, (_items, canvas) => tasksView(found, canvas), { json, program });
    },
  }),
  command({
    name: "ui",
    group: "Observe",
    summary: "Serve a live page of the bus to this machine's browser",
    example: "ui --port 7420",
    args: {
      port: numberOption("N", "The port on 127.0.0.1 (default: any free one)"),
      actions: toggle("Let the page answer, approve, requeue, cancel, pause, resume and stop"),
    },
    async run({ port = 0, actions }, invocation) {
      if (!Number.isInteger(port) || port < 0 || port > 65535) {
        throw new BusError("usage", "--port must be a whole number from 0 to 65535.");
      }
      const stop = invocation.signal("SIGINT", "SIGTERM");
      const { servePage } = await import("../../../ui/server.ts");
      const page = await servePage(await invocation.session(), { port, actions });
      try {
        say(`OK: until Ctrl-C, the page is at ${page.url}`);
        await aborted(stop);
      } finally {
        await page.close();
      }
    },
  }),
  command({
    name: "show",
    group: "Observe",
    summary: "Show a task, its history, and why it waits",
    example: "show review-1",
    args: { id: positional("The task's id"), ...jsonArg },
    run: async ({ id, json }, { call, program }) =>
      present(await call("show", { task_id: id }), taskView, { json, program }),
  }),
  command({
    name: "state",
    group: "Observe",
    summary: "Print agents, queues and the latest settled tasks as JSON",
    example: "state",
    args: jsonArg,
    run: (_args, { call }) => call("state", {}),
  }),
  command({
    name: "log",
    group: "Observe",
    summary: "Read the journal",
    example: "log -a kimi -f",
    args: {
      id: optionalPositional("Only this task"),
      agent: option("AGENT", "Only this agent", "a"),
      limit: numberOption("N", "The latest N (default 100)", "n"),
      follow: toggle("Keep printing new events; piped, one JSON object a line", "f"),
      ...jsonArg,
    },
    async run({ id, agent, limit, follow, json }, { call, program }) {
      let { items, seq } = await call("events", { task_id: id, agent, limit });
      if (!follow) return present(items, logView, { json, program });
      for (;;) {
        const undrawn = present(items, liveLogView, { json, program });
        for (const event of undrawn ?? []) say(JSON.stringify(event));
        const next = await call("waitEvents", { task_id: id, agent, since_seq: seq, timeout_seconds: 3600 });
        [items, seq] = [next.items, next.items.at(-1)?.seq ?? next.seq];
      }
    },
  }),
  command({
    name: "presence",
    group: "Observe",
    summary: "List the agents: alive, listening, specialties, budget left",
    example: "presence",
    args: jsonArg,
    async run({ json }, invocation) {
      const agents = await (await invocation.session()).presence();
      return present(agents, presenceView, { json, program: invocation.program });
    },
  }),
  command({
    name: "runs",
    group: "Observe",
    summary: "List launches with their reason and outcome, or read one's log",
    example: "runs kimi",
    args: {
      agent: optionalPositional("Only this agent"),
      limit: numberOption("N", "The latest N (default 20)", "n"),
      log: option("ID", "Print this run's log; piped, nothing is shortened"),
      follow: toggle("With --log, keep printing until the run ends", "f"),
      ...jsonArg,
    },
    async run({ agent, limit, log, follow, json }, invocation) {
      if (log !== undefined) {
        return (await import("./run-log.ts")).printRunLog(await invocation.session(), log, follow);
      }
      if (follow) throw new BusError("usage", "-f follows a log; add --log ID.");
      const runs = await invocation.call("runs", { agent, limit });
      return present(runs, runsView, { json, program: invocation.program });
    },
  }),
  command({
    name: "budget",
    group: "Observe",
    summary: "Show spending against each cap, or restart a cap",
    example: "budget claude --reset",
    args: {
      agent: optionalPositional("Only this agent"),
      reset: toggle("Count its spending from zero again"),
      ...jsonArg,
    },
    async run({ agent, reset, json }, invocation) {
      const { bus } = await invocation.session({ roster: "sound" });
      if (!reset) {
        const { items, not_copied } = await bus.call("budgets", { agent });
        if (not_copied.length > 0) {
          warn(`the bus keeps its own cap and fallback for ${not_copied.join(", ")}.`);
        }
        return present(items, budgetView, { json, program: invocation.program });
      }
      if (agent === undefined) throw new BusError("usage", "--reset needs an AGENT.");
      const { account, left_usd } = await bus.call("resetBudget", { agent });
      return `OK: ${account}'s spending counts from zero${
        left_usd === null ? "; it has no cap" : `; $${left_usd} is left`
      }.`;
    },
  }),
];
