package upstream

// Quote makes a server's words fit to keep: one line of bounded length, without the
// connection's secrets or the values of the headers that were forwarded with the call.
func (c *Conn) Quote(text string, headers map[string]string) string {
	if len(headers) > 0 {
		defer c.caller.secrets.During(headers)()
	}
	return c.caller.secrets.Quote(text)
}
