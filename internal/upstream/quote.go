package upstream

// Quote makes a server's words fit to keep: one line of bounded length, without the
// connection's secrets or the values of the headers that were forwarded with the call.
func (c *Conn) Quote(text string, headers map[string]string) string {
	if len(headers) > 0 {
		defer c.caller.secrets.During(headers)()
	}
	return c.caller.secrets.Quote(text)
}

// Status returns the HTTP status of a refusal, or 0.
func (e *Error) Status() int { return e.status }

// Code returns the JSON-RPC code of the server's error, or 0.
func (e *Error) Code() int64 { return e.code }
