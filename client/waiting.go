package client

// Skipped is a server whose spec is [events.Spec.Waiting].
const Skipped Action = "skipped"
