package mcpwire

// The legacy versions that brought in what an earlier peer does not know.
const (
	FirstWithAudio       = "2025-03-26"
	FirstWithCompletions = "2025-03-26" // the capability; the method is older
	FirstWithLinks       = "2025-06-18" // and with structured content
)
