import assert from "node:assert/strict";
import { terminal, TMUX } from "../cli/terminal.ts";
import { alone, planRig, test } from "./rig.ts";

test(
  "on a terminal plan run redraws a line for each task, and then leaves the report",
  TMUX.options,
  async (t) => {
    const rig = planRig(t, {
      agents: [["a", { cost_per_run_usd: 0.25 }], ["b", { cost_per_run_usd: 0.25 }]],
      work: `touch $task.txt; [ $task = x ] || { gate go; printf 'QUESTION: \\033[2Jwiped?'; }`,
    });
    rig.plan({}, alone("x"), "y", "z");
    const window = terminal(t, rig)(["plan", "run", "p.md"]);
    const live = await window.shows(/y +working +a +1 +\d+s.*\nz +waiting.*\n1 of 3 tasks merged/);
    assert.match(
      live,
      /^p is pushed.*\nTASK +STEP +AGENT +ROUND +TIME +COST\nx +merged +a +1 +\d+s +\$0\.50 +Do x\n/,
    );
    rig.open("go");
    const report = await window.shows(/exit 1/);
    assert.match(
      report,
      /^p is pushed.*\n\np +needs you[^]*a asks: \\u001b\[2Jwiped\?\n +\$ .* answer p\/y[^]*git merge iab\/p/,
    );
  },
);

test("on a terminal plan run shows the final review while it runs", TMUX.options, async (t) => {
  const rig = planRig(t, { final: 'gate go; echo "VERDICT: approve"' });
  rig.plan({}, alone("x"), alone("y"));
  const window = terminal(t, rig)(["plan", "run", "p.md"]);
  await window.shows(/y +merged.*\nThe final review is running\n2 of 2 tasks merged/);
  rig.open("go");
  assert.doesNotMatch(await window.shows(/approved the whole branch/), /is running/);
});
