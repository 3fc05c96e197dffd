package access

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

// Permissions is a NATS user's permission set. Its JSON is valid in a server's config.
type Permissions struct {
	Publish   Subjects `json:"publish"`
	Subscribe Subjects `json:"subscribe"`
	// AllowResponses lets the user answer a worker that pulls a large request.
	AllowResponses bool `json:"allow_responses,omitempty"`
}

// Subjects are the subjects that a user may use, and those among them that it may not.
type Subjects struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny,omitempty"`
}

const (
	api = "$JS.API."
	// workersConsumer is the durable consumer that reads every tenant's evictions.
	workersConsumer = "reconnects"
)

// InboxRoot returns the first token of the inbox prefixes that a worker under
// [WorkerPermissions] can answer, besides the default _INBOX. They share one
// because a wildcard cannot stand for a part of a token.
func InboxRoot(b *store.Store) string { return "_INBOX_" + string(b.Namespace) }

// CheckInbox reports why workers would not answer under an inbox prefix.
func CheckInbox(prefix string) error {
	for token := range strings.SplitSeq(prefix, ".") {
		if token == "" || strings.ContainsAny(token, "*> \t\r\n") || !rpc.InInbox(prefix+".reply") {
			return fmt.Errorf("%q cannot be an inbox prefix: it must be a subject with no wildcard that starts with _INBOX, such as _INBOX_toolberth.alice", prefix)
		}
	}
	return nil
}

// APIPermissions lets an agent use one tenant's request API. Only workers answer
// those subjects, and they answer only to inboxes.
func APIPermissions(b *store.Store, tenant, inbox string) Permissions {
	t := events.Token(tenant)
	return Permissions{
		Publish:        Subjects{Allow: []string{b.Subject("api." + t + ".*"), b.Subject("pull." + t + ".*")}},
		Subscribe:      Subjects{Allow: []string{inbox + ".>"}},
		AllowResponses: true,
	}
}

// AgentPermissions also lets a client watch, call and refresh one tenant's
// servers. Every read names the tenant in its subject, which rules out
// STREAM.INFO, STREAM.MSG.GET and direct gets with a body.
//
// It confines only an honest agent: JetStream sends its answer to any reply
// subject, one of a KV key too, and permissions do not cover reply subjects.
func AgentPermissions(b *store.Store, tenant, inbox string) Permissions {
	t := events.Token(tenant)
	records, stream, tenantEvents := b.Records.Stream(), b.Events.Name, b.Subject("event."+t+".>")
	return Permissions{
		Publish: Subjects{
			Allow: []string{
				b.Subject("call." + t + ".*"),
				b.Subject("pull." + t + ".*"),
				b.Subject("api." + t + ".*"),
				b.Subject("job." + string(events.Refresh) + "." + t + ".*"),
				api + "CONSUMER.CREATE." + records + ".*." + b.Records.Subject(t+".*"),
				api + "CONSUMER.INFO." + records + ".*",
				api + "CONSUMER.MSG.NEXT." + records + ".*",
				api + "DIRECT.GET." + b.Bodies.Stream() + "." + b.Bodies.Subject(t+".>"),
				api + "CONSUMER.CREATE." + stream + ".*." + tenantEvents,
				api + "CONSUMER.INFO." + stream + ".*",
				api + "CONSUMER.MSG.NEXT." + stream + ".*",
				api + "DIRECT.GET." + stream + "." + tenantEvents,
				api + "DIRECT.GET." + b.Beats.Name,
			},
			// Other consumers have names that cannot be guessed.
			Deny: []string{
				api + "CONSUMER.CREATE." + stream + "." + workersConsumer + ".>",
				api + "CONSUMER.INFO." + stream + "." + workersConsumer,
				api + "CONSUMER.MSG.NEXT." + stream + "." + workersConsumer,
			},
		},
		Subscribe:      Subjects{Allow: []string{inbox + ".>", b.Subject("alive.*"), tenantEvents}},
		AllowResponses: true,
	}
}

// OpsPermissions lets every command but `worker` and `serve` run, for every
// tenant; that includes `gateway`. They do not let the user make or delete a
// stream, pass for a worker, or read other users' calls.
func OpsPermissions(b *store.Store, inbox string) Permissions {
	publish := []string{b.Subject("call.>"), b.Subject("pull.>"), b.Subject("api.>"), b.Subject("job.>"), b.Subject("audit.>"), b.Subject("gateways.>")}
	// A key rotation calls the roll, reseals tasks, and drops the bodies that it has replaced.
	publish = append(publish, b.Subject("keys.>"), b.Tasks.Subject(">"), api+"STREAM.PURGE."+b.Bodies.Stream())
	publish = append(publish, buckets(b)...)
	publish = append(publish, api+"INFO", api+"STREAM.PURGE."+b.State.Stream(), api+"DIRECT.GET."+b.Beats.Name)
	for _, stream := range streams(b) {
		publish = append(publish, api+"STREAM.INFO."+stream)
	}
	for _, stream := range []string{b.Records.Stream(), b.Bodies.Stream(), b.State.Stream(), b.Tasks.Stream(), b.Events.Name, b.Audit.Name} {
		publish = append(publish,
			api+"STREAM.MSG.GET."+stream, api+"DIRECT.GET."+stream+".>",
			api+"CONSUMER.CREATE."+stream+".>", api+"CONSUMER.INFO."+stream+".*", api+"CONSUMER.MSG.NEXT."+stream+".*")
	}
	return Permissions{
		Publish:        Subjects{Allow: publish},
		Subscribe:      Subjects{Allow: []string{inbox + ".>", b.Subject("alive.*"), b.Subject("event.>"), b.Subject("gateways.>"), b.Subject("keys.>")}},
		AllowResponses: true,
	}
}

// WorkerPermissions lets a worker, or `serve` on an outside NATS, use all of its
// own fleet's subjects and streams and no other's.
func WorkerPermissions(b *store.Store, inbox string) Permissions {
	// Answers need more than allow_responses gives: a call has any number of
	// them, over any time.
	publish := []string{b.Subject(">"), "_INBOX.>", InboxRoot(b) + ".>", b.Tasks.Subject(">")}
	publish = append(publish, buckets(b)...)
	publish = append(publish, api+"INFO")
	for _, stream := range streams(b) {
		publish = append(publish,
			api+"STREAM.*."+stream, api+"STREAM.MSG.GET."+stream, api+"DIRECT.GET."+stream, api+"DIRECT.GET."+stream+".>",
			api+"CONSUMER.*."+stream+".>", api+"CONSUMER.MSG.NEXT."+stream+".*")
	}
	for _, stream := range []string{b.Jobs.Name, b.Events.Name} {
		// The second is the form of an ack that names a domain and an account.
		publish = append(publish, "$JS.ACK."+stream+".>", "$JS.ACK.*.*."+stream+".>")
	}
	return Permissions{
		Publish:   Subjects{Allow: publish},
		Subscribe: Subjects{Allow: []string{inbox + ".>", b.Subject(">"), "$SRV.>"}},
	}
}

func streams(b *store.Store) []string {
	return []string{
		b.Records.Stream(), b.Bodies.Stream(), b.State.Stream(), b.Tasks.Stream(),
		b.Jobs.Name, b.Events.Name, b.Audit.Name, b.Beats.Name,
	}
}

func buckets(b *store.Store) []string {
	return []string{b.Records.Subject(">"), b.Bodies.Subject(">"), b.State.Subject(">")}
}

// Config returns the set as the `permissions` entry of a user in a NATS server's config.
func (p Permissions) Config() string {
	var text strings.Builder
	list := func(name string, subjects []string) {
		if len(subjects) == 0 {
			return
		}
		text.WriteString("    " + name + ": [\n")
		for _, subject := range subjects {
			text.WriteString("      " + strconv.Quote(subject) + "\n")
		}
		text.WriteString("    ]\n")
	}
	section := func(name string, s Subjects) {
		text.WriteString("  " + name + ": {\n")
		list("allow", s.Allow)
		list("deny", s.Deny)
		text.WriteString("  }\n")
	}
	text.WriteString("permissions: {\n")
	section("publish", p.Publish)
	section("subscribe", p.Subscribe)
	if p.AllowResponses {
		text.WriteString("  allow_responses: true\n")
	}
	return text.String() + "}\n"
}
