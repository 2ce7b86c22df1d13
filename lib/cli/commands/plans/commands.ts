import { shortCommit } from "../../../base/words.ts";
import { MAX_MESSAGE_BYTES } from "../../../bus/schemas.ts";
import {
  command,
  jsonArg,
  option,
  optionalPositional,
  positional,
  textArgs,
  toggle,
} from "../../parse/command.ts";

const running = () => import("./run.ts");
const runner = async (ui: boolean) =>
  ui ? (await import("./with-page.ts")).runPlanWithPage : (await running()).runPlan;
const revising = () => import("./revise.ts");
const upkeep = () => import("./upkeep.ts");
const file = positional("The plan's file, or the name of a plan to resume");
const groups = toggle("Make one task of each parent or section of a checklist");
const name = positional("The plan's name");
const id = positional("The task's id, such as orders/api");
const runArgs = {
  name: option("NAME", "The plan's name; its branch is iab/NAME"),
  detach: toggle("Return once it is pushed, and leave a process to serve it"),
  ui: toggle("Also serve the page, with its buttons, until Ctrl-C"),
  "red-base": toggle("Start although setup or verify fails on the base: mending that is the first task"),
  json: toggle("Print the report as JSON, and the progress on standard error"),
};

export const commands = [
  command({
    name: "do",
    group: "Plans",
    summary: "Have one job done, tested, reviewed and put on a branch",
    example: 'do "Add a --verbose flag"',
    args: {
      ...textArgs,
      agent: option("AGENTS", "Who may write it (default: the roster's plans.agents, or anyone)", "a"),
      verify: option("COMMAND", "A further command that has to pass"),
      ...runArgs,
    },
    run: async (args, invocation) =>
      (await runner(args.ui))(
        invocation,
        { text: invocation.text(args, 1024 * 1024), agents: args.agent, verify: args.verify },
        { ...args, redBase: args["red-base"] },
      ),
  }),
  command({
    name: "plan draft",
    group: "Plans",
    summary: "Have an agent write a plan from a goal, an issue or a file",
    example: 'plan draft "Add paging to the orders list" --run',
    args: {
      goal: optionalPositional("What is to be done; - reads standard input"),
      issue: option("N", "Take the goal from this issue, through gh or glab"),
      from: option("FILE", "Take the goal from this file, such as a plan that iab cannot read"),
      output: option("FILE", "The new file (default: named after the goal)", "o"),
      answer: option("TEXT", "Your answer to the planner's question"),
      run: toggle("Carry the plan out as well"),
      name: runArgs.name,
      detach: runArgs.detach,
      "red-base": runArgs["red-base"],
      json: runArgs.json,
    },
    run: async (args, invocation) =>
      (await import("./draft.ts")).draftPlanFile(invocation, { ...args, redBase: args["red-base"] }),
  }),
  command({
    name: "plan check",
    group: "Plans",
    summary: "Validate a plan, and list its tasks and who may take them",
    example: "plan check plan.md",
    args: { file: positional("The plan's file"), name: runArgs.name, groups, json: toggle("Print JSON") },
    run: async (args, invocation) => (await running()).checkPlanFile(invocation, args),
  }),
  command({
    name: "plan run",
    group: "Plans",
    summary: "Carry out a plan, or resume it, and report on it",
    example: "plan run plan.md",
    args: { file, groups, ...runArgs },
    run: async (args, invocation) =>
      (await runner(args.ui))(invocation, { file: args.file, groups: args.groups }, {
        ...args,
        redBase: args["red-base"],
      }),
  }),
  command({
    name: "plan show",
    group: "Plans",
    summary: "Report on a plan, or list the plans",
    example: "plan show orders",
    args: { name: optionalPositional("The plan's name"), ...jsonArg },
    run: async (args, invocation) => (await upkeep()).showPlans(invocation, args),
  }),
  command({
    name: "plan diff",
    group: "Plans",
    summary: "Print a plan's patch, or one task's, merged or not",
    example: "plan diff orders api",
    args: { name, task: optionalPositional("The task's id within the plan") },
    run: async (args, invocation) => (await upkeep()).printDiff(invocation, args),
  }),
  command({
    name: "plan revise",
    group: "Plans",
    summary: "Have a plan's branch changed, by a further task or within one commit",
    example: 'plan revise orders "Name the parameter cursor" --task api',
    args: {
      name,
      ...textArgs,
      task: option("ID", "Fold the change into this task's commit, and replay the later ones"),
      "from-pr": toggle("Instead of TEXT, take the pull request's open comments and failed checks"),
      detach: runArgs.detach,
      json: runArgs.json,
    },
    run: async (args, invocation) =>
      args["from-pr"]
        ? (await import("./pr.ts")).reviseFromRequest(invocation, args)
        : (await revising()).revisePlan(invocation, {
          ...args,
          text: invocation.text(args, MAX_MESSAGE_BYTES),
        }),
  }),
  command({
    name: "plan update",
    group: "Plans",
    summary: "Replay a plan's commits on the present tip of the branch that it started from",
    example: "plan update orders",
    args: {
      name,
      onto: option("REF", "Replay them on this instead, such as origin/main"),
      detach: runArgs.detach,
      json: runArgs.json,
    },
    run: async (args, invocation) => (await revising()).updatePlan(invocation, args),
  }),
  command({
    name: "take",
    group: "Plans",
    summary: "Stop a task's agent, and print a folder with its work for you to edit",
    example: "take orders/api",
    args: { id, json: toggle("Print {path} as JSON") },
    run: async (args, invocation) => (await import("./take.ts")).takeTask(invocation, args),
  }),
  command({
    name: "plan pr",
    group: "Plans",
    summary: "Push a plan's branch, and open or update its pull request through gh or glab",
    example: "plan pr orders",
    args: {
      name,
      base: option("BRANCH", "The branch to merge into (default: the one that the plan started from)"),
      draft: toggle("Make it a draft, as it is anyway for a plan that is not finished"),
      print: toggle("Print the description, and send nothing"),
      json: toggle("Print JSON"),
    },
    run: async (args, invocation) => (await import("./pr.ts")).publishPlan(invocation, args),
  }),
  command({
    name: "answer",
    group: "Plans",
    summary: "Resume a task that needs you, with your text",
    example: 'answer orders/api "Use cursors, not offsets"',
    args: { id, ...textArgs, agent: option("AGENT", "Who is to write the next round of a plan's task") },
    async run(args, invocation) {
      const text = invocation.text(args, MAX_MESSAGE_BYTES);
      const receipt = await invocation.call("answer", { task_id: args.id, text, agent: args.agent });
      return (await import("./receipt.ts")).describeReceipt(invocation, receipt, "goes on, with your answer");
    },
  }),
  command({
    name: "approve",
    group: "Plans",
    summary: "Stand in for a task's reviewer; its tests must still pass",
    example: "approve orders/api",
    args: {
      id,
      commit: option("SHA", "The commit that you read; refused if the work has changed since"),
      message: option("TEXT", "The commit's message, in place of the author's", "m"),
    },
    async run({ id, commit, message }, invocation) {
      const receipt = await invocation.call("approve", { task_id: id, commit, message });
      return (await import("./receipt.ts")).describeReceipt(
        invocation,
        receipt,
        `is approved${receipt.commit ? ` at ${shortCommit(receipt.commit)}` : ""}, and merges if it passes`,
      );
    },
  }),
  command({
    name: "plan cancel",
    group: "Plans",
    summary: "Stop a plan; what is merged stays, and unmerged work is kept",
    example: "plan cancel orders",
    args: { name },
    run: async ({ name }, invocation) => (await upkeep()).cancelPlanNamed(invocation, name),
  }),
  command({
    name: "plan clean",
    group: "Plans",
    summary: "Remove a plan's work trees and its tasks' refs; its branch stays",
    example: "plan clean orders",
    args: { name, force: toggle("Also drop work that is not merged") },
    run: async (args, invocation) => (await upkeep()).cleanPlan(invocation, args),
  }),
  command({
    name: "plan-server",
    summary: "Serve a plan that was started with --detach",
    example: "plan-server orders",
    args: { name },
    run: async ({ name }, invocation) => (await running()).serveDetached(invocation, name),
  }),
];
