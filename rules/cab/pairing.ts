/** All that a phone needs to be one truck's cab. */
export interface Pairing {
  name: string;
  secret: string;
  device: string;
  /** Whether the credential may also publish the truck's position. */
  position?: boolean;
}

/** The secret goes in the fragment, which a browser sends to no server and no proxy's log. */
export function pairingLink(origin: string, { name, secret, device, position }: Pairing): string {
  const values = new URLSearchParams({ name, secret, device, ...(position && { position: "1" }) });
  return `${new URL("/cab", origin).href}#${values.toString()}`;
}

/** The pairing in a link's fragment, with or without its `#`; undefined if a part is missing. */
export function readPairing(fragment: string): Pairing | undefined {
  const values = new URLSearchParams(fragment.replace(/^#/, ""));
  const name = values.get("name");
  const secret = values.get("secret");
  if (!name || !secret) return undefined;
  return { name, secret, device: values.get("device") || name, position: values.get("position") === "1" };
}
