// A stand-in for a model: it runs the commands that the built-in prompt asks for, with fixed answers.
import { execFileSync } from "node:child_process";
import { sleep } from "../../base/time.ts";
import { ownCommand } from "../../runner/shim.ts";
import { NO_TASK } from "../../status/wording/lines.ts";
import { TASKS } from "./queue-script.ts";

export async function playQueueAgent(thinkingMs: number): Promise<string> {
  const agent = process.env.IAB_AGENT_NAME ?? "";
  const reply = iab("claim", agent);
  if (reply === NO_TASK) return "QUEUE EMPTY";
  const { task_id, attempts, inputs } = JSON.parse(reply);
  const { answer, cost, crashOnce, announces } = TASKS.find((step) => step.id === task_id)!.script;
  await sleep(thinkingMs);
  if (crashOnce && attempts === 1) process.kill(process.pid, "SIGKILL");
  const read = inputs.map((input: { task_id: string; author: string }) =>
    `${input.task_id} by ${input.author}`
  );
  const result = read.length > 0 ? `${answer} (read ${read.join(" and ")})` : answer;
  if (announces) iab("announce", agent, task_id, announces);
  iab("publish", agent, task_id, result, "--attempt", String(attempts), "--cost-usd", String(cost));
  return `TASK ${task_id} DONE`;
}

function iab(...words: string[]): string {
  const [runtime, ...args] = ownCommand();
  return execFileSync(runtime!, [...args, ...words], { encoding: "utf8", windowsHide: true }).trim();
}
