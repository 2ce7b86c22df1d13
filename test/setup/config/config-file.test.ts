import assert from "node:assert/strict";
import { lstatSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ConfigFile } from "../../../lib/setup/config/config-file.ts";
import { test } from "../../support/scratch.ts";
import { read, write } from "../support.ts";

const ENTRY = { command: 'C:\\it\'s "here"\\$iab', args: ["mcp"] };

async function edit(path, change) {
  const file = new ConfigFile(path);
  await change(file);
  file.save();
  return read(path);
}

const REVERSIBLE = {
  "empty.json": "{}\n",
  "comments.json": '// top\n{\n  "servers": {\n    "a": {} // about a\n    // the end\n  } /* b */\n}\n',
  "trailing-commas.json": '{\n\t"servers": {\n\t\t"a": { "url": "http://a//b" },\n\t},\n}',
  "windows.json": '\ufeff{\r\n    "theme": "dark"\r\n}\r\n',
  "big-number.json": '{\n  "id": 12345678901234567890,\n  "x": 1.0\n}\n',
  "comments.toml": '# top\nmodel = "x" # why\n\n[servers.a] # about a\nid = 9007199254740993\n# the end\n',
  "windows.toml": '\ufeffmodel = "x"\r\n',
  "header-in-text.toml": 'notes = """\n[servers.iab]\ncommand = "no"\n"""\n[[list]]\nx = [\n  [1],\n]\n',
  "similar-name.toml": '[servers.iab-old]\ncommand = "a"\n[servers."iab.x"]\ncommand = "b"\n',
};

for (const [name, original] of Object.entries(REVERSIBLE)) {
  test(`adding an entry to ${name} and removing it gives back every byte`, async (t) => {
    const path = write(join(t.folder(), name), original);
    const added = await edit(path, (file) => file.set(["servers", "iab"], ENTRY));
    assert.deepEqual({ ...new ConfigFile(path).table(["servers", "iab"]) }, ENTRY);
    assert.equal(/(?<!\r)\n/.test(added), !original.includes("\r\n"));
    assert.equal(await edit(path, (file) => file.remove(["servers", "iab"])), original);
  });
}

test("removing a JSON entry keeps the comments on both sides of it", async (t) => {
  const path = write(join(t.folder(), "a.json"), '{"s": {"a": 1, // one\n"iab": {} /* two */, "b": 2}}');
  const removed = await edit(path, (file) => file.remove(["s", "iab"]));
  assert.equal(removed, '{"s": {"a": 1, // one\n /* two */ "b": 2}}');
});

test("a TOML key is replaced in place, with its comment, and a new one stays out of subtables", async (t) => {
  const path = write(
    join(t.folder(), "a.toml"),
    '[ s . "iab" ]\nargs = [\n "#",\n] # mine\n[s.iab.env]\nA = "1"',
  );
  const edited = await edit(path, async (file) => {
    await file.set(["s", "iab", "args"], ["mcp"]);
    await file.set(["s", "iab", "limit"], 5);
  });
  assert.equal(edited, '[ s . "iab" ]\nargs = [ "mcp" ] # mine\nlimit = 5\n[s.iab.env]\nA = "1"\n');
});

for (const form of ['[s]\niab = { command = "a", own = 1 }\n', 's.iab.command = "a"\ns.iab.own = 1\n']) {
  test(`a TOML entry written as ${JSON.stringify(form)} keeps its other keys`, async (t) => {
    const path = write(join(t.folder(), "a.toml"), form);
    await edit(path, (file) => file.set(["s", "iab", "command"], "b"));
    assert.deepEqual({ ...new ConfigFile(path).table(["s", "iab"]) }, { command: "b", own: 1 });
  });
}

test("what cannot be read or edited is refused with its place, and left as it is", async (t) => {
  const cases = [
    ["a.json", '{\n  "a": 1\n  "b": 2\n}', /a\.json:3:3: a comma is missing/],
    ["b.json", '{"s": {', /ends too early; close every bracket\. The file/],
    ["c.json", "[]", /the whole file must be an object/],
    ["d.json", '{"s": []}', /s must be an object/],
    ["e.json", Buffer.from("\ufeff{}", "utf16le"), /is not UTF-8/],
    ["f.json", '{"s": {}, "s": {}}', /given twice/],
    ["a.toml", "a = 1\nb = \n", /a\.toml:2:/],
    ["b.toml", 's = { a = { command = "a" } }\n', /cannot edit/],
  ];
  for (const [name, content, message] of cases) {
    const path = write(join(t.folder(), name), content);
    await assert.rejects(
      edit(path, (file) => file.table(["s", "iab"]) ?? file.set(["s", "iab"], ENTRY)),
      message,
    );
    assert.equal(read(path), content.toString());
  }
});

test("a linked file stays a link, and keeps its mode", async (t) => {
  const real = write(join(t.folder(), "real.json"), "{}", 0o640);
  const link = join(t.folder(), "link.json");
  symlinkSync(real, link);
  await edit(link, (file) => file.set(["a"], 1));
  assert.deepEqual(JSON.parse(read(real)), { a: 1 });
  assert.ok(lstatSync(link).isSymbolicLink());
  assert.equal(statSync(real).mode & 0o777, 0o640);
});
