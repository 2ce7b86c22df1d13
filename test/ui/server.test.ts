import assert from "node:assert/strict";
import { get, request } from "node:http";
import { scratchProject } from "../support/product.ts";
import { test } from "../support/scratch.ts";
import { addressOf } from "./browser.ts";

function post(address, body, headers = {}) {
  return new Promise((resolve, reject) =>
    request(
      address,
      { method: "POST", agent: false, headers },
      (response) => resolve(response.resume().statusCode),
    )
      .on("error", reject).end(typeof body === "string" ? body : JSON.stringify(body))
  );
}

test("the server wants its key and a loopback Host, and only reads", async (t) => {
  const project = scratchProject(t);
  const url = await addressOf(project.start("ui"));
  const { origin, port, hostname } = new URL(url);
  const status = (address, options = {}) =>
    new Promise((resolve, reject) =>
      get(address, { agent: false, ...options }, (response) => resolve(response.resume().statusCode)).on(
        "error",
        reject,
      )
    );
  assert.equal(hostname, "127.0.0.1");
  for (const path of ["/", "/updates", "/wrong/", "/wrong/tasks"]) {
    assert.equal(await status(origin + path), 403);
  }
  assert.equal(await status(url, { headers: { Host: `localhost.example:${port}` } }), 403);
  assert.equal(await status(url, { headers: { Host: "localhost:9" } }), 200);
  assert.equal(await post(`${url}act`, { id: "1", call: "pause", input: {} }, { Origin: origin }), 405);
  assert.equal(await status(url.slice(0, -1)), 302);
  for (const [route, code] of [["push", 404], ["task?id=none", 404], ["task?id=%00", 400], ["tasks", 200]]) {
    assert.equal(await status(url + route), code, route);
  }
  const response = await fetch(url);
  await response.text();
  assert.match(response.headers.get("content-security-policy"), /^default-src 'none'; script-src 'self';/);
  assert.match((await project.run("ui", "--port", port)).stdout, /^ERROR: cannot listen on port/);
  assert.equal((await project.run("ui", "--port", "70000")).code, 2);
});

test("a write needs the key, a loopback Host and the page's origin, and has one effect", async (t) => {
  const project = scratchProject(t);
  const url = await addressOf(project.start("ui", "--actions"));
  const { origin, port } = new URL(url);
  const act = (body, headers = { Origin: origin }) => post(`${url}act`, body, headers);
  const isPaused = async () => (await project.json("status")).paused;
  const pause = { id: "1", call: "pause", input: {} };

  assert.equal(await post(`${origin}/wrong/act`, pause, { Origin: origin }), 403);
  for (const Origin of ["null", "http://127.0.0.1:1", `http://localhost.example:${port}`]) {
    assert.equal(await act(pause, { Origin }), 403, Origin);
  }
  assert.equal(await act(pause, {}), 403);
  assert.equal(await act(pause, { Host: `a.example:${port}`, Origin: `http://a.example:${port}` }), 403);
  assert.equal(await post(`${url}tasks`, pause, { Origin: origin }), 405);
  const longAnswer = { ...pause, call: "answer", input: { task_id: "t", text: "x".repeat(2 ** 20) } };
  for (const body of ["{", { ...pause, call: "prune" }, { ...pause, input: { agent: 7 } }, longAnswer]) {
    assert.equal(await act(body), 400);
  }
  assert.equal(await isPaused(), false);

  assert.equal(await act(pause), 200);
  assert.equal(await isPaused(), true);
  assert.equal(await act({ id: "2", call: "resume", input: {} }), 200);
  assert.equal(await act(pause), 200);
  assert.equal(await isPaused(), false);
});
