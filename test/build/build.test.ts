// The build itself, on copies of the checkout that each test changes.
import assert from "node:assert/strict";
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { BUILT, DENO, onRuntime, ROOT, startProcess } from "../support/product.ts";
import { test } from "../support/scratch.ts";

/** The source is copied, and the packages are links. */
function checkoutCopy(t) {
  const root = t.folder();
  for (const path of ["iab.ts", "build.ts", "deno.json", "package.json", "lib"]) {
    cpSync(join(ROOT, path), join(root, path), { recursive: true });
  }
  mkdirSync(join(root, "node_modules"));
  for (const name of readdirSync(join(ROOT, "node_modules"))) {
    symlinkSync(join(ROOT, "node_modules", name), join(root, "node_modules", name));
  }
  const [path, built] = [(name) => join(root, name), join(root, "dist", "iab.mjs")];
  const build = () => startProcess(t, [DENO, "run", "-A", "build.ts"], { cwd: root }).done;
  return {
    path,
    build,
    built,
    async failsWith(message) {
      const { code, stderr } = await build();
      assert.equal(code, 1);
      assert.match(stderr, message);
      assert.equal(existsSync(built), false);
    },
  };
}

const words = (text) =>
  text.replace(/^\/\/ ?/gm, "").replaceAll("©", "(c)").replace(/[“”]/g, '"').replace(/\s+/g, " ").trim();

function noticesIn(built) {
  const text = readFileSync(built, "utf8");
  return text.slice(text.indexOf("\n// This file contains"));
}

test("every bundled package is named with each line of its licence", () => {
  const { outputs } = JSON.parse(readFileSync(join(ROOT, "dist", "meta.json"), "utf8"));
  const folders = new Set(
    Object.values(outputs).flatMap(({ inputs }) => Object.entries(inputs))
      .filter(([, { bytesInOutput }]) => bytesInOutput > 0)
      .flatMap(([path]) => path.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []),
  );
  assert.ok(folders.size >= 26);
  const sections = noticesIn(BUILT).split("\n// ----\n").map(words);
  for (const folder of folders) {
    const read = (file) => readFileSync(join(ROOT, folder, file), "utf8");
    const { name, version } = JSON.parse(read("package.json"));
    const section = sections.find((text) => ` ${text}`.includes(` ${name} ${version} `));
    assert.ok(section, name);
    const licence = read(readdirSync(join(ROOT, folder)).find((file) => /licen[cs]e/i.test(file)));
    for (const line of licence.split("\n")) assert.ok(section.includes(words(line)), `${name}: ${line}`);
  }
  assert.match(noticesIn(BUILT), /scule/, "which citty has bundled");
});

test("the built file holds the source as it was written, under the name of its file", () => {
  assert.match(
    readFileSync(BUILT, "utf8"),
    /^\/\/ lib\/runtime\/capability\.ts\n(.+\n)*function unfitness\(versions/m,
  );
});

test("the built file is ASCII, which the runtimes hold at one byte a character", () => {
  assert.ok(readFileSync(BUILT).every((byte) => byte < 128));
});

test("a package in the page needs a licence too, and then gets its notice", async (t) => {
  const copy = checkoutCopy(t);
  mkdirSync(copy.path("node_modules/confetti"));
  writeFileSync(copy.path("node_modules/confetti/package.json"), '{"name": "confetti", "version": "1.2.3"}');
  writeFileSync(copy.path("node_modules/confetti/index.js"), 'document.title += "!";');
  appendFileSync(
    copy.path(
      `lib/ui/page/${readdirSync(copy.path("lib/ui/page")).find((name) => /^main\.tsx?$/.test(name))}`,
    ),
    'import "confetti";',
  );
  await copy.failsWith(/confetti is bundled, but .* has no licence file/);
  writeFileSync(
    copy.path("node_modules/confetti/COPYING"),
    "Copyright © Us\r\n\r\nUse */ it\rfreely\u2028or not.",
  );
  assert.equal((await copy.build()).code, 0);
  assert.match(noticesIn(copy.built), /confetti 1\.2\.3\n.*Copyright \(c\) Us\n[^]*Use \*\/ it\n\/\/ freely/);
  assert.equal(
    (await startProcess(t, [...onRuntime(copy.built), "--version"]).done).code,
    0,
  );
});
