// The build itself, on copies of the checkout that each test changes.
import assert from "node:assert/strict";
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { BUILT, ROOT, startProcess } from "../support/product.ts";
import { test } from "../support/scratch.ts";

const once = { skip: !process.versions.deno && "runs in the Deno pass" };
const SDK = "node_modules/@modelcontextprotocol/sdk/dist/esm";

/** The MCP SDK is copied too. The other packages are links. */
function checkoutCopy(t) {
  const root = t.folder();
  const copied = [
    "iab.ts",
    "build.ts",
    "deno.json",
    "package.json",
    "lib",
    "node_modules/@modelcontextprotocol",
  ];
  const filter = (path) => !/\.map$|\.d\.ts$|[\\/]cjs$/.test(path);
  for (const path of copied) cpSync(join(ROOT, path), join(root, path), { recursive: true, filter });
  for (const name of readdirSync(join(ROOT, "node_modules"))) {
    const link = join(root, "node_modules", name);
    if (!existsSync(link)) symlinkSync(join(ROOT, "node_modules", name), link);
  }
  const [path, built] = [(name) => join(root, name), join(root, "dist", "iab.mjs")];
  const build = () => startProcess(t, [process.execPath, "run", "-A", "build.ts"], { cwd: root }).done;
  return {
    path,
    build,
    built,
    edit: (name, from, to) =>
      writeFileSync(path(name), readFileSync(path(name), "utf8").replaceAll(from, to)),
    async failsWith(message) {
      const { code, stderr } = await build();
      assert.equal(code, 1);
      assert.match(stderr, message);
      assert.equal(existsSync(built), false);
    },
  };
}

const words = (text) => text.replace(/^\/\/ ?/gm, "").replaceAll("©", "(c)").replace(/\s+/g, " ").trim();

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
    // The file is all ASCII, so it spells other characters as escapes.
    const escaped = licence.replaceAll("©", "(c)").replace(
      /[\x80-\uffff]/g,
      (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
    for (const line of escaped.split("\n")) assert.ok(section.includes(words(line)), `${name}: ${line}`);
  }
  assert.match(noticesIn(BUILT), /scule/, "which citty has bundled");
});

test("the built file is ASCII, which the runtimes hold at one byte a character", () => {
  assert.ok(readFileSync(BUILT).every((byte) => byte < 128));
});

test("a package in the page needs a licence too, and then gets its notice", once, async (t) => {
  const copy = checkoutCopy(t);
  mkdirSync(copy.path("node_modules/confetti"));
  writeFileSync(copy.path("node_modules/confetti/package.json"), '{"name": "confetti", "version": "1.2.3"}');
  writeFileSync(copy.path("node_modules/confetti/index.js"), 'document.title += "!";');
  appendFileSync(copy.path("lib/ui/page/main.ts"), 'import "confetti";');
  await copy.failsWith(/confetti is bundled, but .* has no licence file/);
  writeFileSync(copy.path("node_modules/confetti/COPYING"), "Copyright © Us\r\n\r\nUse */ it\rfreely\u2028.");
  assert.equal((await copy.build()).code, 0);
  assert.match(noticesIn(copy.built), /confetti 1\.2\.3\n.*Copyright \(c\) Us\n[^]*Use \*\/ it\n\/\/ freely/);
  assert.equal(
    (await startProcess(t, [process.execPath, "run", "-A", copy.built, "--version"]).done).code,
    0,
  );
});

test("a rewrite fails the build when its library's source has changed", once, async (t) => {
  const copy = checkoutCopy(t);
  appendFileSync(copy.path(`${SDK}/validation/ajv-provider.js`), "\nexport const added = 1;");
  copy.edit(`${SDK}/types.js`, "export const CursorSchema = ", "export let CursorSchema = ");
  await copy.failsWith(/without-unused-schemas no longer matches/);
  await copy.failsWith(/without-ajv no longer matches/);
});

test("a rewrite fails the build when its file has moved", once, async (t) => {
  const copy = checkoutCopy(t);
  renameSync(copy.path(`${SDK}/validation/ajv-provider.js`), copy.path(`${SDK}/validation/ajv.js`));
  copy.edit(`${SDK}/server/index.js`, "ajv-provider.js", "ajv.js");
  await copy.failsWith(/without-ajv found no file/);
});
