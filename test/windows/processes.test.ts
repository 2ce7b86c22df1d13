// The rules for other systems' processes, on any machine: Windows's against a scripted system, macOS's against ps.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { windowsWord } from "../../lib/base/shell.ts";
import { psTable } from "../../lib/runner/process/process-table.ts";
import { endTree } from "../../lib/runner/process/process-tree.ts";
import { parseListing, windowsBirth, WindowsProcesses } from "../../lib/runner/process/windows-processes.ts";
import { needing } from "../setup/service/rig.ts";
import { startProcess } from "../support/product.ts";
import { eventually, test } from "../support/scratch.ts";

const BORN = 1_000_000;
const birth = windowsBirth(BORN - 10, BORN + 10);

/** Each row is a pid, its parent's, and its start in seconds after the root's. Negated, a pid is never this process's. */
function scripted(rows) {
  const system = {
    time: BORN + 3_600_000,
    listings: 0,
    canList: true,
    living: [],
    add: (pid, parent, seconds) =>
      system.living.push({ pid: -pid, parent: -parent, started: BORN + seconds * 1000 }),
    left: () => system.living.map(({ pid }) => -pid),
    now: () => system.time,
    exists: (pid) => system.living.some((other) => other.pid === pid),
    list: () => (system.listings++, system.canList ? [...system.living] : undefined),
    kill(pid) {
      const existed = system.exists(pid);
      system.living = system.living.filter((other) => other.pid !== pid);
      if (existed) system.onKill?.(-pid);
      return existed;
    },
    killWithDescendants: (pid) => void (system.taskkilled = -pid),
  };
  for (const row of rows) system.add(...row);
  return { system, processes: new WindowsProcesses(system) };
}

test("a live tree ends whole, with a child started meanwhile, but not an earlier holder's children", async () => {
  const { system, processes } = scripted([[10, 1, 0], [11, 10, 900], [12, 11, 901], [20, 10, -50], [
    21,
    11,
    5,
  ]]);
  system.onKill = (pid) => pid === 12 && system.add(13, 12, 3600);
  await processes.endTree({ pid: -10, birth, isOwnChild: true });
  assert.deepEqual(system.left(), [20, 21]);
});

test("a dead root's orphans end, but not the next holder of its pid or that one's children", async () => {
  const { system, processes } = scripted([[11, 10, 500], [12, 11, 501], [10, 1, 700], [20, 10, 701], [
    21,
    10,
    650,
  ]]);
  await processes.endTree({ pid: -10, birth, isOwnChild: true, exitedAt: BORN + 600_000 });
  assert.deepEqual(system.left(), [10, 20, 21]);
});

test("after a killed keeper, only what the root started early is taken for its orphan", async () => {
  const { system, processes } = scripted([[11, 10, 1], [12, 11, 2000], [20, 10, 3000]]);
  await processes.endTree({ pid: -10, birth });
  assert.deepEqual(system.left(), [20]);
});

test("with no listing, only an own live child is killed, and no keeper is called gone", async () => {
  const { system, processes } = scripted([[10, 1, 700]]);
  system.canList = false;
  assert.deepEqual([processes.fateOf(-10, birth), processes.fateOf(-30, birth)], ["alive", "unseen"]);
  await assert.rejects(processes.endTree({ pid: -10, birth }), /PowerShell did not list/);
  await processes.endTree({ pid: -10, birth, isOwnChild: true, exitedAt: BORN + 1 });
  assert.deepEqual([system.left(), system.taskkilled], [[10], undefined]);
  await processes.endTree({ pid: -10, birth, isOwnChild: true });
  assert.deepEqual([system.left(), system.taskkilled], [[], 10]);
});

test("a keeper's death is seen at once and its pid's reuse within a minute, on one listing a minute", () => {
  const { system, processes } = scripted([[10, 1, 0]]);
  for (let look = 0; look < 15; look++, system.time += 3000) {
    assert.equal(processes.fateOf(-10, birth), "alive");
  }
  system.kill(-10);
  assert.deepEqual([processes.fateOf(-10, birth), system.listings], ["gone", 1]);
  system.add(10, 1, 3640);
  system.time += 60_000;
  assert.deepEqual([processes.fateOf(-10, birth), system.listings], ["gone", 2]);
});

test("the nearest keeper among the ancestors is found, but not through a reused pid", () => {
  const { system, processes } = scripted([[5, 1, -9], [10, 5, 0], [11, 10, 1], [12, 11, 2], [20, 11, 0.5], [
    30,
    30,
    3,
  ]]);
  const keepers = [{ pid: -5, birth }, { pid: -10, birth }];
  const nearest = (pid, known = keepers) => processes.nearestAncestor(-pid, known)?.pid;
  assert.deepEqual([12, 10, 20, 30, 99].map((pid) => nearest(pid)), [
    -10,
    -5,
    undefined,
    undefined,
    undefined,
  ]);
  assert.equal(nearest(12, [{ pid: -11, birth }]), undefined);
  system.canList = false;
  assert.equal(nearest(12), undefined);
});

test("a listing's file times become our times", () => {
  assert.deepEqual(parseListing("a profile's greeting\r\n44 4 132223104001239999\r\n"), [
    { pid: 44, parent: 4, started: Date.UTC(2020, 0, 1) + 123 },
  ]);
});

test("a Windows path has one spelling for all shells, or none", (t) => {
  assert.equal(windowsWord("C:\\Users\\José Lima\\iab"), 'C:/Users/José" "Lima/iab');
  for (const path of ["C:\\a`b", "C:\\$(a)", "C:\\%OS%", "\\\\server\\share"]) {
    assert.equal(windowsWord(path), undefined);
  }
  const program = join(t.folder(), "José O'Neil & Co (50%) $x", "iab");
  mkdirSync(dirname(program));
  writeFileSync(program, '#!/bin/sh\necho "got $1"\n', { mode: 0o755 });
  assert.equal(String(spawnSync("sh", ["-c", `${windowsWord(program)} it`]).stdout), "got it\n");
});

test(
  "with ps alone, a tree ends: one that ignores SIGTERM, and an orphan in a session of its own",
  needing("setsid"),
  async (t) => {
    const marker = `IAB_RUN=ps-${process.pid}`;
    const script =
      `env -i sh -c 'trap "" TERM; echo $$; exec sleep 200' & (setsid sh -c 'echo $$; exec sleep 200' &); wait`;
    const env = (id) => ({ PATH: process.env.PATH, IAB_RUN: id });
    const root = startProcess(t, ["sh", "-c", script], { detached: true, env: env(`ps-${process.pid}`) });
    const bystander = startProcess(t, ["sleep", "200"], { env: env(`ps-${process.pid}0`) });
    const descendants = await eventually(
      "both pids",
      () => /^(\d+)\n(\d+)\n/.exec(root.stdout())?.slice(1).map(Number),
    );
    const { pid } = root.child;
    assert.ok(descendants.every(psTable.one));

    await endTree(
      { marker: "IAB_RUN=none", pid: bystander.child.pid, birth: "//an earlier holder" },
      0,
      psTable,
    );
    await endTree({ marker, pid, birth: psTable.one(pid).birth }, 200, psTable);
    assert.deepEqual([pid, ...descendants].filter(psTable.one), []);
    assert.ok(psTable.one(bystander.child.pid));
  },
);
