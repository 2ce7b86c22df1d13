// Each real client in the later rounds of a task.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "../support/scratch.ts";
import { CLIENTS } from "./real-clients.ts";
import { runPlan, setUp, treeIn } from "./world.ts";

/** Where each keeps its sessions, in the home folder. */
const SESSIONS = {
  claude: ".claude/projects",
  codex: ".codex/sessions",
  gemini: ".gemini/tmp",
  opencode: ".local/share/opencode",
};
const RESUMES_ELSEWHERE = ["claude", "codex"];
/**
 * The other agents. Task x holds the second tree until y has the first, so task a has to move. Its reviewer asks
 * for four parts, and deletes the client's sessions before the last.
 */
const OTHERS = `await() { until [ -e "$GATES/$1" ]; do sleep 0.2; done; }
case $IAB_STEP/$IAB_TASK_ID/$IAB_ROUND in
  work/p/x/*) await y; touch x ;;
  work/p/y/*) touch "$GATES/y"; await a; ls > "$GATES/seen"; touch y ;;
  review/p/a/[123])
    if [ $IAB_ROUND = 3 ]; then rm -r "$HOME/$SESSIONS"; fi
    printf 'Add part %s.\\nVERDICT: changes\\n' $((IAB_ROUND + 1)) ;;
  review/p/a/*) touch "$GATES/a"; echo "VERDICT: approve" ;;
  *) echo "VERDICT: approve" ;;
esac`;

for (const id of Object.keys(CLIENTS)) {
  test(
    `${id}: a later round resumes where that is safe, edits only its own tree, and is charged once`,
    { timeout: 15 * 60_000 },
    async (t) => {
      const world = await setUp(t, id);
      const { client, model, project, launch, git } = world;
      const env = { GATES: t.folder(), SESSIONS: SESSIONS[id] };
      const others = ["x", "y", "judge"].map((name) => ({
        name,
        launch: { command: ["sh", "-c", OTHERS], env },
      }));
      project.writeRoster([{ name: "ada", launch }, ...others]);
      const rounds = [];
      model.decide = ({ said, raw }) => {
        const part = Number(
          [...said.matchAll(/Add part (\d)/g)].at(-1)?.[1] ?? 1,
        );
        if (raw.includes(`touch part-${part}`)) return { text: "Done." };
        rounds.push({
          tree: basename(treeIn(said)),
          remembers: raw.includes(`touch part-${part - 1}`),
          briefings: said.match(/Carry out one task/g).length,
        });
        return client.shell(`touch part-${part}`);
      };
      const task = (
        name,
        agent,
      ) => [name, "after: none", `agent: ${agent}`, "reviewer: judge"];
      const settings = {
        parallel: 2,
        rounds: 4,
        review: "any",
        final_review: "off",
      };
      const untilMoved = `verify: until [ -e ${env.GATES}/y ]; do sleep 0.2; done`;
      await runPlan(
        world,
        settings,
        [...task("a", "ada"), untilMoved],
        task("x", "x"),
        task("y", "y"),
      );

      assert.deepEqual(rounds, [
        { tree: "agent-1", remembers: false, briefings: 1 },
        {
          tree: "agent-2",
          remembers: RESUMES_ELSEWHERE.includes(id),
          briefings: 1,
        },
        { tree: "agent-2", remembers: true, briefings: 1 },
        { tree: "agent-2", remembers: false, briefings: 1 },
      ]);
      assert.equal(
        git("ls-tree", "--name-only", "iab/p").toString(),
        "part-1\npart-2\npart-3\npart-4\nx\ny\n",
      );
      assert.equal(readFileSync(join(env.GATES, "seen"), "utf8"), "");
      // Each round has two answers of the model, and the session that was gone has not cost a run.
      const runs = await project.json("runs", "ada");
      assert.deepEqual(
        runs.map(({ outcome, tokens }) => [outcome, tokens]),
        Array(4).fill(["ok", 2100]),
      );
      assert.equal(
        new Set(runs.map(({ cost_usd }) => cost_usd?.toFixed(6))).size,
        1,
      );
    },
  );
}
