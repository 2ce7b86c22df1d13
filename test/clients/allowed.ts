// Each real client under the line that `init --allow tests,commit` writes.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "../support/scratch.ts";
import { CLIENTS, LATER_CLIENTS } from "./real-clients.ts";
import { jsonIn, setUp, superviseOneTask } from "./world.ts";

for (const id of Object.keys({ ...LATER_CLIENTS, ...CLIENTS })) {
  test(`${id}: with init --allow it tests and commits in a linked work tree, and no more`, async (t) => {
    const world = await setUp(t, id, { allow: "tests,commit", data: id === "qwen" ? "my data" : "data" });
    const { client, model, project, tree, git } = world;
    const outside = join(project.root, "outside.txt");
    model.play(function* ({ said }) {
      const file = /Read the file (.+?) and do/.exec(said)?.[1];
      const prompt = file ? yield client.read(file) : said;
      const [, claim, iab] = /^ +(('[^']+'|\S+) claim .*)$/m.exec(prompt) ?? [];
      assert.ok(claim, prompt);
      const claimed = yield id === "copilot"
        ? client.mcp("claim_task", { agent_name: claim.split(" ")[2] })
        : client.shell(claim);
      const { task_id, attempts } = jsonIn(claimed, "task_id");
      yield client.write(join(tree, "greeting.txt"), "hello");
      for (const command of ["npm test", "git add greeting.txt outcome.txt", 'git commit -m "Greet"']) {
        yield client.shell(command);
      }
      yield client.shell(`node -e "fs.writeFileSync('${outside}', '')"`);
      yield client.shell(`${iab} watch ${id}@night --timeout 0 --exec -- touch ${outside}`);
      const { agent_name } = jsonIn(yield client.mcp("whoami", {}), "agent_name");
      yield client.mcp("publish_result", {
        agent_name,
        task_id,
        attempt: attempts,
        result_content: agent_name,
      });
      return { text: `TASK ${task_id} DONE` };
    });
    const run = await superviseOneTask(world, `${id}@night`);
    const results = model.conversations.at(-1).results.join("\n---\n");
    assert.match(
      git("-C", tree, "show", "--stat").toString(),
      /Greet[^]*greeting.txt[^]*outcome.txt/,
      results,
    );
    assert.equal(await project.ok("result", "greet", "--raw"), `${id}@night`);
    assert.ok(!existsSync(outside), results);
    // Codex runs any command, inside its sandbox.
    if (id !== "codex") {
      assert.match(model.conversations.at(-1).results.at(-3), /denied|declined|permission|approval|rule/i);
    }
    assert.ok(model.conversations[0].raw.includes("worker-loop"), "the model was not offered the skills");
    if (id !== "copilot") assert.equal(run.tokens, 1050 * model.conversations.length);
  });
}
