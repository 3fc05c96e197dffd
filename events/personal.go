package events

// Personal is set on a server that every caller must use with a credential of its own.
// It implies [PerCaller]. The entry's credential, if it has one, only lists the catalog
// for those who have not connected an account yet.
type Personal struct {
	// Keys names the headers, or for a stdio server the variables, that carry the credential.
	// No caller gets the entry's values for them, nor its Authorization header.
	Keys []string `json:"keys,omitempty"`
}
