// A night of scripted agents, against the best schedule for their times.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { rounded, row, timed } from "../figures.ts";
import { outputOf } from "../rig.ts";
import { FINAL_MINUTES, LIMIT, lowerBound, NECESSARY_RUNS, PACES, TASKS } from "./night-script.ts";
import { commitProject } from "./plans.ts";

const MS_PER_MINUTE = 250;

// At its limit it leaves a note of the work that is left, and prints the events by which Claude Code reports one.
const AGENT = `
night=$1 percent=$2 task=\${IAB_TASK_ID#*/}
pause() { sleep $(($1 / 1000)).$(printf %03d $(($1 % 1000))); }
cat > /dev/null
echo "$IAB_AGENT_NAME" >> "$night/runs"
read ms fails < "$night/$task-$IAB_STEP-$IAB_ROUND" || exit
[ -e left ] && read ms < left
read limited from until < "$night/limit"
now=$(date +%s%3N)
if [ "$IAB_AGENT_NAME" = $limited ] && [ $now -lt $until ] && [ $((now + ms * percent / 100)) -gt $from ]; then
  worked=$((from > now ? from - now : 0))
  pause $worked
  echo $((ms - worked * 100 / percent)) > left
  echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":'$until'e-3}}'
  echo '{"type":"result","subtype":"success","is_error":true,"result":"You have hit your usage limit"}'
  exit 1
fi
pause $((ms * percent / 100))
if [ $IAB_STEP = review ]; then
  if $fails; then echo "VERDICT: changes"; else echo "VERDICT: approve"; fi
else
  rm -f left broken
  echo "round $IAB_ROUND" > "$task.txt"
  if $fails; then echo > broken; fi
fi
`;

export async function night({ rig, runtime }) {
  const path = (name) => join(rig.root, name);
  const toMs = (minutes) => Math.round(minutes * MS_PER_MINUTE);
  writeFileSync(path("agent"), AGENT);
  for (const { id, steps } of TASKS) {
    for (const { kind, round, minutes, fails = false } of steps) {
      writeFileSync(
        path(`${id}-${kind}-${round}`),
        `${toMs(minutes)} ${fails}\n`,
      );
    }
  }
  writeFileSync(path("final-review-1"), `${toMs(FINAL_MINUTES)} false\n`);
  const sections = TASKS.map(({ id, after }) =>
    `## Task ${id}: Build it\nafter: ${after.join(", ") || "none"}\n`
  );
  writeFileSync(path("night.md"), sections.join(""));
  const agents = Object.entries(PACES).map(([name, pace]) => ({
    name,
    launch: {
      command: ["sh", path("agent"), rig.root, String(Math.round(pace * 100))],
    },
  }));
  await commitProject(rig, 400, {
    agents,
    plans: { verify: "test ! -e broken", parallel: agents.length },
  });

  const dusk = Date.now();
  writeFileSync(
    path("limit"),
    `${LIMIT.agent} ${dusk + toMs(LIMIT.from)} ${dusk + toMs(LIMIT.until)}\n`,
  );
  const took = await timed(() => outputOf(rig.iab(runtime, ["plan", "run", path("night.md")])));

  const runs = readFileSync(path("runs"), "utf8").trim().split("\n").length;
  if (runs < NECESSARY_RUNS) {
    throw new Error(
      `only ${runs} of the script's ${NECESSARY_RUNS} runs took place`,
    );
  }
  const best = toMs(lowerBound());
  const seconds = (ms) => `${rounded(ms / 1000)} s`;
  return [
    row(`A night of ${TASKS.length} tasks`, {
      ours: seconds(took),
      baseline: `no schedule is under ${seconds(best)}`,
      figure: took / best,
      must: 1.25,
      goal: 1.05,
    }),
    row("Needless paid runs in that night", {
      ours: `${runs} runs`,
      baseline: `the script needs ${NECESSARY_RUNS}`,
      figure: runs - NECESSARY_RUNS,
      unit: "",
      must: 0,
    }),
  ];
}
