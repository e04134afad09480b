import assert from "node:assert/strict";
import { describeError } from "../../cloud-bridge/secrets.ts";

describe("describing a sink's error", () => {
  it("hides each kind of secret, however it is quoted", () => {
    const url = "https://ann:p%40ss@office.example/hooks/T0KEN?key=QUERY";
    const settings = {
      url,
      secret: "SIGNING",
      headers: { Authorization: "Bearer BEARER" },
      sasl: { username: "u", password: 'SA"SL' },
    };
    const error = new Error(`${url} p@ss /hooks/T0KEN QUERY SIGNING BEARER SA"SL SA\\"SL`);
    assert.equal(describeError(error, settings), Array(8).fill("***").join(" "));
  });

  it("names the cause behind a vague error, on one line", () => {
    const cause = new AggregateError([new Error("connect\nECONNREFUSED")], "");
    assert.equal(describeError(new TypeError("fetch failed", { cause }), {}), "fetch failed: connect ECONNREFUSED");
  });
});
