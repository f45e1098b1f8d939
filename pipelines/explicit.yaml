# One direction of `replicate`, written out as operators that you can rearrange and extend.
name: explicit
clusters:
  dc1: { bootstrap: "${DC1:-127.0.0.1:19092}" }
  dc2: { bootstrap: "${DC2:-127.0.0.1:29092}" }
operators:
  read:   { kafka_source: { cluster: dc1, topics: ["orders.*"] } }
  local:  { inputs: [read],  dedup: { by: origin, drop: [dc2] } }
  copy:   { inputs: [local], mirror: { cluster: dc2 } }
  sync:   { inputs: [copy],  offset_sync: { from: dc1, to: dc2, groups: [".*"] } }
  save:   { inputs: [sync],  checkpoint: { cluster: dc2, every: 1s } }
  topics: { topic_sync: { from: dc1, to: dc2, topics: ["orders.*"] } }
