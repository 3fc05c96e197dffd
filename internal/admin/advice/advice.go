// Package advice puts a server's trouble in plain words, with the next step.
package advice

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/shell"
)

type entry struct{ what, next string }

// In an entry, TARGET stands for the server's origin or command, and NAME for
// the arguments that name the server on a command line.
var byCause = map[events.Cause]entry{
	events.CauseNotFound: {"The command TARGET could not be started on the worker.",
		"Install it there, or give its full path as \"command\"; check \"cwd\" too. The worker's PATH may be shorter than your shell's."},
	events.CauseExited: {"The server's process, TARGET, exited.",
		"Read its last output, and run the command by hand. It gets only the variables in its entry's \"env\" and \"inheritEnv\", and a few safe ones, such as PATH and HOME."},
	events.CauseDNS: {"The host name of TARGET could not be resolved.",
		"Check the URL's spelling, and the worker's DNS or VPN."},
	events.CauseTLS: {"No trusted TLS connection could be made to TARGET.",
		"Check the certificate's name and dates, and that the URL's scheme is right. For a private CA or a client certificate, set \"tls\" in the server's entry."},
	events.CauseUnreachable: {"The worker cannot connect to TARGET.",
		"Check that the server is running, and that its port can be reached from the worker."},
	events.CauseDestination: {"TARGET leads to an address or another origin that is not allowed.",
		"If it redirects, give the final URL. For an on-demand server on a private address, start the workers with --allow-network."},
	events.CauseAuth: {"TARGET refused the credentials, or needs some.",
		"If the server uses OAuth, run `toolberth login NAME`. Otherwise correct the token in its entry."},
	events.CauseNotMCP: {"TARGET answers, but not as an MCP server.",
		"Check the URL's path, which often ends in /mcp or /sse, or the command's arguments."},
	events.CauseHTTP: {"TARGET answered with an HTTP error.",
		"A 429 or a 5xx is the server's trouble, and is retried. For any other status, check the URL and headers."},
	events.CauseTimeout: {"TARGET did not answer in time.",
		"Check that it is not hung. If it is only slow, raise \"connectTimeout\", \"pageTimeout\" or \"listTimeout\" in its entry."},
	events.CauseSessionLost: {"TARGET forgot the session, as a server does when it restarts.",
		"A new session is being made. If this repeats behind a load balancer, turn on sticky sessions there."},
	events.CauseTransport: {"The connection to TARGET broke.",
		"A new one is being made. If this repeats, look at the server's log, and at any proxy on the way."},
	events.CauseProtocol: {"TARGET sent something that MCP does not allow.",
		"Upgrade the server, or pin a version that it speaks with \"protocolVersion\" in its entry."},
	events.CauseListing: {"TARGET answered the request for its tools with an error.",
		"Look at the server's log. Once it is mended, `toolberth reconnect NAME` skips the wait for the next try."},
	events.CauseCursorLoop: {"The pages of TARGET's listing never end: it repeats a cursor.",
		"This is a bug in the server: upgrade it, or report it to its authors."},
	events.CausePageCap: {"TARGET's listing has more pages than are allowed.",
		"If it really has that many, raise \"maxPages\" in its entry."},
	events.CauseSizeCap: {"TARGET's listing is larger than is allowed.",
		"If it really is that large, raise the limit that the error names: \"maxListingBytes\" is set in its entry, and a flag on the workers."},
	events.CauseLoop: {"TARGET leads back to this toolberth, which cannot be its own upstream.",
		"Remove or disable the entry, or keep it in a file that only your MCP client reads. If the loop runs through another toolberth, it is enough to break it there."},
	events.CauseSandbox: {"TARGET was not started, because the worker cannot give it the sandbox that its entry asks for.",
		"Mend what the error names, and run `toolberth reconnect NAME`. If it is the worker's system, use \"placement\" to choose one with Linux 6.2 or later."},
	events.CauseNoOwner: {"No running worker owns this server.",
		"Run `toolberth workers`. A stdio server needs a worker with --allow-stdio, and one with \"placement\" a worker with those labels. If it needs a newer worker, upgrade one."},
	events.CauseStore: {"The server's catalog or registration could not be stored in NATS, or read back.",
		"Check JetStream's health and free space, and that every process has the same fleet key."},
}

var (
	// A login with no --caller would serve every caller who has none.
	ownAuth = entry{"TARGET needs credentials, and each caller can have their own.",
		"If the server uses OAuth, run `toolberth login --caller CALLER NAME` for each caller. Otherwise use `toolberth credential set --caller CALLER NAME`."}
	disabled = entry{"The server is disabled, so it has no connection.",
		"Enable it in its entry, and register it again."}
	invalid = entry{"The server's entry cannot be used.",
		"Correct the entry, or set the variable that it needs, and register it again. `toolberth check FILE` shows how a file is read."}
	pending = entry{"The first connection to TARGET is being made.",
		"Wait, or follow it with `toolberth watch`. A command that downloads its server can take a minute."}
	unclassed = entry{"The connection to TARGET failed.",
		"It is retried for as long as the server is registered. `toolberth reconnect NAME` tries now."}
	localOnly = entry{"The entry needs something that the process which read its file does not have.",
		"Nothing, if your MCP clients have it: each `toolberth stdio` brings its own variables and folder. For other callers, give it to `toolberth serve`."}
	held = entry{"The server has changed its definitions, and the change is withheld from agents.",
		"Review it with `toolberth diff NAME`, and release it with `toolberth approve NAME`."}
	stale = entry{"The catalog may be out of date.",
		"It is being listed again. `toolberth refresh NAME` does that now."}
)

// For says what is wrong with a server and what to do next, or returns two empty
// strings if nothing is. The target is its record's. Commands stand between
// backquotes. The text quotes the server's name and target, so it must be
// escaped like them; it does not repeat the status's Error.
func For(status client.Status, target string) (what, next string) {
	e, classed := byCause[status.Cause]
	switch {
	case status.State == events.Disabled:
		e = disabled
	case status.State == events.LocalOnly:
		e = localOnly
	case status.State == events.Invalid && status.Cause != events.CauseLoop && status.Cause != events.CauseSandbox:
		e = invalid
	case status.Sharing == events.PerCaller && (status.State == events.NeedsAuth || status.Cause == events.CauseAuth):
		e = ownAuth
	case classed:
	case status.State == events.NeedsAuth:
		e = byCause[events.CauseAuth]
	case status.State == events.Pending && status.Error == "":
		e = pending
	case status.State != events.Ready:
		e = unclassed
	case status.Held:
		e = held
	case status.Stale:
		e = stale
	}
	if status.Asleep && status.Attempt > 0 {
		e.next += " It starts on use, so the next call tries again, as does `toolberth reconnect NAME`."
	}
	fill := strings.NewReplacer("TARGET", cmp.Or(target, "the server"), "NAME", shell.Server(status.Tenant, status.Name))
	return fill.Replace(e.what), fill.Replace(e.next)
}

// ForLogin is [For] for a child that waits on a login link.
func ForLogin() (what, next string) {
	return "The server has printed a login link, and seems to wait for you.",
		"Open the link. If its time runs out first, raise \"connectTimeout\" in its entry."
}

// ForCalls is [For] for a server that lists well but fails its calls.
func ForCalls(status client.Status, activity events.Activity) (what, next string) {
	if !activity.Failing() {
		return "", ""
	}
	next = "Mend what its last error names, or look at the server's log."
	if activity.LastError == nil {
		next = "See the error with `toolberth call " + shell.Server(status.Tenant, status.Name) + " TOOL`."
	}
	return fmt.Sprintf("The server lists its tools, but its last %d calls failed.", activity.Streak), next + " One call that succeeds clears this."
}
