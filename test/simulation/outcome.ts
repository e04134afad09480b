/** What a gateway and a replay agree on: all but how the record came about. */
export function outcome(published: any) {
  const { rev: _rev, replaces: _replaces, gateway: _gateway, ...record } = published;
  return record;
}
