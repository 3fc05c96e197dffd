package events

// Start says when a server is connected. The zero value is always.
type Start string

// OnUse has a server listed once, and after that connected only while it is being used.
// In between it is asleep, and its catalog stays on offer.
const OnUse Start = "on-use"
