import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { tmpdir } from "node:os";
import { inStrictShell } from "../../lib/plans/serve/strict-shell.ts";
import { test } from "./rig.ts";

function run(command) {
  const { argv: [program, ...args], cwd, env } = inStrictShell(command, tmpdir(), { PATH: process.env.PATH });
  return spawnSync(program, args, { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", "pipe"] });
}

test("a command stops, with the status, at any line or part of a pipe that fails", () => {
  for (
    const command of [
      "fail && true\necho reached",
      "fail && true # why\necho reached",
      "fail && true; echo reached",
      "fail; echo reached",
      "fail | tail; echo reached",
      "fail 2>&1 | cat | cat && echo reached",
      "fail &&\n  true\necho reached",
      "fail \\\n  && true\n\necho reached",
      "fail && { true; }\necho reached",
      "true && { fail; echo reached; }",
      "(fail && true\necho reached)",
      "for x in 1 2; do\n  fail && true\n  echo reached\ndone",
      "if false\nthen :\nelse\n  fail && true\n  echo reached\nfi",
      "case a in\n  a)\n    fail && true;;\nesac\necho reached",
      "fail <<EOF && true\ntext\nEOF\necho reached",
      "! echo a | grep -q b\nfail | cat\necho reached",
    ]
  ) {
    const { status, stdout, stderr } = run(`fail() { return 7; }\n${command}`);
    assert.deepEqual([status, stdout, stderr], [7, "", ""], command);
  }
  for (
    const command of ["! true\necho reached", "! sh -c 'echo FAIL; exit 1' | grep -q FAIL\necho reached"]
  ) {
    const { status, stdout } = run(command);
    assert.deepEqual([status, stdout], [1, ""], command);
  }
});

test("the shell's own constructs keep their meaning, and text stays as it was typed", () => {
  for (
    const [command, output] of [
      ["cd / && x=1\necho $x $PWD", "1 /\n"],
      ["if false && true\nthen\n  echo a\nelse\n  echo b\nfi", "b\n"],
      ["if ! false; then echo a; fi", "a\n"],
      ["false && true || echo a\necho b", "a\nb\n"],
      ["no() { false && true; }\nno || echo a", "a\n"],
      ["for x in a b\ndo\n  true && echo $x\ndone", "a\nb\n"],
      ["x=; while [ -z $x ] && true; do x=1; done; echo $x", "1\n"],
      ["cat <<EOF\na && b; c # d\n! e | f\nEOF\ncat <<'EOF'\n$g\nEOF", "a && b; c # d\n! e | f\n$g\n"],
      ["true && echo 'a;\nb #' \"c;\nd\" \\\n  e \\; f", "a;\nb # c;\nd e ; f\n"],
      ["true && echo a |\n  cat # it's && fine\necho ${y:-b;c}", "a\nb;c\n"],
      ["set +e\nfalse && true\necho $?", "1\n"],
      ["true && sleep 0 &\nwait\necho a", "a\n"],
    ]
  ) {
    const { status, stdout, stderr } = run(command);
    assert.deepEqual([status, stdout, stderr], [0, output, ""], command);
  }
});
