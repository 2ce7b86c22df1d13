import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../lib/base/shell.ts";
import { findProgram } from "../../lib/project/programs.ts";
import { BUILT, onRuntime, scratchProject, startProcess } from "../support/product.ts";
import { test } from "../support/scratch.ts";

const agents = [{ name: "kimi" }];
const IAB = onRuntime(BUILT).map(shellWord).join(" ");
const posix = { skip: process.platform === "win32" };
const shell = (t, { dir, env }, line) => startProcess(t, ["sh", "-c", line], { cwd: dir, env }).done;

test("8 MiB with CRLF, bare CR and emoji comes back exactly, also through pipes", posix, async (t) => {
  const project = scratchProject(t, { agents });
  const text = "a\r\nb\rc😀\n'\"\\ \t".repeat(512 * 1024);
  assert.equal(Buffer.byteLength(text), 8 * 1024 * 1024);
  writeFileSync(join(project.dir, "big"), text);
  await project.ok("push", "kimi", "piped", { input: text });
  await project.ok("push", "kimi", "filed", "--file", "big");
  for (const id of ["piped", "filed"]) assert.ok((await project.json("claim", "kimi")).payload === text, id);
  const piped = await shell(
    t,
    project,
    `cat big | ${IAB} publish kimi piped - && ${IAB} result piped --raw | cmp - big`,
  );
  assert.equal(piped.code, 0, piped.stdout + piped.stderr);
  const cutShort = await shell(t, project, `${IAB} result piped --raw | head -c 1`);
  assert.deepEqual([cutShort.stdout, cutShort.stderr], ["a", ""]);

  const over = await project.run("push", "kimi", "over", { input: `${text}x` });
  assert.deepEqual([over.code, /^ERROR: .*8 MiB/.test(over.stdout)], [1, true]);
  for (const line of [`yes | ${IAB} push kimi endless`, `${IAB} push kimi endless --file /dev/zero`]) {
    assert.match((await shell(t, project, line)).stdout, /^ERROR: .*8 MiB/);
  }
});

test("a byte-order mark selects the encoding, and other bytes are refused with the cause", async (t) => {
  const project = scratchProject(t, { agents });
  const utf16 = () => Buffer.from("\ufeffcafé 😀\r\n", "utf16le");
  for (
    const [id, input] of [["a", Buffer.from("\ufeffcafé 😀\r\n")], ["b", utf16()], ["c", utf16().swap16()]]
  ) {
    await project.ok("push", "kimi", id, { input });
    assert.equal((await project.json("claim", "kimi")).payload, "café 😀\r\n");
  }
  const refusals = [[Buffer.from("café", "latin1"), /code page/], [
    Buffer.from("hi", "utf16le"),
    /NUL.*UTF-16/,
  ], ["", /empty/]];
  for (const [input, cause] of refusals) {
    assert.match((await project.run("push", "kimi", "bad", { input })).stdout, cause);
  }
  assert.match(
    (await project.run("push", "kimi", "bad", "--file", "absent")).stdout,
    /^ERROR: .*no such file/,
  );
});

const hasScript = process.platform === "linux" && findProgram("script", process.env, ".");

test("a terminal gets no control sequence, and a missing TEXT there is no hang", {
  skip: !hasScript && !process.env.CI,
}, async (t) => {
  const project = scratchProject(t, { agents });
  const onTerminal = (words) =>
    startProcess(t, ["script", "-qec", `${IAB} ${words}`, "/dev/null"], {
      cwd: project.dir,
      env: project.env,
      input: null,
    }).done;
  const hostile = "\x1b]0;title\x07\u009b2J";
  await project.ok("push", "kimi", "t", hostile);
  const claim = await onTerminal("claim kimi");
  await project.ok("publish", "kimi", "t", hostile);
  for (const { stdout } of [claim, await onTerminal("result t --raw")]) {
    assert.ok(
      stdout.includes("title") && !["\x1b]", "\x07", "\u009b"].some((control) => stdout.includes(control)),
      stdout,
    );
  }
  const missing = await onTerminal("push kimi u");
  assert.deepEqual([missing.code, /TEXT is missing/.test(missing.stdout)], [2, true]);
});
