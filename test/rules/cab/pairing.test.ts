import assert from "node:assert/strict";
import { pairingLink, readPairing } from "../../../rules/cab/pairing.ts";

describe("a pairing link", () => {
  it("carries any text, all of it in the fragment", () => {
    const pairing = { name: "a&b=c #1", secret: "s+/%", device: "赣A/12345", position: true };
    const url = new URL(pairingLink("https://gw.example:8443/", pairing));
    assert.equal(url.origin + url.pathname + url.search, "https://gw.example:8443/cab");
    assert.deepEqual(readPairing(url.hash), pairing);
  });

  it("is for the credential's own truck, without its position, unless it says more", () => {
    assert.deepEqual(readPairing("name=T1&secret=s"), { name: "T1", secret: "s", device: "T1", position: false });
  });

  it("needs a secret", () => assert.equal(readPairing("#name=T1"), undefined));
});
